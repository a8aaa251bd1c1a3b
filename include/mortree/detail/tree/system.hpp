#pragma once

#include <cmath>

#include <mortree/atomic.hpp>
#include <mortree/detail/tree/lattice.hpp>

// One system of an index: its cell, its slots, and where in the cell its points lie.
//
// A cell needs no origin, so the index takes one from the data, and leaves a point that is a little
// outside where it is. Usually, then, no point is wrapped. A *place* is a position in cells from
// that origin. The system keeps the bounds of its points' places, which decide the images of a
// query.
//
// Wrapped points make distances rough, and the more so the farther they came. But most queries are
// near none of them, and need not allow for them. So the system notes where they are: in the *seam*
// along the faces, which is where points cross, or among a few *strays*.
namespace mortree::detail {

/// The slots of one system, which are the same range as its ids. By default, all slots.
struct SlotRange {
  Index begin = 0;
  Index end = max_count;
  Index first_node = 0;  ///< A walk in preorder from this node meets all the slots.
  Index root = 0;        ///< A node that holds all the slots.
};

/// The cells by which a build may leave a point outside, and by which a refit may.
inline constexpr double most_leeway = 3.0 / 16;
inline constexpr double most_drift = 0.75;

/// What is noted of the points as they are placed. Threads only raise these numbers, so the result
/// does not depend on their order. Parts of a cell are counted in ticks, and rounded up.
template <class T, int D>
struct Occupancy {
  static constexpr T tick = 0x1p-12;
  static constexpr int most_strays = 8;

  Steps<D> below, above;  ///< How far the places reach below 0 and above 1.
  Steps<D> wraps;         ///< The most cells by which a point was moved along each axis.
  Index seam;             ///< How far from a face the wrapped points lie, strays aside.
  Index stray_count;      ///< It stops rising soon after `most_strays`.
  /// Whether a tree has points that coincide once wrapped, but not as given.
  Index has_mixed_pile;
};

/// One system of a batch, or the only one of a periodic index.
template <class T, int D>
struct System {
  Lattice<T, D> lattice;
  SlotRange slots;
  Index has_wraps;   ///< Whether any of its points was moved.
  Vec<T, D> origin;  ///< In cells.
  T leeway;          ///< How far outside the cell the build leaves a point.
  Occupancy<T, D> occupancy;
  Vec<T, D> strays[Occupancy<T, D>::most_strays];  ///< Their places, in any order.

  MORTREE_HOST_DEVICE Vec<T, D> place_of(const Vec<T, D>& point) const {
    return lattice.fractions(point) - origin;
  }

  /// The box around the places of the indexed points.
  MORTREE_HOST_DEVICE Box<T, D> places() const {
    Box<T, D> box{};
    for (int axis = 0; axis < D; ++axis) {
      box.min[axis] = -static_cast<T>(occupancy.below[axis]) * occupancy.tick;
      box.max[axis] = 1 + static_cast<T>(occupancy.above[axis]) * occupancy.tick;
    }
    return box;
  }

  /// Forgets the points, which are about to be placed anew.
  MORTREE_HOST_DEVICE void vacate() {
    has_wraps = 0;
    occupancy = {};
    for (int axis = 0; axis < D; ++axis)
      occupancy.below[axis] = occupancy.above[axis] = ticks(-inset(axis));
  }

  /// Notes that a point was moved by `wraps`. Many threads may call this at once.
  MORTREE_HOST_DEVICE void note_wraps(const Steps<D>& wraps) {
    raise_to(&has_wraps, 1);
    for (int axis = 0; axis < D; ++axis) {
      // Not max(w, -w): for sm_90, CUDA 13.0 loses the negation when it fuses two integer maxima.
      const auto cells = static_cast<Index>(std::fabs(static_cast<T>(wraps[axis])));
      if (cells != 0) raise_to(&occupancy.wraps[axis], cells);
    }
  }

  /// Notes a point of the index, which `wraps` took from `given`. Many threads may call this at
  /// once.
  MORTREE_HOST_DEVICE void note(const Vec<T, D>& given, const Steps<D>& wraps) {
    Vec<T, D> place = place_of(given);
    T depth = 1;
    bool is_far = false;
    for (int axis = 0; axis < D; ++axis) {
      if (!lattice.is_periodic(axis)) continue;
      const T at = place[axis] -= static_cast<T>(wraps[axis]);
      if (at < inset(axis)) raise_to(&occupancy.below[axis], ticks(-at));
      // The upper bound is open for a point that was left as given.
      if (at >= 1 - inset(axis))
        raise_to(&occupancy.above[axis], ticks(at - 1) + (wraps[axis] == 0 ? 1 : 0));
      depth = lesser(depth, from_whole(at));
      is_far |= wraps[axis] < -1 || wraps[axis] > 1;
    }
    if (wraps == Steps<D>{}) return;
    note_wraps(wraps);
    if (!is_far && depth < T(1) / 16) return raise_to(&occupancy.seam, ticks(depth) + 1);
    if (load_relaxed(&occupancy.stray_count) > occupancy.most_strays) return;
    const Index number = fetch_add(occupancy.stray_count, 1);
    if (number < occupancy.most_strays) strays[number] = place;
  }

  /// Whether some queries may be near no wrapped point.
  MORTREE_HOST_DEVICE bool has_clear_places() const {
    return occupancy.stray_count <= occupancy.most_strays;
  }

  /// Whether no image of a wrapped point is within `reach` cells of a place.
  MORTREE_HOST_DEVICE bool is_clear(const Vec<T, D>& place, const Vec<T, D>& reach) const {
    bool is_apart = has_clear_places();
    const T seam = static_cast<T>(occupancy.seam) * occupancy.tick;
    for (int axis = 0; axis < D; ++axis) {
      is_apart &=
          seam == 0 || !lattice.is_periodic(axis) || from_whole(place[axis]) > reach[axis] + seam;
    }
    MORTREE_NO_UNROLL
    for (Index stray = 0; is_apart && stray < occupancy.stray_count; ++stray) {
      is_apart = false;
      for (int axis = 0; axis < D; ++axis)
        is_apart |= from_whole(place[axis] - strays[stray][axis]) > reach[axis];
    }
    return is_apart;
  }

 private:
  MORTREE_HOST_DEVICE static T from_whole(T cells) { return std::fabs(cells - std::rint(cells)); }
  MORTREE_HOST_DEVICE static Index ticks(T cells) {
    return static_cast<Index>(std::ceil(cells / Occupancy<T, D>::tick));
  }

  /// How far inside the faces the bounds of the places start. An origin at a whole or a half cell
  /// is taken to be the box's own, so that no point has anything to note. Any other is a guess.
  MORTREE_HOST_DEVICE T inset(int axis) const {
    return from_whole(2 * origin[axis]) == 0 ? 0 : T(1) / 8;
  }
};

}  // namespace mortree::detail
