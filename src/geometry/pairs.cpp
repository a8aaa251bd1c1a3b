#include "geometry/pairs.hpp"

namespace mortree::detail {
MORTREE_INSTANTIATE_PAIRS(Cpu)
}  // namespace mortree::detail
