#pragma once

#include <mortree/shapes.hpp>

// Distances and overlaps between shapes. Boxes, spheres and triangles are solid.
//
// As computed, no shape is nearer than its bounds, and no box is nearer than a box around it.
// That is why a traversal finds exactly what a loop over every primitive would.
namespace mortree {
namespace detail {

template <class T, int D>
MORTREE_HOST_DEVICE T length_squared(const Vec<T, D>& v) {
  T sum = product(v.x, v.x);
  for (int axis = 1; axis < D; ++axis) sum += product(v[axis], v[axis]);
  return sum;
}

/// From the origin to the segment from `a` to `b`.
template <class T, int D>
MORTREE_HOST_DEVICE T segment_distance_squared(const Vec<T, D>& a, const Vec<T, D>& b) {
  const Vec<T, D> edge = b - a;
  const T along = -dot(a, edge);
  const T length = length_squared(edge);
  if (along <= 0) return length_squared(a);
  if (along >= length) return length_squared(b);
  return length_squared(a + edge * (along / length));
}

/// Zero only for a degenerate triangle. Its largest component is 1, so that products with it
/// stay finite.
template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, 3> scaled_normal(const Triangle<T, D>& triangle) {
  const Vec<T, 3> u = in_3d(triangle.b - triangle.a);
  const Vec<T, 3> v = in_3d(triangle.c - triangle.a);
  const Vec<T, 3> normal{difference_of_products(u.y, v.z, u.z, v.y),
                         difference_of_products(u.z, v.x, u.x, v.z),
                         difference_of_products(u.x, v.y, u.y, v.x)};
  const T largest = greater(greater(std::fabs(normal.x), std::fabs(normal.y)), std::fabs(normal.z));
  if (largest == 0) return normal;
  return {normal.x / largest, normal.y / largest, normal.z / largest};
}

}  // namespace detail

template <class T, int D>
MORTREE_HOST_DEVICE T distance_squared(const Vec<T, D>& point, const Vec<T, D>& other) {
  return detail::length_squared(other - point);
}

template <class T, int D>
MORTREE_HOST_DEVICE T distance_squared(const Vec<T, D>& point, const Box<T, D>& box) {
  Vec<T, D> nearest{};
  for (int axis = 0; axis < D; ++axis) {
    nearest[axis] = detail::clamped(point[axis], box.min[axis], box.max[axis]);
  }
  return distance_squared(point, nearest);
}

template <class T, int D>
MORTREE_HOST_DEVICE T distance_squared(const Vec<T, D>& point, const Sphere<T, D>& sphere) {
  const T to_center = detail::root(distance_squared(point, sphere.center));
  const T gap = detail::greater(T(0), to_center - sphere.radius);
  return detail::greater(distance_squared(point, bounds(sphere)), gap * gap);
}

template <class T, int D>
MORTREE_HOST_DEVICE T distance_squared(const Vec<T, D>& point, const Triangle<T, D>& triangle) {
  const Vec<T, 3> a = detail::in_3d(triangle.a - point);
  const Vec<T, 3> b = detail::in_3d(triangle.b - point);
  const Vec<T, 3> c = detail::in_3d(triangle.c - point);
  const Vec<T, 3> normal = detail::scaled_normal(triangle);
  const auto inside_edge = [&](const Vec<T, 3>& from, const Vec<T, D>& edge) {
    return dot(cross(from, detail::in_3d(edge)), normal) > 0;
  };

  T nearest;
  if (inside_edge(a, triangle.b - triangle.a) && inside_edge(b, triangle.c - triangle.b) &&
      inside_edge(c, triangle.a - triangle.c)) {
    const T height = dot(a, normal);
    nearest = height * height / detail::length_squared(normal);
  } else {
    nearest = detail::lesser(detail::segment_distance_squared(a, b),
                             detail::lesser(detail::segment_distance_squared(b, c),
                                            detail::segment_distance_squared(c, a)));
  }
  return detail::greater(distance_squared(point, bounds(triangle)), nearest);
}

/// Touching counts.
template <class T, int D>
MORTREE_HOST_DEVICE bool overlaps(const Box<T, D>& box, const Box<T, D>& other) {
  bool overlap = true;
  for (int axis = 0; axis < D; ++axis) {
    overlap &= box.min[axis] <= other.max[axis] && other.min[axis] <= box.max[axis];
  }
  return overlap;
}

template <class T, int D>
MORTREE_HOST_DEVICE bool overlaps(const Box<T, D>& box, const Vec<T, D>& point) {
  return overlaps(box, bounds(point));
}

template <class T, int D>
MORTREE_HOST_DEVICE bool overlaps(const Box<T, D>& box, const Sphere<T, D>& sphere) {
  return overlaps(box, bounds(sphere)) &&
         detail::root(distance_squared(sphere.center, box)) <= sphere.radius;
}

/// By separating axes: the box's own, the triangle's normal, and each edge crossed with each axis.
template <class T, int D>
MORTREE_HOST_DEVICE bool overlaps(const Box<T, D>& box, const Triangle<T, D>& triangle) {
  if (!overlaps(box, bounds(triangle))) return false;

  // Tests the triangle's projection, from `corner` to `corner + reach`, against the box's.
  // Measuring from a corner keeps small triangles accurate next to a large box.
  const auto separates = [&](const Vec<T, 3>& direction, const Vec<T, D>& corner, T reach) {
    T low = 0;
    T high = 0;
    for (int axis = 0; axis < D; ++axis) {
      const T from = direction[axis] * (box.min[axis] - corner[axis]);
      const T to = direction[axis] * (box.max[axis] - corner[axis]);
      low += detail::lesser(from, to);
      high += detail::greater(from, to);
    }
    return low > detail::greater(T(0), reach) || high < detail::lesser(T(0), reach);
  };
  const auto edge_separates = [&](const Vec<T, D>& from, const Vec<T, D>& to,
                                  const Vec<T, D>& opposite) {
    bool apart = false;
    for (int axis = D == 3 ? 0 : 2; axis < 3; ++axis) {
      Vec<T, 3> unit{};
      unit[axis] = 1;
      const Vec<T, 3> direction = cross(unit, detail::in_3d(to - from));
      apart |= separates(direction, from, dot(direction, detail::in_3d(opposite - from)));
    }
    return apart;
  };
  return !(D == 3 && separates(detail::scaled_normal(triangle), triangle.a, 0)) &&
         !edge_separates(triangle.a, triangle.b, triangle.c) &&
         !edge_separates(triangle.b, triangle.c, triangle.a) &&
         !edge_separates(triangle.c, triangle.a, triangle.b);
}

}  // namespace mortree
