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

// These two, like `length_squared`, round each product, whatever the caller's compiler would fuse.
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

/// The point (1 - u - v) a + u b + v c of a triangle, and its squared distance from a query.
template <class T>
struct Foot {
  T square, u, v;
};

/// The distance is off by a few roundoffs of that to the farthest corner, for slivers too: the
/// plane is spanned by Gram-Schmidt, since a sliver's normal would be lost to cancellation. It is
/// never more than that to corner `a`, and has yet to be raised to that of the triangle's bounds.
template <class T, int D>
MORTREE_HOST_DEVICE Foot<T> foot_on_triangle(const Vec<T, D>& point,
                                             const Triangle<T, D>& triangle) {
  const Vec<T, D> a = triangle.a - point;
  const Vec<T, D> ab = triangle.b - triangle.a;
  const Vec<T, D> ac = triangle.c - triangle.a;
  const T ab_square = length_squared(ab);
  const T ac_square = length_squared(ac);

  const T per_square = 1 / ab_square;
  const T lean = product(rounded_dot(ac, ab), per_square);
  const T along = -product(rounded_dot(a, ab), per_square);
  const Vec<T, D> across = moved(ac, ab, -lean);
  const Vec<T, D> to_line = moved(a, ab, along);
  const T width = length_squared(across);
  const T v = -product(rounded_dot(to_line, across), 1 / width);
  const T u = along - product(v, lean);

  constexpr T noise = 64 * unit_roundoff<T>() * unit_roundoff<T>();
  bool on_ab, on_ac;
  if (width > product(noise, ac_square) && std::fabs(u) < infinity<T>()) {
    const bool past_bc = u + v > 1;
    if (u >= 0 && v >= 0 && !past_bc) {
      // Over a triangle that faces an axis, the distance to the bounds is the exact answer.
      bool faces_axis = D == 2;
      for (int axis = 0; axis < D; ++axis) faces_axis |= ab[axis] == 0 && ac[axis] == 0;
      const T square = lesser(length_squared(a), length_squared(moved(to_line, across, v)));
      return {faces_axis ? 0 : square, u, v};
    }
    // Past two edges, the one that leads from their corner towards the point is the nearer.
    on_ab = (v < 0) & ((u >= 0) | (along > 0)) & (!past_bc | (along < 1));
    const bool before_c = -rounded_dot(a, ac) < ac_square;
    on_ac = (u < 0) & (!past_bc | before_c);
  } else {
    // A triangle that is thinner than its rounding is its longest edge.
    const T bc_square = length_squared(triangle.c - triangle.b);
    on_ab = ab_square >= greater(ac_square, bc_square);
    on_ac = ac_square >= bc_square;
  }

  const bool from_a = on_ab || on_ac;
  const Vec<T, D> start = from_a ? triangle.a : triangle.b;
  const Vec<T, D> end = on_ab ? triangle.b : triangle.c;
  const Vec<T, D> edge = end - start;
  const T reach = -rounded_dot(start - point, edge);
  const T length = length_squared(edge);
  T share = reach > 0 ? 1 : 0;
  if (reach > 0 && reach < length) share = reach / length;
  // A corner is taken as it is, so that the triangles around it tie.
  const Vec<T, D> gap = share == 1 ? end - point : moved(start - point, edge, share);
  return {lesser(length_squared(a), length_squared(gap)), on_ab ? share : (from_a ? 0 : 1 - share),
          on_ab ? 0 : share};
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
  return detail::greater(distance_squared(point, bounds(triangle)),
                         detail::foot_on_triangle(point, triangle).square);
}

namespace detail {

/// From a point to the nearest point of a shape.
template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> way_to(Vec<T, D> point, const Box<T, D>& box) {
  for (int axis = 0; axis < D; ++axis) {
    point[axis] = clamped(point[axis], box.min[axis], box.max[axis]) - point[axis];
  }
  return point;
}

template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> way_to(const Vec<T, D>& point, const Sphere<T, D>& sphere) {
  const T to_center = root(distance_squared(point, sphere.center));
  if (!(to_center > sphere.radius)) return {};
  return (sphere.center - point) * ((to_center - sphere.radius) / to_center);
}

template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> way_to(const Vec<T, D>& point, const Triangle<T, D>& triangle) {
  const Foot<T> foot = foot_on_triangle(point, triangle);
  // The distance to the bounds is then the exact one.
  if (foot.square == 0) return way_to(point, bounds(triangle));
  return moved(moved(triangle.a - point, triangle.b - triangle.a, foot.u), triangle.c - triangle.a,
               foot.v);
}

}  // namespace detail

/// Touching counts, and a box may be endless.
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
MORTREE_HOST_DEVICE bool overlaps(Box<T, D> box, const Triangle<T, D>& triangle) {
  if (!overlaps(box, bounds(triangle))) return false;
  // No triangle reaches farther, and within this the products below stay finite.
  for (int axis = 0; axis < D; ++axis) {
    box.min[axis] = detail::greater(box.min[axis], -coordinate_limit<T>());
    box.max[axis] = detail::lesser(box.max[axis], coordinate_limit<T>());
  }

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
