#pragma once

#include <cstddef>

#include <mortree/csr.hpp>
#include <mortree/detail/tree/long_rows.hpp>

// A list takes two passes of the same search: one counts each row, and after a scan of the counts,
// the other fills it. A ListPass is where either of them writes.
namespace mortree::detail {

/// An entry of a row that `max_neighbors` caps, while it competes for a place.
template <class T>
struct alignas(sizeof(T) == 4 ? 16 : 8) Ranked {
  T squared_distance;
  Index j;
  Index image;  ///< Packed steps.
  Index slot;

  MORTREE_HOST_DEVICE bool is_before(const Ranked& other) const {
    if (squared_distance != other.squared_distance)
      return squared_distance < other.squared_distance;
    return j != other.j ? j < other.j : image < other.image;
  }
};

template <class T, int D, class Memory>
class ListRow;

/// The pass counts if `list.ids` is empty, and otherwise fills.
template <class T, int D, class Memory>
struct ListPass {
  CsrSpans<T, Memory, D> list;
  Offset most;        ///< The most entries that a row keeps.
  Ranked<T>* ranked;  ///< Null, or room beside each id while capped rows are being filled.
  LongRows long_rows = {};
  /// A capped row of this many entries is set aside too, to be filled nearest first.
  Offset crowded = endless;
  bool goes_nearest_first = false;  ///< Whether this pass fills those rows, and not the others.

  MORTREE_HOST_DEVICE bool fills() const { return !list.ids.empty(); }
  MORTREE_HOST_DEVICE bool has_only_ids() const {
    return list.distances.empty() && list.displacements.empty() && list.shifts.empty();
  }

  /// Whether the ids have room for all of a row. If not, the filling pass leaves it unwritten.
  MORTREE_HOST_DEVICE bool fits(Index row) const {
    return static_cast<std::size_t>(list.offsets[row + 1]) <= list.ids.size();
  }

  /// Where a ball's row starts. Kills a ball whose row does not fit.
  template <class BallType>
  MORTREE_HOST_DEVICE Offset start(BallType& ball) const {
    ball.is_live = ball.is_live && fits(ball.row);
    return ball.is_live ? list.offsets[ball.row] : 0;
  }

  MORTREE_HOST_DEVICE void write_count(Index row, Offset count) const {
    if (row == no_id) return;
    if (row == 0) list.offsets[0] = 0;
    list.offsets[row + 1] = lesser(count, most);
    if (!list.counts.empty()) list.counts[row] = count;
  }

  /// The count at which a search may stop.
  MORTREE_HOST_DEVICE Offset enough() const {
    return list.counts.empty() ? greater(crowded, most) : endless;
  }

  /// Ends the first search of an item's row. If `count` is `over_budget`, the row is queued.
  MORTREE_HOST_DEVICE void write_first_count(std::size_t item, Index row, Offset count) const {
    if (row == no_id) return;
    write_count(row, greater(count, Offset{0}));
    if (long_rows.marks == nullptr) return;
    const bool stays = count != over_budget && count < crowded;
    long_rows.marks[item] = stays ? RowMark::in_place : RowMark::set_aside;
    if (count == over_budget) long_rows.set_aside.push(static_cast<Index>(item));
  }

  /// Adds the count of one part of a row. Each sum is cut after it is made, so the last step on the
  /// row is a cut, whatever their order.
  MORTREE_HOST_DEVICE void add_count(Index row, Offset count) const {
    if (count == 0) return;
    if (fetch_add(list.offsets[row + 1], count) + count > most) {
      fetch_min(list.offsets[row + 1], most);
    }
    if (!list.counts.empty()) fetch_add(list.counts[row], count);
  }

  /// Whether the ids reach to `at`. A filter that changes its mind between the passes could lead
  /// past their end.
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

  /// Makes the pass a sink for a neighbour search, which defines ListRow.
  template <class BallType>
  MORTREE_HOST_DEVICE ListRow<T, D, Memory> open(BallType& ball) const {
    return {*this, ball};
  }
};

}  // namespace mortree::detail
