#pragma once

#include <cmath>

#include <mortree/detail/tree/band.hpp>
#include <mortree/detail/tree/steps.hpp>
#include <mortree/shapes.hpp>

// The arithmetic of one periodic cell: shifts by whole cells, and which of them can bring a vector
// within a distance of zero.
//
// It all rests on the duals of the cell's vectors. A dot product with a dual counts cells along
// its axis, so a way of length d crosses at most d |dual| of them, however skewed the cell is. The
// cell's *height* along that axis is 1 / |dual|.
//
// Two allowances keep those counts safe. A *margin* is a length, for rounding in T, and grows with
// the coordinates; band.hpp derives it, and has the notation used here. The *slack* is in cells,
// for the error of the duals themselves; see `make_lattice`.
namespace mortree::detail {

/// A Cell with what searches derive from it. All that belongs to an open axis is zero.
template <class T, int D>
struct Lattice {
  Vec<T, D> vectors[static_cast<unsigned>(D)];
  Vec<T, D> duals[static_cast<unsigned>(D)];
  Vec<T, D> steps_per_length;  ///< The lengths of the duals.
  Vec<T, D> lengths;           ///< Each vector's sum of magnitudes.
  Vec<T, D> is_spanned;        ///< 1 for each coordinate that a shift can change.
  Vec<T, D> nearest_steps;     ///< The most cells on the way to a nearest image.
  /// The box around the cell at the origin. It is endless where an open axis leads.
  Box<T, D> extent;
  T half_height;  ///< Half the least height. Infinite if no axis is periodic.
  T slack;        ///< The cells by which the error of the duals may miscount.

  /// Whether an open direction changes a coordinate that a shift changes too, as along a tilted
  /// slab. Wrapping then does not bound that coordinate.
  MORTREE_HOST_DEVICE bool has_open_slant() const {
    T surplus = 0;
    for (int axis = 0; axis < D; ++axis)
      surplus += is_spanned[axis] - (lengths[axis] != 0 ? T(1) : T(0));
    return surplus != 0;
  }

  /// `vector` in cells along each axis. It is out by the cells that 4u |vector| can cross: one
  /// rounding for storing a dual, and three for the dot product.
  MORTREE_HOST_DEVICE Vec<T, D> fractions(const Vec<T, D>& vector) const {
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) cells[axis] = dot(vector, duals[axis]);
    return cells;
  }

  /// `vector` plus so many of the cell's vectors, rounded in the order that defines a periodic
  /// distance.
  MORTREE_HOST_DEVICE Vec<T, D> shifted(Vec<T, D> vector, const Steps<D>& steps) const {
    for (int along = 0; along < D; ++along) {
      T sum = product(static_cast<T>(steps.x), vectors[0][along]);
      for (int axis = 1; axis < D; ++axis) {
        sum += product(static_cast<T>(steps[axis]), vectors[axis][along]);
      }
      vector[along] += sum;
    }
    return vector;
  }

  /// 16u (|vector| + C), where C is the size of so many cells.
  template <class Count>
  MORTREE_HOST_DEVICE T margin(const Vec<T, D>& vector, const Vec<Count, D>& cells) const {
    T sum = 0;
    for (int axis = 0; axis < D; ++axis) {
      sum += is_spanned[axis] * std::fabs(vector[axis]) +
             lengths[axis] * std::fabs(static_cast<T>(cells[axis]));
    }
    return rounding_bound<T>() * sum;
  }

  /// The cells that a distance can cross along each axis.
  MORTREE_HOST_DEVICE Vec<T, D> steps_for(T distance) const {
    return steps_per_length * lesser(4 * coordinate_limit<T>(), distance);
  }

  /// As `steps_for`, on the way to a nearest image.
  MORTREE_HOST_DEVICE Vec<T, D> nearest_steps_for(T distance) const {
    Vec<T, D> reach = steps_for(distance);
    for (int axis = 0; axis < D; ++axis) reach[axis] = lesser(nearest_steps[axis], reach[axis]);
    return reach;
  }

