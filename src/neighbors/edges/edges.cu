#include "neighbors/edges/passes.cuh"

namespace mortree::detail {
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_EDGES, Cuda, Vec)
}  // namespace mortree::detail
