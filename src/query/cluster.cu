#include "query/cluster_group.cuh"

namespace mortree::detail {
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CLUSTER, Cuda, Vec)
}  // namespace mortree::detail
