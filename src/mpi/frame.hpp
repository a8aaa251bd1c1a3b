#pragma once

#include <mortree/detail/core/fault.hpp>
#include <mortree/detail/tree/lattice.hpp>
#include <mortree/systems.hpp>

#include "mpi/arrays.hpp"

// The coordinates in which the ranks decide where a point goes.
//
// That needs no exact distances, only a test that never misses a pair which a query would find. So
// it is done in double and in 3D, whatever the input, and compiled once. A point's *place* is its
// height along each of three unit normals. A shift by one of the cell's vectors changes one height
// by a fixed period, and leaves the others. So any cell, however skewed, wraps like a rectangular
// one, and two boxes of places are tested once for all their images.
namespace mortree::mpi::detail {

class Channel;

using Box3d = Box<double, 3>;

/// Floats or doubles, `stride` bytes apart.
struct AnyColumn {
  const char* data = nullptr;
  std::size_t stride = 0;
  bool is_double = false;

  template <class T>
  static AnyColumn of(const Column<T>& values) {
    return {values.data, values.stride, sizeof(T) == 8};
  }

  MORTREE_HOST_DEVICE double operator[](Index i) const {
    return is_double ? Column<double>{data, stride}[i] : Column<float>{data, stride}[i];
  }
};

/// Points of any type, read as Vec3d.
struct AnyPoints {
  AnyColumn x, y, z;  ///< In 2D, z has no data.
  std::size_t count;

  template <class T, int D, class Memory>
  static AnyPoints of(const Points<T, D, Memory>& input) {
    return {AnyColumn::of(input.axes[0]), AnyColumn::of(input.axes[1]),
            D == 3 ? AnyColumn::of(input.axes[D - 1]) : AnyColumn{}, input.count};
  }

  MORTREE_HOST_DEVICE Vec3d operator[](Index i) const {
    return {x[i], y[i], z.data != nullptr ? z[i] : 0};
  }
};

/// The normals are those of the cell's faces and, for open axes, directions at right angles to its
/// vectors. They have length 1, so no height changes faster than the distance.
struct Frame {
  Vec3d normals[3];
  Vec3d periods;  ///< Zero along an open axis.
  /// A step of length d changes the heights by a vector whose squared length is at most `skew` d^2.
  /// It is 1 if the normals are at right angles.
  double skew;
  /// The margins that `widened` adds for rounding. `set_blur` derives them.
  double relative_blur, blur;
  Box3d extent;  ///< Holds the wrapped places of all ranks' points, but for rounding.

  MORTREE_HOST_DEVICE Vec3d place(const Vec3d& point) const {
    return {dot(point, normals[0]), dot(point, normals[1]), dot(point, normals[2])};
  }

  MORTREE_HOST_DEVICE Vec3d wrapped_place(const Vec3d& point) const {
    Vec3d at = place(point);
    for (int axis = 0; axis < 3; ++axis) {
      if (periods[axis] == 0 || (0 <= at[axis] && at[axis] < periods[axis])) continue;
      at[axis] -= periods[axis] * std::floor(at[axis] / periods[axis]);
    }
    return at;
  }

  MORTREE_HOST_DEVICE double widened(double radius) const {
    return radius * (1 + relative_blur) + blur;
  }

  /// Whether a point in `a` may be within `reach` of an image of one in `b`. The boxes hold the
  /// places of wrapped points, and `reach` is a widened radius.
  MORTREE_HOST_DEVICE bool may_reach(const Box3d& a, const Box3d& b, double reach) const {
    double squared_gaps = 0;
    MORTREE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const double low = b.min[axis] - a.max[axis];
      const double high = b.max[axis] - a.min[axis];
      double gap = greater(low, -high);
      if (periods[axis] != 0) gap = lesser(gap, periods[axis] - greater(high, -low));
      if (gap > reach) return false;
      if (gap > 0) squared_gaps += gap * gap;
    }
    return squared_gaps <= skew * reach * reach;
  }
};

/// A word that compares as the number does, and is above zero.
MORTREE_HOST_DEVICE inline std::uint64_t ordered_word(double value) {
  std::uint64_t bits = 0;
  memcpy(&bits, &value, sizeof(bits));
  return bits >> 63 != 0 ? ~bits : bits | std::uint64_t{1} << 63;
}

inline double from_ordered_word(std::uint64_t word) {
  const std::uint64_t bits = word >> 63 != 0 ? word & ~(std::uint64_t{1} << 63) : ~word;
  double value = 0;
  std::memcpy(&value, &bits, sizeof(value));
  return value;
}

/// Grows a box that is kept as six ordered words, which start at zero and only rise.
MORTREE_HOST_DEVICE inline void include_in(std::uint64_t* words, const Vec3d& point) {
  for (int axis = 0; axis < 3; ++axis) {
    raise_to(words + axis, ordered_word(-point[axis]));
    raise_to(words + 3 + axis, ordered_word(point[axis]));
  }
}

/// The box that `include_in` has grown. With no points, it is the origin.
Box3d box_from_words(const std::uint64_t* words);

/// Checks the points as a build would, and bounds them.
struct SurveyPoints {
  AnyPoints points;
  Frame frame;
  std::uint64_t* words;  ///< Six for the box, then one for a fault.

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Vec3d point = points[i];
    const bool is_double = points.x.is_double;
    const double limit = is_double ? coordinate_limit<double>() : coordinate_limit<float>();
    const double wraps = is_double ? most_wraps<double> : most_wraps<float>;
    const Vec3d at = frame.place(point);
    bool is_large = false;
    bool is_far = false;
    for (int axis = 0; axis < 3; ++axis) {
      is_large |= !(std::fabs(point[axis]) <= limit);
      is_far |= frame.periods[axis] != 0 && std::fabs(at[axis]) > wraps * frame.periods[axis];
    }
    if (!is_large && !is_far) return include_in(words, point);
    const Fault cause = is_large ? Fault::too_large : Fault::far_from_cell;
    fetch_max(words[6], fault_word(point * 0.0 == Vec3d{} ? cause : Fault::not_finite, i));
  }
};

/// The frame for the points of all ranks. Throws for a bad point, and unless all ranks have the
/// same cell and type.
template <class Backend>
Frame survey_frame(const Backend& backend, Channel& channel, const AnyPoints& points,
                   int dimensions, const Cell3d& cell);

/// The caller's points and cell, checked.
template <class T, int D>
struct Surveyed {
  AnyPoints points;
  Cell<T, D> cell;
  Frame frame;
};

template <class T, int D, class Backend>
Surveyed<T, D> survey_input(const Backend& backend, Channel& channel,
                            const Systems<T, D, typename Backend::Memory>& input);

}  // namespace mortree::mpi::detail
