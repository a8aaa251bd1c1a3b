#include "mesh/collide.hpp"

namespace mortree::detail {
MORTREE_INSTANTIATE_PAIRS(Cpu)
}  // namespace mortree::detail
