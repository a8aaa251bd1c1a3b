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
// A very skewed cell is *reduced*: searches go by shorter vectors of the same lattice. *Steps*
// count those, and a *shift* counts the caller's, on which distances are defined. In any other cell
// the two are the same.
//
// Two allowances keep those counts safe. A *margin* is a length, for rounding in T, and grows with
// the coordinates; band.hpp derives it, and has the notation used here. The *slack* is in cells,
// for the error of the duals themselves; see `make_lattice`.
namespace mortree::detail {

/// The way from a query to an image of a point, as a Pair reports it.
template <class T, int D>
struct Separation {
  Vec<T, D> displacement;
  Steps<D> shift;
};

/// The sum of a vector's magnitudes.
template <class T, int D>
MORTREE_HOST_DEVICE T size_of(const Vec<T, D>& vector) {
  T sum = std::fabs(vector.x);
  for (int along = 1; along < D; ++along) sum += std::fabs(vector[along]);
  return sum;
}

/// `vector` plus so many of each of `vectors`, rounded in the order that defines a periodic
/// distance.
template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> with_multiples(Vec<T, D> vector, const Vec<T, D>* vectors,
                                             const Steps<D>& counts) {
  for (int along = 0; along < D; ++along) {
    T sum = product(static_cast<T>(counts.x), vectors[0][along]);
    for (int axis = 1; axis < D; ++axis) {
      sum += product(static_cast<T>(counts[axis]), vectors[axis][along]);
    }
    vector[along] += sum;
  }
  return vector;
}

/// A Cell with what searches derive from it. All that belongs to an open axis is zero.
template <class T, int D>
struct Lattice {
  Vec<T, D> vectors[static_cast<unsigned>(D)];  ///< The vectors of a step.
  Vec<T, D> duals[static_cast<unsigned>(D)];
  /// What one step adds to the size of each coordinate: its vector's magnitudes. In a reduced cell,
  /// it is twice those of all the caller's vectors in it, which covers rounding it as well.
  Vec<T, D> sizes[static_cast<unsigned>(D)];
  Vec<T, D> given[static_cast<unsigned>(D)];  ///< The vectors of a shift.
  Steps<D> shifts[static_cast<unsigned>(D)];  ///< The shift that one step makes.
  Vec<T, D> steps_per_length;                 ///< The lengths of the duals.
  Vec<T, D> nearest_steps;                    ///< The most cells on the way to a nearest image.
  T half_height;  ///< Half the least height. Infinite if no axis is periodic.
  T slack;        ///< The cells by which the error of the duals may miscount.
  T most_cells;   ///< How far from the origin a point may lie, so that every shift fits an Index.
  bool is_reduced;
  bool is_diagonal;  ///< Whether each vector changes one coordinate.
  /// Whether an open direction changes a coordinate that a shift changes too, as along a tilted
  /// slab. Wrapping then does not bound that coordinate.
  bool has_open_slant;

  MORTREE_HOST_DEVICE bool is_periodic(int axis) const { return steps_per_length[axis] != 0; }

  /// `vector` in cells along each axis. It is out by the cells that 4u |vector| can cross: one
  /// rounding for storing a dual, and three for the dot product.
  MORTREE_HOST_DEVICE Vec<T, D> fractions(const Vec<T, D>& vector) const {
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) cells[axis] = dot(vector, duals[axis]);
    return cells;
  }

  /// `point` moved by so many steps, for a rough distance.
  MORTREE_HOST_DEVICE Vec<T, D> moved(const Vec<T, D>& point, const Steps<D>& steps) const {
    return with_multiples(point, vectors, steps);
  }

  MORTREE_HOST_DEVICE Steps<D> shift_of(const Steps<D>& steps) const {
    if (!is_reduced) return steps;
    Steps<D> shift{};
    for (int axis = 0; axis < D; ++axis) shift += shifts[axis] * steps[axis];
    return shift;
  }

  /// The defining way to the image that is so many steps from `difference`.
  MORTREE_HOST_DEVICE Separation<T, D> separation(const Vec<T, D>& difference,
                                                  const Steps<D>& steps) const {
    const Steps<D> shift = shift_of(steps);
    return {with_multiples(difference, given, shift), shift};
  }

  MORTREE_HOST_DEVICE T squared_distance(const Vec<T, D>& difference, const Steps<D>& steps) const {
    return length_squared(separation(difference, steps).displacement);
  }

  /// A margin for each coordinate: 16u (|vector| + C), where C is its size in so many cells. It is
  /// zero for a coordinate that those cells leave alone, so one long axis does not blur the others.
  template <class Count>
  MORTREE_HOST_DEVICE Vec<T, D> margins(const Vec<T, D>& vector, const Vec<Count, D>& cells) const {
    Vec<T, D> sums{};
    for (int axis = 0; axis < D; ++axis)
      sums += sizes[axis] * std::fabs(static_cast<T>(cells[axis]));
    for (int along = 0; along < D; ++along) {
      if (sums[along] != 0) sums[along] += std::fabs(vector[along]);
    }
    return sums * rounding_bound<T>();
  }

  /// The sum of `margins`, which bounds their length.
  template <class Count>
  MORTREE_HOST_DEVICE T margin(const Vec<T, D>& vector, const Vec<Count, D>& cells) const {
    return size_of(margins(vector, cells));
  }

  /// The cells along each axis that can be crossed within `margins`.
  MORTREE_HOST_DEVICE Vec<T, D> steps_within(const Vec<T, D>& margins) const {
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) cells[axis] = dot(magnitudes(duals[axis]), margins);
    return cells;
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

