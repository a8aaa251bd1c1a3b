#include "neighbors/lists/lists.hpp"

#include "neighbors/lists/lists_packet.hpp"

namespace mortree::detail {

#define MORTREE_INSTANTIATE_HOST_PASSES(Backend, Shape, T, D)                  \
  template void run_host_pass(const Cpu&, const TreeSearch<Shape<T, D>, Cpu>&, \
                              const HostFilter<TreeSearch<Shape<T, D>, Cpu>>&, \
                              const ListPass<T, D, Host>&);                    \
  template void call_on_pairs(const Cpu&, const TreeSearch<Shape<T, D>, Cpu>&, \
                              const HostFunction<TreeSearch<Shape<T, D>, Cpu>>&);

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_LISTS, Cpu)
MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_HOST_PASSES, Cpu)

}  // namespace mortree::detail
