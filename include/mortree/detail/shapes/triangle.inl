#pragma once

#include <cmath>
#include <type_traits>

#include <mortree/detail/core/fault.hpp>

namespace mortree {

namespace detail {

template <class T, int D>
struct ShapeTraits<Triangle<T, D>> {
  static constexpr PrimitiveKind kind = PrimitiveKind::triangle;
  static constexpr const char* noun = "triangle";
};

template <class T, int D>
MORTREE_HOST_DEVICE Fault check_primitive(const Triangle<T, D>& triangle) {
  return check_points(triangle.a, triangle.b, triangle.c);
}

/// The point (1 - u - v) a + u b + v c of a triangle, and its squared distance from a query.
template <class T>
struct Foot {
  T squared_distance, u, v;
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
      const T squared_distance =
          lesser(length_squared(a), length_squared(moved(to_line, across, v)));
      return {faces_axis ? 0 : squared_distance, u, v};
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

template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> way_to(const Vec<T, D>& point, const Triangle<T, D>& triangle) {
  const Foot<T> foot = foot_on_triangle(point, triangle);
  // The distance to the bounds is then the exact one.
  if (foot.squared_distance == 0) return way_to(point, bounds(triangle));
  return moved(moved(triangle.a - point, triangle.b - triangle.a, foot.u), triangle.c - triangle.a,
               foot.v);
}

/// a b - `rounded`, exactly, where `rounded` is their product.
template <class T>
MORTREE_HOST_DEVICE T product_error(T a, T b, T rounded) {
#if !defined(__CUDA_ARCH__) && !defined(__FP_FAST_FMAF)
  // The same bits, without a call into the maths library.
  if constexpr (std::is_same_v<T, float>) return static_cast<T>(double{a} * b - rounded);
#endif
  return std::fma(a, b, -rounded);
}

/// Where the last axis crosses a triangle.
template <class T>
struct Crossing {
  T depth, u, v;
  bool is_on_edge;
};

/// Where the last axis crosses an edge that it touches. It depends on the two ends alone, and not
/// on their order, so all the triangles around an edge or a vertex agree on it.
template <class T>
MORTREE_HOST_DEVICE T depth_on_edge(const Vec<T, 3>& p, const Vec<T, 3>& q) {
  const T to_p = std::fabs(p.x) + std::fabs(p.y);
  const T to_q = std::fabs(q.x) + std::fabs(q.y);
  const T nearer = to_p < to_q ? p.z : (to_q < to_p ? q.z : lesser(p.z, q.z));
  const T farther = nearer == p.z ? q.z : p.z;
  return nearer + product(lesser(to_p, to_q) / (to_p + to_q), farther - nearer);
}

/// The corners are in a ray's frame. The weights have exact signs, which makes a mesh watertight,
/// and are accurate even for a sliver, which keeps a hit within the box of its part of the sliver.
template <class T>
MORTREE_HOST_DEVICE bool cross_triangle(const Vec<T, 3>& a, const Vec<T, 3>& b, const Vec<T, 3>& c,
                                        Crossing<T>& crossing) {
  const auto differ_in_sign = [](const Vec<T, 3>& w) {
    return lesser(-lesser(w.x, lesser(w.y, w.z)), greater(w.x, greater(w.y, w.z))) > 0;
  };
  const Vec<T, 3> left{product(c.x, b.y), product(a.x, c.y), product(b.x, a.y)};
  const Vec<T, 3> right{product(c.y, b.x), product(a.y, c.x), product(b.y, a.x)};
  if (differ_in_sign(left - right)) return false;

  const Vec<T, 3> errors{product_error(c.x, b.y, left.x) - product_error(c.y, b.x, right.x),
                         product_error(a.x, c.y, left.y) - product_error(a.y, c.x, right.y),
                         product_error(b.x, a.y, left.z) - product_error(b.y, a.x, right.z)};
  const Vec<T, 3> weights = left - right + errors;
  const T sum = weights.x + weights.y + weights.z;
  crossing.is_on_edge = weights.x == 0 || weights.y == 0 || weights.z == 0;
  if (differ_in_sign(weights) || sum == 0) return false;
  crossing.u = std::fabs(weights.y / sum);
  crossing.v = std::fabs(weights.z / sum);
  crossing.depth = a.z + product(crossing.u, b.z - a.z) + product(crossing.v, c.z - a.z);
  if (crossing.is_on_edge) {
    const bool faces_a = weights.x == 0;
    const bool faces_c = !faces_a && weights.y != 0;
    crossing.depth =
        depth_on_edge(Vec<T, 3>{faces_a ? b.x : a.x, faces_a ? b.y : a.y, faces_a ? b.z : a.z},
                      Vec<T, 3>{faces_c ? b.x : c.x, faces_c ? b.y : c.y, faces_c ? b.z : c.z});
  }
  return true;
}

template <class T>
MORTREE_HOST_DEVICE void cross_line(const PreparedRay<T, 3>& line, const Triangle<T, 3>& triangle,
                                    Interval<T>& crossings, Hit<T>& hit) {
  Crossing<T> crossing{};
  if (!cross_triangle(line.in_frame(triangle.a), line.in_frame(triangle.b),
                      line.in_frame(triangle.c), crossing) ||
      scaled_normal(triangle) == Vec<T, 3>{}) {
    return;
  }
  hit.u = crossing.u;
  hit.v = crossing.v;
  const T t = crossing.depth / line.along(line.ray().direction);
  crossings = {t, t};
}

// In the plane, a triangle's surface is its outline.
template <class T>
MORTREE_HOST_DEVICE void cross_line(const PreparedRay<T, 2>& line, const Triangle<T, 2>& triangle,
                                    Interval<T>& crossings, Hit<T>& hit) {
  if (scaled_normal(triangle).z == 0) return;
  const Vec<T, 2> corners[3] = {line.in_frame(triangle.a), line.in_frame(triangle.b),
                                line.in_frame(triangle.c)};
  T first = infinity<T>();
  for (int from = 0; from < 3; ++from) {
    const int to = from == 2 ? 0 : from + 1;
    const Vec<T, 2> p = corners[from];
    const Vec<T, 2> q = corners[to];
    if (p.x == q.x || lesser(p.x, q.x) > 0 || greater(p.x, q.x) < 0) continue;
    const T share = p.x / (p.x - q.x);
    const T t = (p.y + product(share, q.y - p.y)) / line.along(line.ray().direction);
    if (t < line.ray().tmin || t >= first) continue;
    first = t;
    hit.u = from == 1 ? 1 - share : (to == 1 ? share : 0);
    hit.v = from == 2 ? 1 - share : (to == 2 ? share : 0);
  }
  crossings = {first, first};
}

}  // namespace detail

template <class T, int D>
MORTREE_HOST_DEVICE Box<T, D> bounds(const Triangle<T, D>& triangle) {
  return merged(merged(bounds(triangle.a), bounds(triangle.b)), bounds(triangle.c));
}

template <class T, int D>
MORTREE_HOST_DEVICE T distance_squared(const Vec<T, D>& point, const Triangle<T, D>& triangle) {
  return detail::greater(distance_squared(point, bounds(triangle)),
                         detail::foot_on_triangle(point, triangle).squared_distance);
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
