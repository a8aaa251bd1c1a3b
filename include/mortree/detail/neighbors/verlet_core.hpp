#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include <mortree/detail/core/loops.hpp>
#include <mortree/detail/neighbors/verlet_rows.hpp>

namespace mortree {

struct VerletOptions;

template <class T, int D>
struct VerletView;

namespace detail {

/// The launches that need the type of a list's filter. Both are empty if it has none.
template <class T, int D, class Backend>
struct VerletFilter {
  std::function<FilteredPass<CellListSearch<T, D>, Backend>(VerletState*, T cutoff)> for_rebuilds;
  std::function<void(const Backend&, const VerletRows<T, D>&)> judge;

  explicit VerletFilter(KeepAll /*none*/) {}

  template <class Filter>
  explicit VerletFilter(const Filter& filter)
      : for_rebuilds([filter](VerletState* state, T cutoff) {
          return with_filter<CellListSearch<T, D>, Backend>(
              ProbedFilter<T, D, Filter>{filter, state, cutoff});
        }),
        judge([filter](const Backend& backend, const VerletRows<T, D>& rows) {
          for_each_below(backend, &rows.state->searched_rows, JudgeRow<T, D, Filter>{rows, filter});
        }) {}
};

/// All of a VerletList that does not depend on its filter. Compiled into the library.
template <class T, int D, class Backend>
class VerletCore {
 public:
  using Input = Systems<T, D, typename Backend::Memory>;

  VerletCore(const Backend& backend, const Input& input, T cutoff, T skin,
             const VerletOptions& options, VerletFilter<T, D, Backend> filter);

  void update(const Backend& backend, const Input& input);
  void reserve(const Backend& backend, std::size_t capacity);
  VerletState check(const Backend& backend) const;
  VerletView<T, D> view() const;

 private:
  Input own_input() const;
  void follow(const Backend& backend, const Input& input, bool keeps_starts);
  void rebuild(const Backend& backend, bool counts);
  void judge(const Backend& backend);
  void rebuild_with_room(const Backend& backend, bool counts);
  void judge_with_room(const Backend& backend);
  void grow_ids(const Backend& backend, std::size_t capacity);
  void grow_verdicts(const Backend& backend, std::size_t words);

  T cutoff_, skin_;
  bool half_;
  bool is_periodic_;
  bool is_in_graph_ = false;
  VerletFilter<T, D, Backend> filter_;
  FaultMailbox faults_;
  KeptCellList<T, D> cell_list_;
  mutable Buffer<VerletState, Backend> state_;
  Buffer<Vec<T, D>, Backend> positions_, built_positions_;
  Buffer<Cell<T, D>, Backend> cells_, built_cells_;
  Buffer<System<T, D>, Backend> systems_;
  Buffer<Index, Backend> starts_, system_of_;
  Buffer<Offset, Backend> offsets_;
  Buffer<Index, Backend> ids_;
  std::vector<Buffer<Index, Backend>> outgrown_ids_;  ///< Kept for the graphs that write to them.
  Buffer<std::uint32_t, Backend> verdicts_;
};

}  // namespace detail
}  // namespace mortree
