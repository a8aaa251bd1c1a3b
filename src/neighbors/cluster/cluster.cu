#include "neighbors/cluster/cluster_warp.cuh"

namespace mortree::detail {
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CLUSTER, Cuda, Vec)
}  // namespace mortree::detail
