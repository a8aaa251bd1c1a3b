#include "neighbors/lists/cell_list.hpp"

#include "neighbors/lists/cell_list_lanes.hpp"

namespace mortree::detail {

#define MORTREE_INSTANTIATE_HOST_PASS(Backend, Shape, T, D)            \
  template void run_host_pass(const Cpu&, const CellListSearch<T, D>&, \
                              const HostFilter<CellListSearch<T, D>>&, \
                              const ListPass<T, D, Host>&);

MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CELL_LIST, Cpu, Vec)
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_HOST_PASS, Cpu, Vec)

}  // namespace mortree::detail
