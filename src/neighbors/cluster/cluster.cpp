#include "neighbors/cluster/cluster.hpp"

namespace mortree::detail {
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CLUSTER, Cpu, Vec)
}  // namespace mortree::detail
