#include "geometry/pairs.hpp"

namespace mortree::detail {
MORTREE_INSTANTIATE_PAIRS(Cuda)
}  // namespace mortree::detail
