#pragma once

#include <cmath>

#include <mortree/detail/core/math.hpp>

// What a ray needs against any shape. Each shape's header has a `cross_line`, which gives the first
// and last t at which the ray's whole line crosses its surface, or leaves `crossings` alone.
// `intersect` clamps those to the range in which the ray is inside the shape's box. As computed,
// that range only grows with the box, so the walk of a Bvh never culls a hit.
//
// The bounds on rounding, here and in the ray trees, are to first order and leave underflow aside.
// A *depth* is a distance from the ray's origin along its main axis, where the direction is
// longest. They are in terms of
//
//     eps  the unit roundoff
//     Z    the magnitude of a hit's depth
//     E    the longest side of the primitive's box
//
// The *hit bound*: for each axis, the exact ray is between the two faces of the primitive's box at
// some depth within 20 eps Z + 16 eps E of the hit's. `inside` and `cross_triangle` derive it.
namespace mortree {

namespace detail {

template <class T>
struct Interval {
  T enter, exit;
};

/// `v[axis]` for an axis that differs from ray to ray, where a CPU would mispredict the branches.
template <class T, int D>
MORTREE_HOST_DEVICE T component(const Vec<T, D>& v, int axis) {
#ifdef __CUDA_ARCH__
  return v[axis];
#else
  const T components[3] = {v.x, v.y, v[D - 1]};
  return components[axis];
#endif
}

/// The axis one or two `steps` after `axis`, from a table of x, y, z, x, y in two bits each.
MORTREE_HOST_DEVICE inline int axis_after(int axis, int steps) {
  return 0x124 >> 2 * (axis + steps) & 3;
}

/// A ray with what every test against it needs. In its frame the ray starts at the origin and
/// runs along the last axis (Woop, Benthin and Wald 2013, "Watertight Ray/Triangle Intersection").
template <class T, int D>
class PreparedRay {
 public:
  MORTREE_HOST_DEVICE explicit PreparedRay(const Ray<T, D>& ray) : ray_(ray) {
    T largest = 0;
    for (int axis = 0; axis < D; ++axis) {
      inverse_[axis] = 1 / ray.direction[axis];
      main_axis_ += (axis - main_axis_) * (std::fabs(ray.direction[axis]) > largest ? 1 : 0);
      largest = greater(largest, std::fabs(ray.direction[axis]));
    }
    const Vec<T, D> direction = rotated(ray.direction);
    for (int axis = 0; axis < D - 1; ++axis) shear_[axis] = direction[axis] / direction[D - 1];
  }

  /// A ray that is not valid hits nothing.
  MORTREE_HOST_DEVICE bool is_valid() const {
    bool valid = within_limit(ray_.origin) && ray_.tmin <= ray_.tmax &&
                 std::fabs(along(inverse_)) < infinity<T>();
    for (int axis = 0; axis < D; ++axis) valid &= std::fabs(ray_.direction[axis]) < infinity<T>();
    return valid;
  }

  /// The range of t in which the ray's line is inside the box, widened so that it is never empty
  /// if a triangle in the box is crossed.
  ///
  /// With R the box's greatest depth (`reach`), `cross_triangle` puts the exact ray within each
  /// slab at a depth within 6 eps R of the crossing's. A slab's t rounds three times (the gap, the
  /// inverse and their product), and once more with the margin. That is 10 eps R of the 16.
  ///
  /// A hit that is clamped to this range is within 16 eps R + 4 eps Z of each exact slab. Since R
  /// is at most Z + E, that is the hit bound.
  MORTREE_HOST_DEVICE Interval<T> inside(const Box<T, D>& box) const {
    const T reach =
        greater(std::fabs(along(box.min - ray_.origin)), std::fabs(along(box.max - ray_.origin)));
    const T margin = product(product(16 * unit_roundoff<T>(), reach), std::fabs(along(inverse_)));
    const Interval<T> tight = slabs(box, [&](T gap, int axis) {  //
      return product(gap, inverse_[axis]);
    });
    return {tight.enter - margin, tight.exit + margin};
  }

