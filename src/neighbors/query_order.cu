#include "neighbors/query_order.hpp"

namespace mortree::detail {
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_QUERY_ORDER, Cuda)
}  // namespace mortree::detail
