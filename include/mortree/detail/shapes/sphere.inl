#pragma once

#include <cmath>

#include <mortree/detail/core/fault.hpp>

namespace mortree {

template <class T, int D>
MORTREE_HOST_DEVICE Box<T, D> bounds(const Sphere<T, D>& sphere) {
  Box<T, D> box = bounds(sphere.center);
  for (int axis = 0; axis < D; ++axis) {
    box.min[axis] -= sphere.radius;
    box.max[axis] += sphere.radius;
  }
  return box;
}

template <class T, int D>
MORTREE_HOST_DEVICE T distance_squared(const Vec<T, D>& point, const Sphere<T, D>& sphere) {
  const T to_center = detail::root(distance_squared(point, sphere.center));
  const T gap = detail::greater(T(0), to_center - sphere.radius);
  // Rounding must not make a sphere nearer than its box, or a traversal could cull it.
  return detail::greater(distance_squared(point, bounds(sphere)), gap * gap);
}

template <class T, int D>
MORTREE_HOST_DEVICE bool overlaps(const Box<T, D>& box, const Sphere<T, D>& sphere) {
  return overlaps(box, bounds(sphere)) &&
         detail::root(distance_squared(sphere.center, box)) <= sphere.radius;
}

namespace detail {

template <class T, int D>
struct ShapeTraits<Sphere<T, D>> {
  static constexpr PrimitiveKind kind = PrimitiveKind::sphere;
  static constexpr const char* noun = "sphere";
};

template <class T, int D>
MORTREE_HOST_DEVICE Fault check_primitive(const Sphere<T, D>& sphere) {
  return sphere.radius < 0 ? Fault::negative_radius : check_primitive(bounds(sphere));
}

/// The vector from `point` to the nearest point of the solid sphere.
template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> way_to(const Vec<T, D>& point, const Sphere<T, D>& sphere) {
  const T to_center = root(distance_squared(point, sphere.center));
  if (!(to_center > sphere.radius)) return {};
  return (sphere.center - point) * ((to_center - sphere.radius) / to_center);
}

/// Measures from the line's closest approach to the centre, since the quadratic formula cancels for
/// a small, far sphere. The direction is first scaled so that its square cannot overflow.
template <class T, int D>
MORTREE_HOST_DEVICE void cross_line(const PreparedRay<T, D>& line, const Sphere<T, D>& sphere,
                                    Interval<T>& crossings, Hit<T>& /*hit*/) {
  const T speed = std::fabs(line.along(line.ray().direction));
  Vec<T, D> direction{};
  for (int axis = 0; axis < D; ++axis) direction[axis] = line.ray().direction[axis] / speed;
  const Vec<T, D> center = sphere.center - line.ray().origin;
  const T squared_length = length_squared(direction);
  T ahead = 0;
  for (int axis = 0; axis < D; ++axis) ahead += product(center[axis], direction[axis]);
  const T middle = ahead / squared_length;
  Vec<T, D> aside = center;
  for (int axis = 0; axis < D; ++axis) aside[axis] -= product(direction[axis], middle);
  const T squared_half_chord = product(sphere.radius, sphere.radius) - length_squared(aside);
  if (squared_half_chord < 0) return;
  const T half = root(squared_half_chord / squared_length);
  crossings = {(middle - half) / speed, (middle + half) / speed};
}

}  // namespace detail

}  // namespace mortree
