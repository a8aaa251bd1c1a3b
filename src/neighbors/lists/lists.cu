#include "neighbors/lists/lists.hpp"

namespace mortree::detail {
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_LISTS, Cuda)
}  // namespace mortree::detail
