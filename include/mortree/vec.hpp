#pragma once

#include <cmath>

#include <mortree/config.hpp>
#include <mortree/detail/shapes/vec_math.hpp>

namespace mortree {

/// A point or a direction: D packed scalars, D = 2 or 3.
template <class T, int D>
struct Vec;

template <class T>
struct Vec<T, 2> {
  using Scalar = T;
  static constexpr int dimensions = 2;

  T x, y;

  MORTREE_HOST_DEVICE constexpr T& operator[](int axis) { return axis == 0 ? x : y; }
  MORTREE_HOST_DEVICE constexpr T operator[](int axis) const { return axis == 0 ? x : y; }
};

template <class T>
struct Vec<T, 3> {
  using Scalar = T;
  static constexpr int dimensions = 3;

  T x, y, z;

  MORTREE_HOST_DEVICE constexpr T& operator[](int axis) {
    return axis == 0 ? x : (axis == 1 ? y : z);
  }
  MORTREE_HOST_DEVICE constexpr T operator[](int axis) const {
    return axis == 0 ? x : (axis == 1 ? y : z);
  }
};

using Vec2f = Vec<float, 2>;
using Vec3f = Vec<float, 3>;
using Vec2d = Vec<double, 2>;
using Vec3d = Vec<double, 3>;
using Vec3i = Vec<Index, 3>;

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D>& operator+=(Vec<T, D>& a, const Vec<T, D>& b) {
  for (int axis = 0; axis < D; ++axis) a[axis] += b[axis];
  return a;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D> operator+(Vec<T, D> a, const Vec<T, D>& b) {
  return a += b;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D>& operator-=(Vec<T, D>& a, const Vec<T, D>& b) {
  for (int axis = 0; axis < D; ++axis) a[axis] -= b[axis];
  return a;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D> operator-(Vec<T, D> a, const Vec<T, D>& b) {
  return a -= b;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D>& operator*=(Vec<T, D>& a,
                                                    typename Vec<T, D>::Scalar factor) {
  for (int axis = 0; axis < D; ++axis) a[axis] *= factor;
  return a;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D> operator*(Vec<T, D> a, typename Vec<T, D>::Scalar factor) {
  return a *= factor;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D>& operator/=(Vec<T, D>& a,
                                                    typename Vec<T, D>::Scalar divisor) {
  for (int axis = 0; axis < D; ++axis) a[axis] /= divisor;
  return a;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D> operator/(Vec<T, D> a, typename Vec<T, D>::Scalar divisor) {
  return a /= divisor;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D> operator*(typename Vec<T, D>::Scalar factor, Vec<T, D> a) {
  return a *= factor;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Vec<T, D> operator-(Vec<T, D> a) {
  for (int axis = 0; axis < D; ++axis) a[axis] = -a[axis];
  return a;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr bool operator==(const Vec<T, D>& a, const Vec<T, D>& b) {
  bool equal = true;
  for (int axis = 0; axis < D; ++axis) equal = equal && a[axis] == b[axis];
  return equal;
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr bool operator!=(const Vec<T, D>& a, const Vec<T, D>& b) {
  return !(a == b);
}

template <class T, int D>
MORTREE_HOST_DEVICE constexpr T dot(const Vec<T, D>& a, const Vec<T, D>& b) {
  T sum = a.x * b.x;
  for (int axis = 1; axis < D; ++axis) sum += a[axis] * b[axis];
  return sum;
}

template <class T>
MORTREE_HOST_DEVICE constexpr Vec<T, 3> cross(const Vec<T, 3>& a, const Vec<T, 3>& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

/// Rounded as the distances of queries are.
template <class T, int D>
MORTREE_HOST_DEVICE T length(const Vec<T, D>& v) {
  return detail::root(detail::length_squared(v));
}

/// Of length 1, however short or long it was. Zero stays zero.
template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> normalized(const Vec<T, D>& v) {
  T largest = std::fabs(v.x);
  for (int axis = 1; axis < D; ++axis) largest = detail::greater(largest, std::fabs(v[axis]));
  if (!(largest > 0)) return {};
  const Vec<T, D> scaled = v / largest;
  return scaled * (1 / length(scaled));
}

}  // namespace mortree
