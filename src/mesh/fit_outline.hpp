#pragma once

#include <mortree/detail/mesh/plumb_line.hpp>

#include "shapes/oriented_box.hpp"

// Fits the footprint and the rim of a triangle, and those of a parent around its children's.
namespace mortree::detail {

/// The rectangle in the direction `along` that holds some ranges. `ranges_in(rectangle)` gives
/// them on its axes, measured from `origin`.
///
/// With S the sum of the ranges' greatest magnitudes, an offset and its turn round by 3 eps S, a
/// child's radius by 5, and its axes, whose squared lengths are within 8 eps of one, add 8. Moving
/// the centre takes 8. A query's offset and turn take 3, and the corners that are measured from it
/// move by 3. That makes 30.
template <class T, class RangesIn>
MORTREE_HOST_DEVICE Footprint<T> fit_footprint(const Vec<T, 2>& origin, const Vec<T, 2>& along,
                                               const RangesIn& ranges_in) {
  const Vec<T, 3> unit = direction_or(in_3d(along), {1, 0, 0});
  Footprint<T> result{origin, {unit.x, unit.y}, {}};
  const Box<T, 2> ranges = ranges_in(result);
  const Vec<T, 2> middle = (ranges.min + ranges.max) * T(0.5);
  const Vec<T, 2> step = result.along * middle.x + Vec<T, 2>{-unit.y, unit.x} * middle.y;
  const T limit = coordinate_limit<T>();
  T size = 0;
  for (int axis = 0; axis < 2; ++axis) {
    result.center[axis] = clamped(origin[axis] + step[axis], -limit, limit);
    size += greater(-ranges.min[axis], ranges.max[axis]);
  }
  const Vec<T, 2> fell = result.turned(result.center - origin);
  for (int axis = 0; axis < 2; ++axis) {
    const T half = greater(ranges.max[axis] - fell[axis], fell[axis] - ranges.min[axis]);
    result.half[axis] =
        lesser(4 * limit, half + 32 * unit_roundoff<T>() * size + underflow_margin<T>());
  }
  return result;
}

template <class T>
MORTREE_HOST_DEVICE Footprint<T> footprint_of(const Triangle<T, 3>& triangle) {
  const Vec<T, 2> a{triangle.a.x, triangle.a.y};
  const Vec<T, 2> ab = Vec<T, 2>{triangle.b.x, triangle.b.y} - a;
  const Vec<T, 2> ac = Vec<T, 2>{triangle.c.x, triangle.c.y} - a;
  const Vec<T, 2> bc = ac - ab, longer = dot(ab, ab) >= dot(ac, ac) ? ab : ac;
  return fit_footprint(a, dot(longer, longer) >= dot(bc, bc) ? longer : bc,
                       [&](const Footprint<T>& axes) {
                         return bounds(Triangle<T, 2>{{}, axes.turned(ab), axes.turned(ac)});
                       });
}

template <class T>
MORTREE_HOST_DEVICE Footprint<T> footprint_of(const Footprint<T>& a, const Footprint<T>& b) {
  const Vec<T, 2> along =
      a.along * a.half.x + b.along * (dot(a.along, b.along) < 0 ? -b.half.x : b.half.x);
  return fit_footprint(a.center, along, [&](const Footprint<T>& axes) {
    const auto ranges_of = [&](const Footprint<T>& part) {
      const Vec<T, 2> middle = axes.turned(part.center - a.center);
      const Vec<T, 2> turn = axes.turned(part.along);
      const T cosine = std::fabs(turn.x), sine = std::fabs(turn.y);
      const Vec<T, 2> radius{cosine * part.half.x + sine * part.half.y,
                             sine * part.half.x + cosine * part.half.y};
      return Box<T, 2>{middle - radius, middle + radius};
    };
    return merged(ranges_of(a), ranges_of(b));
  });
}

/// A length that does not underflow to zero.
template <class T>
MORTREE_HOST_DEVICE T safe_length_of(const Vec<T, 3>& v) {
  return dot(v, direction_or(v, {})) + underflow_margin<T>();
}

template <class T>
MORTREE_HOST_DEVICE RimExpansion<T> rim_of(const Vec<T, 3>& from, const Vec<T, 3>& to, T weight) {
  const Vec<T, 3> center = from + (to - from) * T(0.5);
  const T radius = greater(safe_length_of(from - center), safe_length_of(to - center));
  const Vec<T, 3> run = (to - from) * (weight / radius);
  const Vec<T, 3> middle = ((from - center) + (to - center)) * (T(0.5) / radius);
  return {center, radius, {run.x, run.y}, middle * run.x, middle * run.y};
}

template <class T>
MORTREE_HOST_DEVICE RimExpansion<T> rim_of(const RimExpansion<T>& a, const RimExpansion<T>& b) {
  const Vec<T, 3> way = b.center - a.center;
  const T share = clamped<T>((1 + (b.radius - a.radius) / safe_length_of(way)) / 2, 0, 1);
  RimExpansion<T> result{a.center + way * share, 0, {}, {}, {}};
  result.radius = greater(a.radius + safe_length_of(a.center - result.center),
                          b.radius + safe_length_of(b.center - result.center));
  const auto add = [&](const RimExpansion<T>& part) {
    const T size = part.radius / result.radius;
    const Vec<T, 3> shift = (part.center - result.center) / result.radius;
    result.run += part.run * size;
    result.x += (part.x * size + shift * part.run.x) * size;
    result.y += (part.y * size + shift * part.run.y) * size;
  };
  add(a);
  add(b);
  return result;
}

/// Edges of the rim, in up to two balls.
template <class T>
struct RimPair {
  RimExpansion<T> rims[2];

  /// Of three balls, joins the two that the smallest ball holds.
  MORTREE_HOST_DEVICE void add(const RimExpansion<T>& rim) {
    if (rim.radius == 0) return;
    if (rims[1].radius == 0) {
      (rims[0].radius == 0 ? rims[0] : rims[1]) = rim;
      return;
    }
    const auto span = [](const RimExpansion<T>& a, const RimExpansion<T>& b) {
      return greater(safe_length_of(a.center - b.center) + a.radius + b.radius,
                     2 * greater(a.radius, b.radius));
    };
    const T with_first = span(rims[0], rim), with_second = span(rims[1], rim);
    if (span(rims[0], rims[1]) < lesser(with_first, with_second)) {
      rims[0] = rim_of(rims[0], rims[1]);
      rims[1] = rim;
    } else {
      RimExpansion<T>& nearer = with_first <= with_second ? rims[0] : rims[1];
      nearer = rim_of(nearer, rim);
    }
  }
};

}  // namespace mortree::detail
