#pragma once

#include <cmath>

#include <mortree/shapes.hpp>

// The winding number from one ray. A *plumb line* leads from the query straight up, along one axis.
//
// The field x / |x|^3, whose flux is the solid angle, is the curl of
//
//     A = (y, -x, 0) / (R (R - z)),    R = |x|
//
// everywhere but on that line. So by Stokes's theorem, a surface's winding number is the sum of its
// signed crossings of the line, plus the integral of A along its *rim* over 4 pi. A closed mesh has
// no rim, and its number is exact.
//
// Each corner is measured from the query by itself, so the triangles around it see the same one,
// and exact signs then decide on which side of an edge the line passes. Where it meets one, it is
// moved by (-e, -e^2) for a vanishing e (Edelsbrunner and Muecke 1990, "Simulation of Simplicity").
// The integral along an edge jumps by 4 pi just where that sign turns, so the two terms always
// agree.
namespace mortree::detail {

/// `v` with its axes cycled until `up` is last.
template <class T>
MORTREE_HOST_DEVICE Vec<T, 3> with_up_last(const Vec<T, 3>& v, int up) {
  return up == 2 ? v : (up == 0 ? Vec<T, 3>{v.y, v.z, v.x} : Vec<T, 3>{v.z, v.x, v.y});
}

/// The axis of a box's shortest side, along which a line tends to cross the fewest triangles.
template <class T>
MORTREE_HOST_DEVICE int up_in(const Box<T, 3>& box) {
  const Vec<T, 3> side = box.max - box.min;
  return side.z <= lesser(side.x, side.y) ? 2 : (side.y <= side.x ? 1 : 0);
}

/// a.x b.y - a.y b.x, with the exact sign and to within 2 eps.
template <class T>
MORTREE_HOST_DEVICE double area_below(const Vec<T, 3>& a, const Vec<T, 3>& b) {
  const double left = product<double>(a.x, b.y), right = product<double>(a.y, b.x);
  if constexpr (sizeof(T) == 4) {
    return left - right;
  } else {
    return left - right + (std::fma(a.x, b.y, -left) - std::fma(a.y, b.x, -right));
  }
}

/// 1 if the edge from a to b passes the line counter-clockwise, seen from above, and -1 if
/// clockwise. It is zero only if one end is right above the other.
template <class T>
MORTREE_HOST_DEVICE int passing(const Vec<T, 3>& a, const Vec<T, 3>& b, double area) {
  if (area != 0) return area > 0 ? 1 : -1;
  if (a.y != b.y) return b.y > a.y ? 1 : -1;
  return a.x == b.x ? 0 : (a.x > b.x ? 1 : -1);
}

/// 1 if the line crosses the triangle from behind, -1 if from the front, and otherwise 0. The
/// corners are measured from the query, with up last.
template <class T>
MORTREE_HOST_DEVICE int crossing(const Vec<T, 3>& a, const Vec<T, 3>& b, const Vec<T, 3>& c) {
  // Rounding keeps products in order, so a difference that is not zero has the right sign.
  const Vec<T, 3> rough{product(b.x, c.y) - product(b.y, c.x),
                        product(c.x, a.y) - product(c.y, a.x),
                        product(a.x, b.y) - product(a.y, b.x)};
  const T least = lesser(rough.x, lesser(rough.y, rough.z));
  if (lesser(-least, greater(rough.x, greater(rough.y, rough.z))) > 0) return 0;

  const Vec3d weights{area_below(b, c), area_below(c, a), area_below(a, b)};
  const int sign = passing(b, c, weights.x);
  if (passing(c, a, weights.y) != sign || passing(a, b, weights.z) != sign) return 0;
  const double sum = weights.x + weights.y + weights.z;
  return dot(weights / sum, {a.z, b.z, c.z}) > 0 ? sign : 0;
}

/// R - z, which cancels near the line unless it is taken this way.
MORTREE_HOST_DEVICE inline double drop_of(const Vec3d& v, double length) {
  return v.z > 0 ? (v.x * v.x + v.y * v.y) / (length + v.z) : length - v.z;
}

/// The integral of A along an edge: the solid angle of the triangle that it makes with a point far
/// below, in the form of `solid_angle`.
template <class T>
MORTREE_HOST_DEVICE double rim_angle(const Vec<T, 3>& a, const Vec<T, 3>& b) {
  // The direction halfway between an end's and straight down. For an end on the line, that is the
  // direction of x once the line has been moved.
  const auto halfway_down = [](const Vec<T, 3>& end) {
    if (end.x == 0 && end.y == 0 && end.z >= 0) return Vec3d{1, 0, 0};
    const Vec3d v{end.x, end.y, end.z};
    return Vec3d{v.x, v.y, -drop_of(v, length(v))};
  };
  const Vec3d u = halfway_down(a), v = halfway_down(b);
  return -2 * passing(a, b, area_below(a, b)) * std::atan2(std::fabs(area_below(u, v)), dot(u, v));
}

/// A rectangle around a surface as it is seen from above, turned to run along its longest
/// triangles. Each point p of the surface has |along . (p - center)| <= `half.x`, and likewise
/// across.
template <class T>
struct Footprint {
  Vec<T, 2> center, along, half;

  /// An offset's components along the rectangle and across it.
  MORTREE_HOST_DEVICE Vec<T, 2> turned(const Vec<T, 2>& v) const {
    return {along.x * v.x + along.y * v.y, along.x * v.y - along.y * v.x};
  }

  /// False only if the line misses the surface. The halves have room for this test's rounding.
  MORTREE_HOST_DEVICE bool holds(const Vec<T, 2>& query) const {
    const Vec<T, 2> offset = turned(query - center);
    return greater(std::fabs(offset.x) - half.x, std::fabs(offset.y) - half.y) <= 0;
  }
};

/// The first two terms of the integral of A along some edges of the rim, about the centre of a ball
/// that holds them. Lengths are in units of its radius.
template <class T>
struct RimExpansion {
  Vec<T, 3> center;
  T radius;        ///< Zero if there are no edges.
  Vec<T, 2> run;   ///< The integrals of dx and dy.
  Vec<T, 3> x, y;  ///< The integrals of the offset from the centre times dx, and times dy.

  /// Whether the ball is more than `radii` of its radius from the line.
  MORTREE_HOST_DEVICE bool is_far(const Vec<T, 3>& query, T radii) const {
    const Vec<T, 3> offset = center - query;
    const Vec<T, 3> gap{offset.x, offset.y, lesser(offset.z, T(0))};
    return dot(gap, gap) > (radii * radius) * (radii * radius);
  }

  /// With d the direction to the centre and g = 1 / (1 - d.z), A is (d.y, -d.x, 0) g / R. The
  /// gradient of 1 / (R (R - z)) is -g^2 ((2 - d.z) d - up) / R^3.
  MORTREE_HOST_DEVICE double angle(const Vec<T, 3>& query) const {
    const Vec3d offset = Vec3d{center.x, center.y, center.z} - Vec3d{query.x, query.y, query.z};
    const double per_length = 1 / length(offset);
    const Vec3d d = offset * per_length;
    const double size = radius * per_length;
    const double drop = drop_of(d, 1);
    const Vec3d gradient{(2 - d.z) * d.x, (2 - d.z) * d.y, -drop * drop};
    const Vec3d moment = Vec3d{x.x, x.y, x.z} * d.y - Vec3d{y.x, y.y, y.z} * d.x;
    const double second = double{x.y} - y.x - dot(gradient, moment) / drop;
    return size / drop * (d.y * run.x - d.x * run.y + size * second);
  }
};

}  // namespace mortree::detail
