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

template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> way_to(const Vec<T, D>& point, const Sphere<T, D>& sphere) {
  const T to_center = root(distance_squared(point, sphere.center));
  if (!(to_center > sphere.radius)) return {};
  return (sphere.center - point) * ((to_center - sphere.radius) / to_center);
}

// Measuring from the line's closest approach avoids the cancellation of the quadratic formula
// for a small, far sphere.
template <class T, int D>
MORTREE_HOST_DEVICE void cross_line(const PreparedRay<T, D>& line, const Sphere<T, D>& sphere,
                                    Interval<T>& crossings, Hit<T>& /*hit*/) {
  const T speed = std::fabs(line.along(line.ray().direction));
  Vec<T, D> direction{};
  for (int axis = 0; axis < D; ++axis) direction[axis] = line.ray().direction[axis] / speed;
  const Vec<T, D> center = sphere.center - line.ray().origin;
  const T length = length_squared(direction);
  T ahead = 0;
  for (int axis = 0; axis < D; ++axis) ahead += product(center[axis], direction[axis]);
  const T middle = ahead / length;
  Vec<T, D> aside = center;
  for (int axis = 0; axis < D; ++axis) aside[axis] -= product(direction[axis], middle);
  const T depth = product(sphere.radius, sphere.radius) - length_squared(aside);
  if (depth < 0) return;
  const T half = root(depth / length);
  crossings = {(middle - half) / speed, (middle + half) / speed};
}

}  // namespace detail

}  // namespace mortree
