#include "query/lists_packet.hpp"

namespace mortree::detail {
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_LISTS, Cpu)
}  // namespace mortree::detail
