#pragma once

#include <mortree/detail/core/heap.hpp>
#include <mortree/detail/neighbors/ball_walk.hpp>
#include <mortree/detail/neighbors/pair_rules.hpp>
#include <mortree/detail/tree/list_pass.hpp>

// How a neighbour search counts or fills one row of a list. A row that `max_neighbors` caps keeps
// its nearest in a heap, in scratch beside its entries, and writes them in order when it closes.
namespace mortree::detail {

/// The places of one row's heap.
template <class T>
struct RankedArray {
  Ranked<T>* entries;
  Offset first;

  MORTREE_HOST_DEVICE Ranked<T> at(int i) const { return entries[first + i]; }
  MORTREE_HOST_DEVICE void put(int i, const Ranked<T>& entry) const { entries[first + i] = entry; }
};

/// One row of a ListPass, as a sink opens it.
template <class T, int D, class Memory>
class ListRow {
 public:
  MORTREE_HOST_DEVICE ListRow(const ListPass<T, D, Memory>& pass, Ball<T, D>& ball)
      : pass_(pass),
        ball_(ball),
        next_(pass.fills() ? pass.start(ball) : 0),
        nearest_({pass.ranked, next_}, room(pass, ball), {infinity<T>(), max_count, 0, 0}) {
    if (pass.ranked != nullptr && room(pass, ball) == 0) ball.is_live = false;
  }

  MORTREE_HOST_DEVICE void add(Index slot, const Steps<D>& steps, const Pair<T, D>& pair) {
    if (pass_.ranked != nullptr)
      return nearest_.offer({pair.distance_squared, pair.j, ball_.code_of(steps), slot});
    if (pass_.fills()) pass_.write(next_, pair);
    ++next_;
  }

  template <class Search>
  MORTREE_HOST_DEVICE void close(const Search& search, const Ball<T, D>& ball) {
    if (!pass_.fills()) return pass_.write_count(ball.row, next_);
    for (const Offset end = next_ + nearest_.finish(); next_ < end; ++next_) {
      const Ranked<T> entry = pass_.ranked[next_];
      pass_.write(next_, search.pair(ball.site, ball.row, entry.slot, ball.steps_of(entry.image)));
    }
  }

 private:
  /// How many entries a capped row keeps. Zero for any other row.
  MORTREE_HOST_DEVICE static int room(const ListPass<T, D, Memory>& pass, const Ball<T, D>& ball) {
    if (pass.ranked == nullptr || !ball.is_live) return 0;
    return static_cast<int>(pass.list.offsets[ball.row + 1] - pass.list.offsets[ball.row]);
  }

  // A copy: next to a pointer to a kernel's argument, CUDA 13.0 takes the heap for local memory.
  ListPass<T, D, Memory> pass_;
  const Ball<T, D>& ball_;
  Offset next_;
  LeastHeap<Ranked<T>, RankedArray<T>> nearest_;
};

template <class Search, class Backend>
using PassFor = ListPass<typename Search::T, Search::dimensions, typename Backend::Memory>;

}  // namespace mortree::detail
