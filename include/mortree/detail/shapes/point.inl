#pragma once

#include <cmath>

#include <mortree/detail/core/fault.hpp>

namespace mortree {

template <class T, int D>
MORTREE_HOST_DEVICE Box<T, D> bounds(const Vec<T, D>& point) {
  return {point, point};
}

template <class T, int D>
MORTREE_HOST_DEVICE T distance_squared(const Vec<T, D>& point, const Vec<T, D>& other) {
  return detail::length_squared(other - point);
}

template <class T, int D>
MORTREE_HOST_DEVICE bool overlaps(const Box<T, D>& box, const Vec<T, D>& point) {
  return overlaps(box, bounds(point));
}

namespace detail {

template <class T, int D>
struct ShapeTraits<Vec<T, D>> {
  static constexpr PrimitiveKind kind = PrimitiveKind::point;
  static constexpr const char* noun = "point";
};

/// Whether all coordinates are within `coordinate_limit`. NaN is not.
template <class T, int D>
MORTREE_HOST_DEVICE bool within_limit(const Vec<T, D>& point) {
  bool within = true;
  for (int axis = 0; axis < D; ++axis) within &= std::fabs(point[axis]) <= coordinate_limit<T>();
  return within;
}

template <class T, int D, class... More>
MORTREE_HOST_DEVICE Fault check_points(const Vec<T, D>& point, const More&... more) {
  if ((within_limit(point) && ... && within_limit(more))) return Fault::none;
  const auto is_finite = [](const Vec<T, D>& v) { return v * T(0) == Vec<T, D>{}; };
  return (is_finite(point) && ... && is_finite(more)) ? Fault::too_large : Fault::not_finite;
}

template <class T, int D>
MORTREE_HOST_DEVICE Fault check_primitive(const Vec<T, D>& point) {
  return check_points(point);
}

}  // namespace detail

}  // namespace mortree