  /// The least t at which anything in the box can be hit, or infinity.
  MORTREE_HOST_DEVICE T entry(const Box<T, D>& box) const {
    const Interval<T> range = inside(box);
    const T enter = greater(ray_.tmin, range.enter);
    return enter <= lesser(ray_.tmax, range.exit) ? enter : infinity<T>();
  }

  /// The first crossing from tmin to tmax. The ray must be valid.
  template <class Shape>
  MORTREE_HOST_DEVICE Hit<T> intersect(const Shape& shape) const {
    Interval<T> crossings{infinity<T>(), infinity<T>()};
    Hit<T> hit;
    cross_line(*this, shape, crossings, hit);
    if (!(crossings.enter < infinity<T>())) return {};

    // Rounding must not carry a hit out of its own box, or a traversal could cull it.
    const Interval<T> range = inside(bounds(shape));
    hit.t = clamped(crossings.enter, range.enter, range.exit);
    if (hit.t < ray_.tmin) hit.t = clamped(crossings.exit, range.enter, range.exit);
    const bool counts = range.enter <= range.exit && ray_.tmin <= hit.t && hit.t <= ray_.tmax;
    return counts ? hit : Hit<T>{};
  }

  MORTREE_HOST_DEVICE const Ray<T, D>& ray() const { return ray_; }
  MORTREE_HOST_DEVICE int main_axis() const { return main_axis_; }
  MORTREE_HOST_DEVICE const Vec<T, D>& shear() const { return shear_; }

  /// The component of `v` on the main axis.
  MORTREE_HOST_DEVICE T along(const Vec<T, D>& v) const { return component(v, main_axis_); }

  /// `v` with its axes cycled until the main one is last.
  MORTREE_HOST_DEVICE Vec<T, D> rotated(const Vec<T, D>& v) const {
    Vec<T, D> result{};
    for (int axis = 0; axis < D; ++axis) {
      const int from = main_axis_ + 1 + axis;
      result[axis] = component(v, from - (from < D ? 0 : D));
    }
    return result;
  }

  MORTREE_HOST_DEVICE Vec<T, D> in_frame(const Vec<T, D>& point) const {
    Vec<T, D> v = rotated(point - ray_.origin);
    for (int axis = 0; axis < D - 1; ++axis) v[axis] -= product(shear_[axis], v[D - 1]);
    return v;
  }

  /// The range of t in which the line is between the box's faces on every axis. `to_time(gap,
  /// axis)` gives the t at which the ray has covered a gap. A ray that lies within a face gets
  /// 0 x infinity there, which `greater` and `lesser` ignore.
  template <class ToTime>
  MORTREE_HOST_DEVICE Interval<T> slabs(const Box<T, D>& box, const ToTime& to_time) const {
    Interval<T> range{-infinity<T>(), infinity<T>()};
    for (int axis = 0; axis < D; ++axis) {
      const T to_min = to_time(box.min[axis] - ray_.origin[axis], axis);
      const T to_max = to_time(box.max[axis] - ray_.origin[axis], axis);
      const bool backwards = inverse_[axis] < 0;
      range.enter = greater(range.enter, backwards ? to_max : to_min);
      range.exit = lesser(range.exit, backwards ? to_min : to_max);
    }
    return range;
  }

 private:
  Ray<T, D> ray_;
  Vec<T, D> inverse_{};  ///< One over each component of the direction.
  Vec<T, D> shear_{};    ///< How far the ray moves sideways per unit of depth, on the rotated axes.
  int main_axis_ = 0;
};

}  // namespace detail

template <class T, int D, class Shape>
MORTREE_HOST_DEVICE Hit<T> intersect(const Ray<T, D>& ray, const Shape& shape) {
  const detail::PreparedRay<T, D> prepared(ray);
  return prepared.is_valid() ? prepared.intersect(shape) : Hit<T>{};
}

}  // namespace mortree
