#pragma once

#include <functional>

#include <mortree/detail/core/heap.hpp>
#include <mortree/detail/neighbors/ball_walk.hpp>
#include <mortree/detail/neighbors/pair_rules.hpp>
#include <mortree/detail/tree/list_pass.hpp>

// How a neighbour search counts or fills the rows of a list, with or without a filter.
namespace mortree::detail {

template <class T>
struct RankedArray {
  Ranked<T>* entries;
  Offset first;

  MORTREE_HOST_DEVICE Ranked<T> at(int i) const { return entries[first + i]; }
  MORTREE_HOST_DEVICE void put(int i, const Ranked<T>& entry) const { entries[first + i] = entry; }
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
struct CellListSearch;

template <class Primitive, class Search = TreeSearch<Primitive, Cpu>>
void run_host_pass(const Cpu& backend, const TreeSearch<Primitive, Cpu>& search,
                   const HostFilter<Search>& filter, const PassFor<Search, Cpu>& pass);
template <class T, int D, class Search = CellListSearch<T, D>>
void run_host_pass(const Cpu& backend, const CellListSearch<T, D>& search,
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
