#pragma once

#include <functional>

#include <mortree/csr.hpp>
#include <mortree/detail/core/heap.hpp>
#include <mortree/detail/neighbors/ball_walk.hpp>
#include <mortree/pairs.hpp>

// A list takes two passes: one counts each row, and after a scan the other fills it.
namespace mortree::detail {

/// An entry of a capped row, until the row is complete.
template <class T>
struct Ranked {
  T square;
  Index j;
  Index image;  ///< Packed steps.
  Index slot;

  MORTREE_HOST_DEVICE bool is_before(const Ranked& other) const {
    if (square != other.square) return square < other.square;
    return j != other.j ? j < other.j : image < other.image;
  }
};

template <class T>
struct RankedArray {
  Ranked<T>* entries;
  Offset first;

  MORTREE_HOST_DEVICE Ranked<T> at(int i) const { return entries[first + i]; }
  MORTREE_HOST_DEVICE void put(int i, const Ranked<T>& entry) const { entries[first + i] = entry; }
};

template <class T, int D, class Memory>
class ListRow;

/// Counts while `list.ids` is empty, and otherwise fills.
template <class T, int D, class Memory>
struct ListPass {
  CsrSpans<T, Memory, D> list;
  Offset most;        ///< In a row.
  Ranked<T>* ranked;  ///< As long as the ids, when capped rows are being filled.

  MORTREE_HOST_DEVICE bool fills() const { return !list.ids.empty(); }
  MORTREE_HOST_DEVICE bool has_only_ids() const {
    return list.distances.empty() && list.displacements.empty() && list.shifts.empty();
  }

  /// A row that does not is left unwritten. The offsets have been scanned.
  MORTREE_HOST_DEVICE bool fits(Index row) const {
    return static_cast<std::size_t>(list.offsets[row + 1]) <= list.ids.size();
  }

  /// Where a ball's row starts. Kills a ball whose row does not fit.
  MORTREE_HOST_DEVICE Offset start(Ball<T, D>& ball) const {
    ball.is_live = ball.is_live && fits(ball.row);
    return ball.is_live ? list.offsets[ball.row] : 0;
  }

  MORTREE_HOST_DEVICE void write_count(Index row, Offset count) const {
    if (row == no_id) return;
    if (row == 0) list.offsets[0] = 0;
    list.offsets[row + 1] = lesser(count, most);
    if (!list.counts.empty()) list.counts[row] = count;
  }

  /// A filter that changes its mind between the passes must not lead past the end.
  MORTREE_HOST_DEVICE bool holds(Offset at) const {
    return static_cast<std::size_t>(at) < list.ids.size();
  }

  MORTREE_HOST_DEVICE void write(Offset at, const Pair<T, D>& pair) const {
    if (!holds(at)) return;
    list.ids[at] = pair.j;
    if (!list.distances.empty()) list.distances[at] = pair.distance();
    if (!list.displacements.empty()) list.displacements[at] = pair.displacement;
    if (!list.shifts.empty()) list.shifts[at] = pair.shift;
  }

  MORTREE_HOST_DEVICE ListRow<T, D, Memory> open(Ball<T, D>& ball) const { return {*this, ball}; }
};

/// One row of a ListPass, as a sink.
template <class T, int D, class Memory>
class ListRow {
 public:
  MORTREE_HOST_DEVICE ListRow(const ListPass<T, D, Memory>& pass, Ball<T, D>& ball)
      : pass_(pass),
        next_(pass.fills() ? pass.start(ball) : 0),
        nearest_({pass.ranked, next_}, room(pass, ball), {infinity<T>(), max_count, 0, 0}) {
    if (pass.ranked != nullptr && room(pass, ball) == 0) ball.is_live = false;
  }

  MORTREE_HOST_DEVICE void add(Index slot, const Steps<D>& steps, const Pair<T, D>& pair) {
    if (pass_.ranked != nullptr)
      return nearest_.offer({pair.distance_squared, pair.j, packed(steps), slot});
    if (pass_.fills()) pass_.write(next_, pair);
    ++next_;
  }

  template <class Search>
  MORTREE_HOST_DEVICE void close(const Search& search, const Ball<T, D>& ball) {
    if (!pass_.fills()) return pass_.write_count(ball.row, next_);
    for (const Offset end = next_ + nearest_.finish(); next_ < end; ++next_) {
      const Ranked<T> entry = pass_.ranked[next_];
      pass_.write(next_, search.pair(ball.site, ball.row, entry.slot, unpacked<D>(entry.image)));
    }
  }

 private:
  MORTREE_HOST_DEVICE static int room(const ListPass<T, D, Memory>& pass, const Ball<T, D>& ball) {
    if (pass.ranked == nullptr || !ball.is_live) return 0;
    return static_cast<int>(pass.list.offsets[ball.row + 1] - pass.list.offsets[ball.row]);
  }

  // A copy: next to a pointer to a kernel's argument, CUDA 13.0 takes the heap for local memory.
  ListPass<T, D, Memory> pass_;
  Offset next_;
  LeastHeap<Ranked<T>, RankedArray<T>> nearest_;
};

template <class Search, class Backend>
using PassFor = ListPass<typename Search::T, Search::dimensions, typename Backend::Memory>;

/// Runs a pass with the caller's filter. An empty one stands for the library's own, with none.
template <class Search, class Backend>
using FilteredPass =
    std::function<void(const Backend&, const Search&, const PassFor<Search, Backend>&)>;

/// On the CPU, the caller's code is called from the library's, which is compiled for vectors and
/// with its own rounding.
template <class Search>
using HostFilter = std::function<bool(const typename Search::PairType&)>;

template <class Primitive, class Backend>
struct TreeSearch;
template <class Scalar, int D>
struct CellSearch;

template <class Primitive, class Search = TreeSearch<Primitive, Cpu>>
void run_host_pass(const Cpu& backend, const TreeSearch<Primitive, Cpu>& search,
                   const HostFilter<Search>& filter, const PassFor<Search, Cpu>& pass);
template <class T, int D, class Search = CellSearch<T, D>>
void run_host_pass(const Cpu& backend, const CellSearch<T, D>& search,
                   const HostFilter<Search>& filter, const PassFor<Search, Cpu>& pass);

template <class Search, class Filter>
void run_pass(const Cpu& backend, const Search& search, const Filter& filter,
              const PassFor<Search, Cpu>& pass) {
  if constexpr (keeps_all<Filter>) {
    run_host_pass(backend, search, {}, pass);
  } else {
    run_host_pass(backend, search, std::cref(filter), pass);
  }
}

#if defined(MORTREE_HAS_CUDA) && !defined(__CUDACC__)
template <class Search, class Filter>
void run_pass(const Cuda& /*backend*/, const Search& /*search*/, const Filter& /*filter*/,
              const PassFor<Search, Cuda>& /*pass*/) {
  require_cuda_compiler<Filter>();
}

template <class Search, class Sink>
void run_sink(const Cuda& /*backend*/, const Search& /*search*/, const Sink& /*sink*/) {
  require_cuda_compiler<Sink>();
}
#endif

}  // namespace mortree::detail
