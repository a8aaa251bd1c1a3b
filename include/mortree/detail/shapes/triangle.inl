#pragma once

#include <cmath>
#include <type_traits>

#include <mortree/detail/core/fault.hpp>

// A triangle against a point, a ray and a box.
//
// - `foot_on_triangle` projects the point on the triangle's plane. If that lands outside, it
//   projects the point on the one edge that can be nearest.
// - `cross_triangle` is the watertight test of Woop, Benthin and Wald 2013. Each corner is moved
//   into the ray's frame by itself, so triangles that share a corner see the same one, and exact
//   signs then decide on which side of each edge the ray passes.
// - `overlaps` looks for a separating axis.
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

/// The triangle's nearest point. The plane is spanned by Gram-Schmidt, since a sliver's normal
/// would be lost to cancellation. The distance is never more than that to corner `a`, and the
/// caller must still raise it to the distance to the triangle's bounds.
///
/// Pruning needs to know how far the distance can fall short. However wrong u and v are, they lie
/// in the triangle, so only the evaluation counts. With eps the unit roundoff, A = |a - point|, and
/// L the longer of ab and ac:
/// - Over the face, `to_line` rounds by 2 eps A. `across`, its product with v, and u itself add
///   6 eps L.
/// - Edge bc is rounded apart from a, ab and ac, by 2 eps A + 8 eps L. The other edges lose less.
/// - The last sum and the squares add 3 eps A to either.
/// - If the triangle faces an axis, the offset within its plane is dropped as well. That offset
///   has a component along ab of at most 8 eps A + 7 eps L, and one along `across` of 6 eps A.
///   `noise` keeps the sine between those two above 0.48, so it is under 30 eps A + 15 eps L.
/// So the distance is short by at most 35 eps A + 23 eps L.
template <class T, int D>
MORTREE_HOST_DEVICE Foot<T> foot_on_triangle(const Vec<T, D>& point,
                                             const Triangle<T, D>& triangle) {
  const Vec<T, D> a = triangle.a - point;
  const Vec<T, D> ab = triangle.b - triangle.a;
  const Vec<T, D> ac = triangle.c - triangle.a;
  const T ab_squared = length_squared(ab);
  const T ac_squared = length_squared(ac);

  // `across` is the part of ac at right angles to ab, and `to_line` leads to the line through ab.
  const T per_ab_squared = 1 / ab_squared;
  const T lean = product(rounded_dot(ac, ab), per_ab_squared);
  const T along = -product(rounded_dot(a, ab), per_ab_squared);
  const Vec<T, D> across = moved(ac, ab, -lean);
  const Vec<T, D> to_line = moved(a, ab, along);
  const T width_squared = length_squared(across);
  const T v = -product(rounded_dot(to_line, across), 1 / width_squared);
  const T u = along - product(v, lean);

  // Rounding leaves up to 7 eps |ac| of `across` along ab (9 if ab has three components), so a
  // width of 8 eps |ac| or less gives no direction.
  constexpr T noise = 64 * unit_roundoff<T>() * unit_roundoff<T>();
  bool on_ab, on_ac;
  if (width_squared > product(noise, ac_squared) && std::fabs(u) < infinity<T>()) {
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
    const bool before_c = -rounded_dot(a, ac) < ac_squared;
    on_ac = (u < 0) & (!past_bc | before_c);
  } else {
    // A triangle that is thinner than its rounding is its longest edge.
    const T bc_squared = length_squared(triangle.c - triangle.b);
    on_ab = ab_squared >= greater(ac_squared, bc_squared);
    on_ac = ac_squared >= bc_squared;
  }

  const bool from_a = on_ab || on_ac;
  const Vec<T, D> start = from_a ? triangle.a : triangle.b;
  const Vec<T, D> end = on_ab ? triangle.b : triangle.c;
  const Vec<T, D> edge = end - start;
  const T reach = -rounded_dot(start - point, edge);
  const T edge_squared = length_squared(edge);
  T share = reach > 0 ? 1 : 0;
  if (reach > 0 && reach < edge_squared) share = reach / edge_squared;
  // A corner is taken as it is, so that the triangles around it tie.
  const Vec<T, D> gap = share == 1 ? end - point : moved(start - point, edge, share);
  return {lesser(length_squared(a), length_squared(gap)), on_ab ? share : (from_a ? 0 : 1 - share),
          on_ab ? 0 : share};
}

/// The triangle's normal, with 1 as its largest component so that products with it stay finite.
/// It is zero only for a degenerate triangle.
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

/// The vector from `point` to the nearest point of the triangle.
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

/// Where a ray, which is the last axis of its own frame, crosses a triangle.
template <class T>
struct Crossing {
  T depth, u, v;
  bool is_on_edge;
};

/// The depth at which the last axis crosses an edge that it touches. It depends on the two ends
/// alone, and not on their order, so all the triangles around an edge or a vertex agree on it.
template <class T>
MORTREE_HOST_DEVICE T depth_on_edge(const Vec<T, 3>& p, const Vec<T, 3>& q) {
  const T to_p = std::fabs(p.x) + std::fabs(p.y);
  const T to_q = std::fabs(q.x) + std::fabs(q.y);
  const T nearer = to_p < to_q ? p.z : (to_q < to_p ? q.z : lesser(p.z, q.z));
  const T farther = nearer == p.z ? q.z : p.z;
  return nearer + product(lesser(to_p, to_q) / (to_p + to_q), farther - nearer);
}

/// Whether a ray crosses a triangle whose corners are in its frame. The weights have exact signs,
/// which makes a mesh watertight. They are within 2 eps even for a sliver (Muller 2015, "On the
/// Error of Computing ab + cd Using Cornea, Harrison and Tang's Method").
///
/// Rounding, in the terms of ray.inl. Let Q be the point of the true triangle that has the exact
/// weights of the rounded corners. Under those weights, the corners' depths have a mean magnitude
/// of at most Z + E / 2.
/// - A corner's x is its offset less the shear times its depth. The first term has rounded once,
///   the second three times, and their difference once. So Q is off the ray by at most
///   4 eps Z + 3 eps E in x, and likewise in y.
/// - Dividing the first term's rounding out leaves four on the depth and two on the weight, which
///   shift a mean by at most eps E. So the ray is within the triangle's range of x, and of y, at
///   depths within 4 eps Z + 3 eps E of Q's. If no corner is deeper than R, that is also 6 eps R.
/// - The hit's depth is within 4 eps Z + 8 eps E of Q's. The corners' depths, the two sums and the
///   division that gives t each add eps Z. The two products add 5 eps E, and the weights, the
///   corners and the first sum 3 eps E more.
/// So the hit is within 8 eps Z + 11 eps E of Q on each axis, and meets the hit bound unclamped.
template <class T>
MORTREE_HOST_DEVICE bool cross_triangle(const Vec<T, 3>& a, const Vec<T, 3>& b, const Vec<T, 3>& c,
                                        Crossing<T>& crossing) {
  const auto differ_in_sign = [](const Vec<T, 3>& w) {
    return lesser(-lesser(w.x, lesser(w.y, w.z)), greater(w.x, greater(w.y, w.z))) > 0;
  };
  const Vec<T, 3> left{product(c.x, b.y), product(a.x, c.y), product(b.x, a.y)};
  const Vec<T, 3> right{product(c.y, b.x), product(a.y, c.x), product(b.y, a.x)};
  // Rounding keeps the products in order, so a difference that is not zero has the right sign.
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
    // The edge is the one opposite a corner that has no weight.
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

/// In the plane, a triangle's surface is its outline.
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
