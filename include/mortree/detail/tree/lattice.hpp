#pragma once

#include <cmath>

#include <mortree/detail/core/periodic_limits.hpp>
#include <mortree/shapes.hpp>

// The arithmetic of one periodic cell.
namespace mortree::detail {

/// Whole cells along each axis.
template <int D>
using Steps = Vec<Index, D>;

/// Times the magnitudes that go into a distance, this bounds how far it can differ between two
/// ways of computing it. The errors add up to about 11 roundings.
template <class T>
MORTREE_HOST_DEVICE constexpr T rounding_bound() {
  return 16 * unit_roundoff<T>();
}

/// A squared distance up to `low` is in range, and one past `high` is not.
template <class T>
struct Band {
  T low, high;
};

/// For a distance that may be `margin` out, and was summed in any order.
template <class T>
MORTREE_HOST_DEVICE Band<T> band_around(T radius, T margin) {
  constexpr auto underflow = static_cast<T>(sizeof(T) == 4 ? 0x1p-120 : 0x1p-1000);
  radius = lesser(4 * coordinate_limit<T>(), radius);
  margin += rounding_bound<T>() * radius;
  const T inner = greater(T(0), radius - margin);
  const T outer = lesser(16 * coordinate_limit<T>(), radius + margin);
  return {inner * inner - underflow, outer * outer + underflow};
}

/// Packed steps compare as the steps do lexicographically.
template <int D>
MORTREE_HOST_DEVICE Index packed(const Steps<D>& steps) {
  Index code = 0;
  for (int axis = 0; axis < D; ++axis) code = code * 1024 + steps[axis];
  return code;
}

template <int D>
MORTREE_HOST_DEVICE Steps<D> unpacked(Index code) {
  Steps<D> steps{};
  for (int axis = D - 1; axis >= 0; --axis) {
    steps[axis] = ((code + 512) & 1023) - 512;
    code = (code - steps[axis]) / 1024;
  }
  return steps;
}

/// A closed box of steps.
template <int D>
struct StepRange {
  Steps<D> first, last;

  MORTREE_HOST_DEVICE bool contains(const Steps<D>& steps) const {
    bool is_inside = true;
    for (int axis = 0; axis < D; ++axis) {
      is_inside &= first[axis] <= steps[axis] && steps[axis] <= last[axis];
    }
    return is_inside;
  }

  MORTREE_HOST_DEVICE StepRange merged(StepRange other) const {
    for (int axis = 0; axis < D; ++axis) {
      other.first[axis] = lesser(first[axis], other.first[axis]);
      other.last[axis] = greater(last[axis], other.last[axis]);
    }
    return other;
  }

  MORTREE_HOST_DEVICE float size() const {
    float count = 1;
    for (int axis = 0; axis < D; ++axis) count *= static_cast<float>(last[axis] - first[axis] + 1);
    return count;
  }

  MORTREE_HOST_DEVICE bool is_searchable() const {
    bool is_near = true;
    for (int axis = 0; axis < D; ++axis) {
      is_near &= -most_steps <= first[axis] && last[axis] <= most_steps;
    }
    return is_near && size() <= most_images;
  }

  /// Moves on lexicographically. False after the last.
  MORTREE_HOST_DEVICE bool advance(Steps<D>& steps) const {
    MORTREE_UNROLL
    for (int axis = D - 1; axis >= 0; --axis) {
      if (++steps[axis] <= last[axis]) return true;
      steps[axis] = first[axis];
    }
    return false;
  }

  /// What `advance` moves on to, found with no branch.
  MORTREE_HOST_DEVICE Steps<D> after(Steps<D> steps) const {
    Index carry = 1;
    MORTREE_UNROLL
    for (int axis = D - 1; axis >= 0; --axis) {
      const Index next = steps[axis] + carry;
      carry = next > last[axis] ? 1 : 0;
      steps[axis] = carry != 0 ? first[axis] : next;
    }
    return steps;
  }

  /// As `advance`, for a tour that starts with no steps at all, which the range must contain.
  MORTREE_HOST_DEVICE bool advance_from_home(Steps<D>& steps) const {
    if (steps == Steps<D>{}) {
      steps = first;
    } else if (!advance(steps)) {
      return false;
    }
    return steps != Steps<D>{} || advance(steps);
  }
};

/// A Cell, ready for use. All that belongs to an open axis is zero.
template <class T, int D>
struct Lattice {
  Vec<T, D> vectors[static_cast<unsigned>(D)];
  Vec<T, D> duals[static_cast<unsigned>(D)];  ///< A dot product with one counts cells.
  Vec<T, D> steps_per_length;                 ///< The lengths of the duals.
  Vec<T, D> lengths;                          ///< Of the vectors, as sums of magnitudes.
  Vec<T, D> is_spanned;                       ///< 1 for each coordinate that a shift can change.
  Vec<T, D> nearest_steps;                    ///< No nearest image is more cells away.
  Box<T, D> extent;  ///< Of the cell at the origin. Endless where an open axis leads.
  T half_height;     ///< An image nearer than this is the nearest.

  T slack;  ///< In cells: what the error of the duals can come to.

  MORTREE_HOST_DEVICE Vec<T, D> fractions(const Vec<T, D>& vector) const {
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) cells[axis] = dot(vector, duals[axis]);
    return cells;
  }

  /// `vector + steps cell`, rounded in the order that defines a periodic distance.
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

  /// Bounds the rounding of sums that involve `vector` and a shift of so many cells.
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

  /// The same for the way to a nearest image.
  MORTREE_HOST_DEVICE Vec<T, D> nearest_steps_for(T distance) const {
    Vec<T, D> reach = steps_for(distance);
    for (int axis = 0; axis < D; ++axis) reach[axis] = lesser(nearest_steps[axis], reach[axis]);
    return reach;
  }

  /// The steps within `reach` cells and `blur` in length of `center`, and `below` more under it.
  MORTREE_HOST_DEVICE StepRange<D> steps_around(const Vec<T, D>& center, const Vec<T, D>& reach,
                                                T blur, T below = 0) const {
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
  MORTREE_HOST_DEVICE StepRange<D> shifts_near(const Vec<T, D>& difference, Vec<T, D> reach) const {
    const Vec<T, D> center = fractions(difference) * T(-1);
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) {
      reach[axis] += slack;
      cells[axis] = std::fabs(center[axis]) + reach[axis];
    }
    return steps_around(center, reach, margin(difference, cells));
  }

  /// The shift that leaves less than half a cell along each axis.
  MORTREE_HOST_DEVICE Steps<D> rounded_shift(const Vec<T, D>& difference) const {
    const Vec<T, D> cells = fractions(difference);
    Steps<D> shift{};
    for (int axis = 0; axis < D; ++axis) shift[axis] = -static_cast<Index>(std::rint(cells[axis]));
    return shift;
  }

  /// Up to this square, an image is the nearest even if its distance is `blur` out.
  MORTREE_HOST_DEVICE T surely_nearest(T blur) const {
    const T distance = half_height * (1 - slack) - 2 * blur;
    return distance > 0 ? distance * distance : -1;
  }

  /// Whether one step along some axis clearly shortens `way`, whose length may be `blur` out. In a
  /// skewed cell, this spares most images the search in `nearest_shift`.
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

  /// The shift that makes `difference` shortest. Always the same one of several.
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
