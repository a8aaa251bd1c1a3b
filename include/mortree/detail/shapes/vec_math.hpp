#pragma once

#include <mortree/detail/core/math.hpp>

// Vector arithmetic that rounds each product by itself, whatever the caller's compiler would fuse.
namespace mortree {

template <class T, int D>
struct Vec;

namespace detail {

template <class T, int D>
MORTREE_HOST_DEVICE T length_squared(const Vec<T, D>& v) {
  T sum = product(v.x, v.x);
  for (int axis = 1; axis < D; ++axis) sum += product(v[axis], v[axis]);
  return sum;
}

template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> magnitudes(Vec<T, D> v) {
  for (int axis = 0; axis < D; ++axis) v[axis] = std::fabs(v[axis]);
  return v;
}

template <class T, int D>
MORTREE_HOST_DEVICE T rounded_dot(const Vec<T, D>& a, const Vec<T, D>& b) {
  T sum = product(a.x, b.x);
  for (int axis = 1; axis < D; ++axis) sum += product(a[axis], b[axis]);
  return sum;
}

template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> moved(Vec<T, D> from, const Vec<T, D>& direction, T amount) {
  for (int axis = 0; axis < D; ++axis) from[axis] += product(direction[axis], amount);
  return from;
}

template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, 3> in_3d(const Vec<T, D>& point) {
  return {point.x, point.y, D == 3 ? point[2] : T(0)};
}

template <int D>
MORTREE_HOST_DEVICE constexpr Vec<bool, D> all_axes() {
  Vec<bool, D> flags{};
  for (int axis = 0; axis < D; ++axis) flags[axis] = true;
  return flags;
}

}  // namespace detail
}  // namespace mortree