  /// The steps from `low` to `high`. The range is never empty.
  MORTREE_HOST_DEVICE StepRange<D> steps_between(const Vec<T, D>& low,
                                                 const Vec<T, D>& high) const {
    // The clamp only keeps the conversion defined: such a range is far past any limit.
    const auto whole = [](T cells) {
      return static_cast<Index>(clamped(cells, static_cast<T>(-0x1p24), static_cast<T>(0x1p24)));
    };
    StepRange<D> range{};
    for (int axis = 0; axis < D; ++axis) {
      if (!is_periodic(axis)) continue;
      range.first[axis] = whole(std::ceil(low[axis]));
      range.last[axis] = greater(range.first[axis], whole(std::floor(high[axis])));
    }
    return range;
  }

  /// The steps that may bring `difference` to within `reach` cells of zero.
  ///
  /// No such steps are more than `cells` along an axis. Of the margin's 16 roundings, `fractions`
  /// takes 4 of |difference|. Of the size of `cells`, the shift takes 4, the distance and its reach
  /// 6, and the ends of the range 3.
  MORTREE_HOST_DEVICE StepRange<D> steps_near(const Vec<T, D>& difference, Vec<T, D> reach) const {
    const Vec<T, D> center = fractions(difference) * T(-1);
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) {
      reach[axis] += slack;
      cells[axis] = std::fabs(center[axis]) + reach[axis];
    }
    reach += steps_within(margins(difference, cells));
    return steps_between(center - reach, center + reach);
  }

  /// The steps that leave at most half a cell along each axis. In a skewed cell, others may be
  /// shorter.
  MORTREE_HOST_DEVICE Steps<D> rounded_steps(const Vec<T, D>& difference) const {
    const Vec<T, D> cells = fractions(difference);
    Steps<D> steps{};
    for (int axis = 0; axis < D; ++axis) steps[axis] = -static_cast<Index>(std::rint(cells[axis]));
    return steps;
  }

  /// An image whose squared distance is below this is its point's nearest, even if the distance is
  /// `blur` out. Negative if that can be said of none.
  ///
  /// Two images of a point are at least the least height apart. So if one is within half of that,
  /// all others are beyond it. What is taken off here lets a rival's distance be out by 3 `blur`
  /// and by the slack's share of the way between the two, which `make_lattice` sizes for that.
  MORTREE_HOST_DEVICE T surely_nearest(T blur) const {
    const T distance = half_height * (1 - slack) - 2 * blur;
    return distance > 0 ? distance * distance : -1;
  }

  /// Whether one step clearly shortens every way in `box`, whose lengths may be `blur` out. That
  /// spares most images the search in `steps_to_nearest`, and lets a walk skip whole nodes.
  ///
  /// A step by v shortens x if 2 x . v - |v|^2, the fall in its square, is positive. Both defining
  /// lengths are within b of exact: `blur`, and 16u of x and of the step's size. They are at most
  /// |x| + b, so a fall of 4 b (|x| + b) settles it. Twice that covers the rounding here.
  MORTREE_HOST_DEVICE bool has_nearer_image(const Box<T, D>& box, T blur) const {
    T farthest = 0;
    for (int along = 0; along < D; ++along) farthest += greater(-box.min[along], box.max[along]);
    const auto shortens = [&](const Vec<T, D>& step, const Vec<T, D>& size) {
      T low = 0;
      T high = 0;
      for (int along = 0; along < D; ++along) {
        low += lesser(box.min[along] * step[along], box.max[along] * step[along]);
        high += greater(box.min[along] * step[along], box.max[along] * step[along]);
      }
      const T out = blur + rounding_bound<T>() * (farthest + size_of(size));
      const T doubt = 8 * out * (farthest + out) + band_around(T(0), T(0)).high;
      return 2 * greater(low, -high) - dot(step, step) > doubt;
    };
    for (int axis = 0; axis < D; ++axis) {
      if (shortens(vectors[axis], sizes[axis])) return true;
    }
    // The other faces of a skewed cell's Voronoi region, which are nearly all of these.
    MORTREE_NO_UNROLL
    for (int face = 0; face < (is_diagonal ? 0 : D * (D - 1)); ++face) {
      const int a = face / 2;
      const int b = (a + 1) % D;
      const Vec<T, D> step = face % 2 == 0 ? vectors[a] + vectors[b] : vectors[a] - vectors[b];
      if (shortens(step, sizes[a] + sizes[b])) return true;
    }
    return false;
  }

  /// The steps that make `difference` shortest. Of several, they are the rounded ones, or else the
  /// lexicographically first, so that every search settles on the same image.
  MORTREE_HOST_DEVICE Steps<D> steps_to_nearest(const Vec<T, D>& difference) const {
    Steps<D> best = rounded_steps(difference);
    T least = squared_distance(difference, best);
    if (least < surely_nearest(margin(difference, best))) return best;

    const StepRange<D> range = steps_near(difference, nearest_steps_for(root(least)));
    // Rounding along a very long axis can blur countless cells of a short one. A search of such a
    // cell is refused, but only after it has been through its first image.
    if (range.first == range.last || range.size() > 8 * most_images) return best;
    // One counted loop, since the compiler makes a loop for each axis of `advance`. Within a cell
    // list's loops that is more than a warp has convergence barriers for, and CUDA 12.4 then spills
    // them wrongly.
    Steps<D> steps = range.first;
    MORTREE_NO_UNROLL
    for (auto left = static_cast<Index>(range.size()); left > 0; --left) {
      const T found = squared_distance(difference, steps);
      if (found < least) best = steps;
      least = lesser(least, found);
      steps = range.after(steps);
    }
    return best;
  }

  /// The defining squared distance to the nearest image.
  MORTREE_HOST_DEVICE T least_squared_distance(const Vec<T, D>& difference) const {
    return squared_distance(difference, steps_to_nearest(difference));
  }
};

}  // namespace mortree::detail
