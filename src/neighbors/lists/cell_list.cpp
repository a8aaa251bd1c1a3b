#include "neighbors/lists/cell_list.hpp"

namespace mortree::detail {

/// Counts one row, or fills in its ids, straight from the bits of the search.
template <class T, int D>
void run_bare_row(const CellListSearch<T, D>& search, const ListPass<T, D, Host>& pass,
                  Index item) {
  Ball<T, D> ball = search.ball(static_cast<std::size_t>(item));
  Offset next = pass.fills() ? pass.start(ball) : 0;
  search.for_each_word(
      ball, KeepAll{}, Alone{}, [&](Index first, std::uint32_t listed, const auto&) {
        if (!pass.fills()) next += count_ones(listed);
        for (; pass.fills() && listed != 0; listed &= listed - 1) {
          pass.list.ids[next++] = search.list.candidates[first + lowest_bit(listed)].id;
        }
      });
  if (!pass.fills()) pass.write_count(ball.row, next);
}

template <class T, int D, class Search>
void run_host_pass(const Cpu& backend, const CellListSearch<T, D>& search,
                   const HostFilter<Search>& filter, const PassFor<Search, Cpu>& pass) {
  using Pass = PassFor<Search, Cpu>;
  const std::size_t rows = search.size();
  if (filter)
    return for_each(backend, rows, RunRow<Search, HostFilter<Search>, Pass>{search, filter, pass});
  if (pass.ranked != nullptr || !pass.has_only_ids()) {
    return for_each(backend, rows, RunRow<Search, KeepAll, Pass>{search, {}, pass});
  }
  for_each(backend, rows, [&](Index item) { run_bare_row(search, pass, item); });
}

#define MORTREE_INSTANTIATE_HOST_PASS(Backend, Shape, T, D)            \
  template void run_host_pass(const Cpu&, const CellListSearch<T, D>&, \
                              const HostFilter<CellListSearch<T, D>>&, \
                              const ListPass<T, D, Host>&);

MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CELL_LIST, Cpu, Vec)
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_HOST_PASS, Cpu, Vec)

}  // namespace mortree::detail
