#pragma once

#include <mortree/shapes.hpp>

#include "shapes/oriented_box.hpp"

// The triangles of a *fan* all have one corner, its *hub*. No box keeps them apart, since all of
// them touch there. So a fan is bounded by the directions in which they leave the hub.
namespace mortree::detail {

template <class T>
MORTREE_HOST_DEVICE bool has_corner(const Triangle<T, 3>& triangle, const Vec<T, 3>& point) {
  return triangle.a == point || triangle.b == point || triangle.c == point;
}

template <class T>
struct Fan {
  Vec<T, 3> hub;
  Box<T, 3> directions;  ///< Holds the unit vector from the hub to each other point.
  T shortest;            ///< No edge from the hub is shorter.

  /// The fan of one triangle, which has the hub as a corner. Its directions lie on the arc between
  /// the edges' u and v, which strays from its chord by 1 - cos(angle / 2) <= |u - v|^2 / 4. Each
  /// of u and v is within 8 eps, which moves the chord by that and its bulge by twice that.
  MORTREE_HOST_DEVICE static Fan of(const Vec<T, 3>& hub, const Triangle<T, 3>& triangle) {
    const Vec<T, 3> first = (triangle.a == hub ? triangle.b : triangle.a) - hub;
    const Vec<T, 3> second =
        (triangle.a == hub || triangle.b == hub ? triangle.c : triangle.b) - hub;
    const Vec<T, 3> u = direction_or(first, {}), v = direction_or(second, {});
    if (u == Vec<T, 3>{} || v == Vec<T, 3>{}) return {hub, {{-1, -1, -1}, {1, 1, 1}}, 0};
    const T margin = length_squared(u - v) / 4 + 32 * unit_roundoff<T>();
    return {hub, widened(merged(bounds(u), bounds(v)), margin),
            lesser(dot(first, u), dot(second, v))};
  }

  /// The least product of `v` with a direction.
  MORTREE_HOST_DEVICE T least_along(const Vec<T, 3>& v) const {
    T sum = 0;
    for (int axis = 0; axis < 3; ++axis) {
      sum += lesser(v[axis] * directions.min[axis], v[axis] * directions.max[axis]);
    }
    return sum;
  }

  /// The squared distance to the hub, if `distance_squared` is certain to give no less for any of
  /// the triangles, and otherwise zero. None of their edges is longer than `reach`.
  ///
  /// With S the hub's distance plus `reach`, each edge e from the hub must lead away from the
  /// point, by (hub - point) . e > 256 eps S^2. In `foot_on_triangle`:
  /// - Along such an edge, the share is then clamped to the hub, which is taken as it is.
  /// - The third edge is farther by 512 eps S^2 in the square, and rounding takes at most 120.
  /// - A foot over the face would leave a gap at right angles to the longer such edge, to within
  ///   100 eps S. But the edges are within 60 degrees, so any gap has 256 eps S along it.
  MORTREE_HOST_DEVICE T at_least(const Vec<T, 3>& point, T reach) const {
    const Vec<T, 3> away = hub - point;
    const T size = sum_of_magnitudes(away) + reach;
    const T needed = 272 * unit_roundoff<T>() * size * size + underflow_margin<T>();
    const bool is_narrow = length_squared(directions.max - directions.min) < 1;
    return is_narrow && least_along(away) * shortest > needed ? length_squared(away) : 0;
  }

  /// Whether a triangle certainly has no point in common with the fan, unless as `may_share_hub`
  /// allows.
  MORTREE_HOST_DEVICE bool is_missed_by(const Triangle<T, 3>& triangle, bool may_share_hub) const {
    if (has_corner(triangle, hub)) {
      // Two triangles that have another point in common leave the hub in its direction.
      return may_share_hub && !overlaps(of(hub, triangle).directions, directions);
    }
    // Another fan's triangle may pass close to the hub. The plane that is tried runs from the hub
    // past its nearest corner, and halfway between its direction and the fan's.
    const Vec<T, 3> a = triangle.a - hub, b = triangle.b - hub, c = triangle.c - hub;
    const T to_a = length_squared(a), to_b = length_squared(b), to_c = length_squared(c);
    const Vec<T, 3> nearest = to_a <= lesser(to_b, to_c) ? a : (to_b <= to_c ? b : c);
    const Vec<T, 3> past = direction_or(nearest, {});
    const auto across = [&](const Vec<T, 3>& v) {
      return direction_or(v - past * dot(v, past), {});
    };
    const Vec<T, 3> apart = across(a + b + c) - across(directions.min + directions.max);
    const Vec<T, 3> normal = direction_or(apart, {}) + past * (sum_of_magnitudes(apart) / 16);

    // Each offset and its product with the normal round by 4 eps of their magnitudes.
    const T rounding = 8 * unit_roundoff<T>() * sum_of_magnitudes(normal);
    const auto is_ahead = [&](const Vec<T, 3>& v) {
      return dot(normal, v) > rounding * sum_of_magnitudes(v) + underflow_margin<T>();
    };
    return is_ahead(a) && is_ahead(b) && is_ahead(c) && least_along(-normal) > 2 * rounding;
  }
};

/// The fans that hold all of some triangles.
template <class T>
struct Fans {
  /// Two, since the faces of a thin disc or a flat cone lie in the same slots.
  static constexpr int most = 2;

  int count;  ///< Zero if it would take more.
  Fan<T> fans[most];

  MORTREE_HOST_DEVICE void add(const Fans& other) {
    if (other.count == 0) count = 0;
    for (int k = 0; k < other.count && count > 0; ++k) {
      const Fan<T>& fan = other.fans[k];
      const int at = fans[0].hub == fan.hub ? 0 : 1;
      if (at == count) {
        fans[count++] = fan;
      } else if (fans[at].hub == fan.hub) {
        fans[at].directions = merged(fans[at].directions, fan.directions);
        fans[at].shortest = lesser(fans[at].shortest, fan.shortest);
      } else {
        count = 0;
      }
    }
  }
};

}  // namespace mortree::detail
