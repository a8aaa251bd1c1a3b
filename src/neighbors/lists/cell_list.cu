#include "neighbors/lists/cell_list.hpp"

#include "neighbors/lists/bare_rows.cuh"

namespace mortree::detail {
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CELL_LIST, Cuda, Vec)
}  // namespace mortree::detail
