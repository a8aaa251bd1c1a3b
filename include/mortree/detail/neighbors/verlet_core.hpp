#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <mortree/detail/neighbors/verlet_filter.hpp>
#include <mortree/detail/neighbors/verlet_rows.hpp>

namespace mortree {

struct VerletOptions;

template <class T, int D>
struct VerletView;

namespace detail {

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
  /// The copies that the last update made, as an input.
  Input own_input() const;
  /// Copies the input, and has the device decide whether the list is stale.
  void follow(const Backend& backend, const Input& input, bool keeps_starts);
  /// With `counts`, the rebuild is one of those that `VerletList::rebuilds` reports.
  void rebuild(const Backend& backend, bool counts);
  /// Stores the filter's verdicts, if rows are searched.
  void judge(const Backend& backend);
  // These two wait to see whether the result fitted. If not, they grow and run again.
  void rebuild_with_room(const Backend& backend, bool counts);
  void judge_with_room(const Backend& backend);
  void grow_ids(const Backend& backend, std::size_t capacity);
  void grow_verdicts(const Backend& backend, std::size_t words);

  T cutoff_, skin_;
  bool half_;
  bool is_periodic_;
  bool is_in_graph_ = false;  ///< Whether a graph has been captured with `ids_`.
  VerletFilter<T, D, Backend> filter_;
  FaultMailbox faults_;
  KeptCellList<T, D> cell_list_;
  mutable Buffer<VerletState, Backend> state_;
  // As of the last update, and as of the last rebuild.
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
