#include "neighbors/lists/verlet.hpp"

namespace mortree::detail {
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_VERLET, Cpu, Vec)
}  // namespace mortree::detail
