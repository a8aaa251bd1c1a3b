#include "rays/bvh_hits.hpp"

namespace mortree::detail {
MORTREE_EACH_SOLID(MORTREE_INSTANTIATE_RAYS, Cuda)
}  // namespace mortree::detail
