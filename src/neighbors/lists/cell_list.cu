#include "neighbors/lists/cell_list_pass.cuh"

namespace mortree::detail {
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CELL_LIST, Cuda, Vec)
}  // namespace mortree::detail
