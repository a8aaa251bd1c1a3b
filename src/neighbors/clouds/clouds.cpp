#include "neighbors/clouds/clouds.hpp"

#include "neighbors/clouds/farthest_cpu.hpp"

namespace mortree::detail {
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CLOUDS, Cpu, Vec)
}  // namespace mortree::detail
