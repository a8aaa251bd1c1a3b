#pragma once

#include <mortree/detail/core/math.hpp>
#include <mortree/vec.hpp>

namespace mortree {

/// Axis-aligned and closed.
template <class T, int D>
struct Box {
  using Scalar = T;
  static constexpr int dimensions = D;

  Vec<T, D> min, max;

  /// Contains nothing, and changes nothing when merged.
  MORTREE_HOST_DEVICE static constexpr Box empty() {
    Box box{};
    for (int axis = 0; axis < D; ++axis) {
      box.min[axis] = detail::infinity<T>();
      box.max[axis] = -detail::infinity<T>();
    }
    return box;
  }
};

template <class T, int D>
struct Sphere {
  using Scalar = T;
  static constexpr int dimensions = D;

  Vec<T, D> center;
  T radius;
};

template <class T, int D>
struct Triangle {
  using Scalar = T;
  static constexpr int dimensions = D;

  Vec<T, D> a, b, c;
};

/// The points origin + t direction for t in [tmin, tmax]. The direction need not have unit length.
template <class T, int D>
struct Ray {
  Vec<T, D> origin, direction;
  T tmin = 0;
  T tmax = detail::infinity<T>();
};

using Box3f = Box<float, 3>;
using Sphere3f = Sphere<float, 3>;
using Triangle3f = Triangle<float, 3>;
using Ray3f = Ray<float, 3>;
using Box3d = Box<double, 3>;
using Sphere3d = Sphere<double, 3>;
using Triangle3d = Triangle<double, 3>;
using Ray3d = Ray<double, 3>;

/// Past this magnitude, squared distances could overflow.
template <class T>
MORTREE_HOST_DEVICE constexpr T coordinate_limit() {
  if constexpr (sizeof(T) == 4) {
    return 1e18F;
  } else {
    return 1e150;
  }
}

template <class T, int D>
MORTREE_HOST_DEVICE Box<T, D> merged(Box<T, D> a, const Box<T, D>& b) {
  for (int axis = 0; axis < D; ++axis) {
    a.min[axis] = detail::lesser(a.min[axis], b.min[axis]);
    a.max[axis] = detail::greater(a.max[axis], b.max[axis]);
  }
  return a;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr bool operator==(const Box<T, D>& a, const Box<T, D>& b) {
  return a.min == b.min && a.max == b.max;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr bool operator!=(const Box<T, D>& a, const Box<T, D>& b) {
  return !(a == b);
}

template <class T, int D>
MORTREE_HOST_DEVICE Box<T, D> bounds(const Vec<T, D>& point) {
  return {point, point};
}

template <class T, int D>
MORTREE_HOST_DEVICE Box<T, D> bounds(const Box<T, D>& box) {
  return box;
}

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
MORTREE_HOST_DEVICE Box<T, D> bounds(const Triangle<T, D>& triangle) {
  return merged(merged(bounds(triangle.a), bounds(triangle.b)), bounds(triangle.c));
}

namespace detail {

template <class Shape>
using ScalarOf = typename Shape::Scalar;
template <class Shape>
using VecOf = Vec<ScalarOf<Shape>, Shape::dimensions>;
template <class Shape>
using BoxOf = Box<ScalarOf<Shape>, Shape::dimensions>;
template <class Shape>
using RayOf = Ray<ScalarOf<Shape>, Shape::dimensions>;

template <class Shape>
inline constexpr bool is_point = std::is_same_v<Shape, VecOf<Shape>>;

/// False for NaN too.
template <class T, int D>
MORTREE_HOST_DEVICE bool within_limit(const Vec<T, D>& point) {
  bool within = true;
  for (int axis = 0; axis < D; ++axis) within &= std::fabs(point[axis]) <= coordinate_limit<T>();
  return within;
}

template <class T, int D>
MORTREE_HOST_DEVICE bool is_ordered(const Box<T, D>& box) {
  bool ordered = true;
  for (int axis = 0; axis < D; ++axis) ordered &= box.min[axis] <= box.max[axis];
  return ordered;
}

template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, 3> in_3d(const Vec<T, D>& point) {
  return {point.x, point.y, D == 3 ? point[2] : T(0)};
}

}  // namespace detail
}  // namespace mortree
