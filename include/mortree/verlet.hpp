#pragma once

#include <cstddef>

#include <mortree/detail/neighbors/verlet_core.hpp>
#include <mortree/for_each_neighbor.hpp>

namespace mortree {

struct VerletOptions {
  /// Keeps each pair in only one of its two rows, as `NeighborOptions::half` does.
  bool half = false;
};

/// The pairs within `cutoff + skin`, kept until some point has moved half the skin. Move-only.
template <class T, class Backend, int D = 3>
class VerletList {
 public:
  /// Builds from `points`, `periodic` or `batch`, with room for a quarter more pairs. Blocks.
  ///
  /// `filter` is kept. One that goes by ids, as exclusions do, is asked at each rebuild. One that
  /// is found to read the distance, displacement or shift is asked at each update, which then costs
  /// about as much as a rebuild.
  template <class Input, class Filter = KeepAll>
  VerletList(const Backend& backend, const Input& input, double cutoff, double skin,
             const VerletOptions& options = {}, const Filter& filter = {})
      : core_(backend, input, static_cast<T>(cutoff), static_cast<T>(skin), options,
              detail::VerletFilter<T, D, Backend>(filter)) {}

  /// Takes new positions for the same points, and perhaps new cells, and rebuilds if it must.
  /// Wrapping a point into its cell does not count as moving it.
  ///
  /// On a stream it waits to learn whether a rebuild is due, and grows to fit. Captured in a graph,
  /// it neither waits nor allocates: candidates that do not fit are searched for at each use, which
  /// gives the same pairs more slowly.
  void update(const Backend& backend, const Systems<T, D, typename Backend::Memory>& input) {
    const detail::ProfileRange range("VerletList::update");
    core_.update(backend, input);
  }

  /// Blocks, and throws InputError if an update has met bad input, after which rows are empty.
  void check(const Backend& backend) const { core_.check(backend); }

  /// Makes room for so many candidates. If it has to grow, it blocks and rebuilds. A graph that was
  /// captured before stays right, but gets the room only when it is captured again.
  void reserve(const Backend& backend, std::size_t capacity) {
    const detail::ProfileRange range("VerletList::reserve");
    core_.reserve(backend, capacity);
  }
  std::size_t capacity() const { return static_cast<std::size_t>(core_.view().capacity); }

  /// The room that the last rebuild needed. Blocks, and checks.
  Offset candidates(const Backend& backend) const {
    return detail::greater(Offset{0}, core_.check(backend).total);
  }

  /// How many updates have rebuilt the list. Blocks, and checks.
  Offset rebuilds(const Backend& backend) const { return core_.check(backend).rebuilds; }

  /// The list for the caller's own kernels.
  VerletView<T, D> view() const& { return core_.view(); }
  void view() const&& = delete;

 private:
  detail::VerletCore<T, D, Backend> core_;
};

template <class Backend, class Input, class... Rest>
VerletList(const Backend&, const Input&, double, double, const VerletOptions& = {}, const Rest&...)
    -> VerletList<ScalarOf<typename Input::Primitive>, Backend, Input::Primitive::dimensions>;

/// Calls `function` for the pairs that are within the cutoff at the last update, which are exactly
/// those of `neighbors`. It may be `sum_into(...)`, as for a tree.
template <class T, int D, class Backend, class Function>
void for_each_neighbor(const Backend& backend, const VerletList<T, Backend, D>& list,
                       const Function& function) {
  const detail::ProfileRange range("for_each_neighbor");
  const VerletView<T, D> view = list.view();
  detail::visit_verlet_rows(backend, view.rows, static_cast<std::size_t>(view.size), function);
}

/// The ids of a Verlet list's candidates. Reading one that found no room, which can only happen in
/// a graph, makes the next blocking call throw BufferTooSmall.
class VerletIds {
 public:
  VerletIds() = default;

  template <class Integer>
  MORTREE_HOST_DEVICE Index operator[](Integer at) const {
    return do_fit() ? state_->ids[at] : 0;
  }

  /// The bare array, which is unchecked, and good until the list grows.
  MORTREE_HOST_DEVICE operator const Index*() const { return ids_; }

 private:
  template <class, int>
  friend struct VerletView;
  template <class, int, class>
  friend class detail::VerletCore;

  VerletIds(const Index* ids, const detail::VerletState* state, detail::FaultRecord* faults)
      : ids_(ids), state_(state), faults_(faults) {}

  MORTREE_HOST_DEVICE bool do_fit() const {
    if (state_->fits()) return true;
    detail::report_first(faults_, detail::Fault::ids_do_not_fit, {state_->total, state_->capacity});
    return false;
  }

  const Index* ids_ = nullptr;
  const detail::VerletState* state_ = nullptr;
  detail::FaultRecord* faults_ = nullptr;
};

/// A VerletList as a kernel sees it. It stays valid across updates and growth.
template <class T, int D>
struct VerletView {
  /// The candidates as of the last rebuild, which are good until the next. A row has each other id
  /// at most once, however many of its images are near.
  const Offset* offsets;
  VerletIds ids;
  Offset capacity;             ///< The room for candidates when the view was taken.
  Index size;                  ///< The number of points.
  const Vec<T, D>* positions;  ///< As of the last update.
  T cutoff;
  bool half;
  detail::VerletRows<T, D> rows;  ///< The library's own.

  /// Whether `offsets` and `ids` hold every candidate. If not, the next blocking call throws why.
  MORTREE_HOST_DEVICE bool is_whole() const { return rows.state->total >= 0 && ids.do_fit(); }

  /// Calls `function(Pair)` for each pair of row i that is now within the cutoff, whole or not.
  template <class Function>
  MORTREE_HOST_DEVICE void for_each_neighbor(Index i, Function&& function) const {
    if (rows.are_listed()) return rows.for_each_listed(i, function);
    if (rows.state->searched_rows != 0) rows.for_each_searched(i, function);
  }
};

}  // namespace mortree
