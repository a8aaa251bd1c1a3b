#pragma once

#include <mortree/detail/neighbors/capped_row.hpp>

// The steps from the padded rows of a kNN to those of a capped list.
//
// Each row of the list is the start of the kNN's, unless one of three things makes them differ. In
// a cell, the kNN has each id once, so it serves only within half of the cell's height. It breaks
// ties by id, where `tree_order` goes by slot. And past a row's own radius, radii that combine may
// take a far point and leave a near one.
namespace mortree::detail {

/// The padded rows of a kNN, by id.
template <class T>
struct NearestRows {
  Index* ids;
  T* distances;
  Index k;
  const Index* id_of_row;  ///< Null unless the list's rows go by slot.
  Index* slot_of_id;       ///< Null if nothing needs it.

  MORTREE_HOST_DEVICE Offset start(Index row) const {
    return Offset{id_of_row != nullptr ? id_of_row[row] : row} * k;
  }
};

template <class Primitive>
struct InvertPermutation {
  BvhView<Primitive> tree;
  Index* slot_of_id;
  std::size_t size;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    // A replayed graph may have made the tree larger than the array. The queries report that.
    if (slot < tree.size() && static_cast<std::size_t>(tree.permutation[slot]) < size) {
      slot_of_id[tree.permutation[slot]] = slot;
    }
  }
};

/// Copies ids and distances into the list, with `lanes` threads to a row.
template <class T, class Pass>
struct CopyNearest {
  NearestRows<T> nearest;
  Pass pass;
  Index lanes;
  bool names_slots;

  MORTREE_HOST_DEVICE void operator()(Index thread) const {
    const Index row = thread / lanes;
    const Offset start = pass.list.offsets[row];
    const Offset length = pass.list.offsets[row + 1] - start;
    if (length == 0 || !pass.fits(row)) return;
    const Offset from = nearest.start(row);
    for (Offset i = thread % lanes; i < length; i += lanes) {
      const Index id = nearest.ids[from + i];
      pass.list.ids[start + i] = names_slots && id != no_id ? nearest.slot_of_id[id] : id;
      if (!pass.list.distances.empty())
        pass.list.distances[start + i] = nearest.distances[from + i];
    }
  }
};

/// Sets the row of an item aside if it may differ from the kNN's.
template <class Search, class Pass>
struct MarkDifferentRow {
  using T = typename Search::T;

  Search search;
  NearestRows<T> nearest;
  Pass pass;

  MORTREE_HOST_DEVICE void operator()(Index item) const {
    const auto ball = search.ball(static_cast<std::size_t>(item));
    const Index length = room_of(pass, ball);
    const bool stays = length == 0 || is_same_row(ball, length);
    pass.long_rows.marks[item] = stays ? RowMark::in_place : RowMark::set_aside;
  }

  template <class BallType>
  MORTREE_HOST_DEVICE bool is_same_row(const BallType& ball, Index length) const {
    const Offset from = nearest.start(ball.row);
    const T* distances = nearest.distances + from;
    const T farthest = distances[length - 1];
    if (nearest.ids[from + length - 1] == no_id || farthest > ball.radius) return false;
    // The kNN has one more than the cap, so a tie across the row's end shows too.
    for (Index i = 0; search.names == nullptr && i < length; ++i) {
      if (distances[i] == distances[i + 1]) return false;
    }
    if (ball.site.system == nullptr) return true;
    // The top of the band has room for the root that was taken, and for the square of it.
    return band_around(farthest, T(0)).high <
           ball.site.system->lattice.surely_nearest(ball.site.widest_margin({}));
  }
};

/// Writes the rows that are in place with their displacements and shifts, `lanes` threads to a row.
template <class Search, class Pass>
struct WriteNearestPairs {
  using T = typename Search::T;
  static constexpr int d = Search::dimensions;

  Search search;
  NearestRows<T> nearest;
  Pass pass;
  Index lanes;

  MORTREE_HOST_DEVICE void operator()(Index thread) const {
    const auto item = static_cast<std::size_t>(thread / lanes);
    if (!pass.long_rows.is_in_place(item)) return;
    const Ball<T, d> ball = search.ball(item);
    const Index length = room_of(pass, ball);
    if (length == 0) return;

    const Offset start = pass.list.offsets[ball.row];
    const Offset from = nearest.start(ball.row);
    const StepRange<d> images =
        common_steps(ball.images, ball.site.images(nearest.distances[from + length - 1]));
    for (Offset i = thread % lanes; i < length; i += lanes) {
      const Index slot = nearest.slot_of_id[nearest.ids[from + i]];
      Steps<d> steps{};
      Pair<T, d> pair{};
      // Only one image is as near as the kNN says.
      do {
        pair = search.pair(ball.site, ball.row, slot, steps);
      } while (pair.distance() != nearest.distances[from + i] && images.advance_from_home(steps));
      pass.write(start + i, pair);
    }
  }
};

}  // namespace mortree::detail