  /// The steps that are within `reach` cells plus the length `blur` of `center`, and `below` more
  /// on the low side. The range is never empty.
  MORTREE_HOST_DEVICE StepRange<D> steps_around(const Vec<T, D>& center, const Vec<T, D>& reach,
                                                T blur, T below = 0) const {
    // The clamp only keeps the conversion defined: such a range is far past any limit.
    const auto whole = [](T cells) {
      return static_cast<Index>(clamped(cells, static_cast<T>(-0x1p24), static_cast<T>(0x1p24)));
    };
    StepRange<D> range{};
    for (int axis = 0; axis < D; ++axis) {
      if (lengths[axis] == 0) continue;
      const T wide = reach[axis] + blur * steps_per_length[axis];
      range.first[axis] = whole(std::ceil(center[axis] - wide - below));
      range.last[axis] = greater(range.first[axis], whole(std::floor(center[axis] + wide)));
    }
    return range;
  }

  /// The shifts that may bring `difference` to within `reach` cells of zero.
  ///
  /// No such shift is more than `cells` along an axis. Of the margin's 16 roundings, `fractions`
  /// takes 4 of |difference|. Of the size of `cells`, the shift takes 4, the distance and its reach
  /// 6, and the ends of the range 3.
  MORTREE_HOST_DEVICE StepRange<D> shifts_near(const Vec<T, D>& difference, Vec<T, D> reach) const {
    const Vec<T, D> center = fractions(difference) * T(-1);
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) {
      reach[axis] += slack;
      cells[axis] = std::fabs(center[axis]) + reach[axis];
    }
    return steps_around(center, reach, margin(difference, cells));
  }

  /// The shift that leaves at most half a cell along each axis. In a skewed cell, another may be
  /// shorter.
  MORTREE_HOST_DEVICE Steps<D> rounded_shift(const Vec<T, D>& difference) const {
    const Vec<T, D> cells = fractions(difference);
    Steps<D> shift{};
    for (int axis = 0; axis < D; ++axis) shift[axis] = -static_cast<Index>(std::rint(cells[axis]));
    return shift;
  }

  /// An image whose squared distance is below this is its point's nearest, even if the distance is
  /// `blur` out. Negative if that can be said of none.
  ///
  /// Two images of a point are at least the least height apart. So if one is within half of that,
  /// all others are beyond it. What is taken off here lets a rival's distance be out by 3 `blur`
  /// and 2^-13 of the half height. A close rival is at most one step away along each axis, so its
  /// shift rounds by 3u of a vector more on each. That fits if no vector is 60 times as long as its
  /// height, and in double always.
  MORTREE_HOST_DEVICE T surely_nearest(T blur) const {
    const T distance = half_height * (1 - slack) - 2 * blur;
    return distance > 0 ? distance * distance : -1;
  }

  /// Whether one step along some axis clearly shortens `way`, whose length may be `blur` out. In a
  /// skewed cell, this spares most images the search in `nearest_shift`.
  ///
  /// `way` plus a vector is `blur` from exact, and that image's defining distance is `blur` and the
  /// margin of one more step from exact. Four times their sum covers both.
  MORTREE_HOST_DEVICE bool has_nearer_image(const Vec<T, D>& way, T blur) const {
    const T length = root(length_squared(way));
    T least = infinity<T>();
    Steps<D> all_ones{};
    for (int axis = 0; axis < D; ++axis) {
      all_ones[axis] = 1;
      least = lesser(
          least, lesser(length_squared(way + vectors[axis]), length_squared(way - vectors[axis])));
    }
    return least < band_around(length, 4 * (blur + margin(way, all_ones))).low;
  }

  /// The shift that makes `difference` shortest. Of several, it is the rounded one, or else the
  /// lexicographically first, so that every search settles on the same image.
  MORTREE_HOST_DEVICE Steps<D> nearest_shift(const Vec<T, D>& difference) const {
    Steps<D> best = rounded_shift(difference);
    T least = length_squared(shifted(difference, best));
    if (least < surely_nearest(margin(difference, best))) return best;

    const StepRange<D> range = shifts_near(difference, nearest_steps_for(root(least)));
    // Rounding along a very long axis can blur countless cells of a short one. A search of such a
    // cell is refused, but only after it has been through the home image.
    if (range.first == range.last || range.size() > 8 * most_images) return best;
    // One counted loop, since the compiler makes a loop for each axis of `advance`. Within a cell
    // list's loops that is more than a warp has convergence barriers for, and CUDA 12.4 then spills
    // them wrongly.
    Steps<D> shift = range.first;
    MORTREE_NO_UNROLL
    for (auto left = static_cast<Index>(range.size()); left > 0; --left) {
      const T squared_distance = length_squared(shifted(difference, shift));
      if (squared_distance < least) best = shift;
      least = lesser(least, squared_distance);
      shift = range.after(shift);
    }
    return best;
  }
};

}  // namespace mortree::detail
