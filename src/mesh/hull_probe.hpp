#pragma once

#include "mesh/hulls.hpp"

namespace mortree::detail {

/// One triangle, as it is tested against hulls.
template <class T>
class HullProbe {
 public:
  /// With `may_share_corner`, having only a corner of both in common is no meeting.
  MORTREE_HOST_DEVICE HullProbe(const Triangle<T, 3>& triangle, bool may_share_corner)
      : triangle_(triangle), may_share_corner_(may_share_corner) {
    const T ab = length_squared(triangle.b - triangle.a);
    const T bc = length_squared(triangle.c - triangle.b);
    const T ca = length_squared(triangle.a - triangle.c);
    if (ab < greater(bc, ca)) {
      triangle_ = bc >= ca ? Triangle<T, 3>{triangle.b, triangle.c, triangle.a}
                           : Triangle<T, 3>{triangle.c, triangle.a, triangle.b};
    }
    const T longest = greater(ab, greater(bc, ca));
    foot_ = clamped<T>(dot(triangle_.c - triangle_.a, triangle_.b - triangle_.a) / longest, 0, 1);
  }

  /// Whether the triangle certainly meets none of a hull's.
  MORTREE_HOST_DEVICE bool misses(const Hull<T>& hull) const {
    if (misses(hull.oriented)) return true;
    for (int k = 0; k < hull.fans.count; ++k) {
      if (!hull.fans.fans[k].is_missed_by(triangle_, may_share_corner_)) return false;
    }
    return hull.fans.count > 0;
  }

 private:
  /// The box's axes are tried first. The triangle is then taken as its longest edge, swept along
  /// the way from a point of that edge to the third corner, and tried on the axes across both that
  /// edge and the box's. With S the size of the offsets and the box, a turned corner is within 5
  /// eps S, so the sweep is within 24. Each product below is of such a length and a component of
  /// the edge, which is taken as exact. Their own rounding adds 6.
  MORTREE_HOST_DEVICE bool misses(const OrientedBox<T>& box) const {
    const Vec<T, 3> a = box.frame(triangle_.a - box.center);
    const Vec<T, 3> b = box.frame(triangle_.b - box.center);
    const Vec<T, 3> c = box.frame(triangle_.c - box.center);
    const T size = sum_of_magnitudes(a) + sum_of_magnitudes(b) + sum_of_magnitudes(c) + box.reach();
    const T margin = 32 * unit_roundoff<T>() * size + underflow_margin<T>();
    const Vec<T, 3> half = box.half + Vec<T, 3>{margin, margin, margin};
    if (!overlaps(bounds(Triangle<T, 3>{a, b, c}), Box<T, 3>{-half, half})) return true;

    const Vec<T, 3> edge = (b - a) * (1 / (size + margin));
    const Vec<T, 3> sweep = (c - a - (b - a) * foot_) * T(0.5);
    const Vec<T, 3> moment = cross(a + sweep, edge);
    const Vec<T, 3> swept = cross(sweep, edge);
    bool is_apart = false;
    MORTREE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const int u = (axis + 1) % 3, v = (axis + 2) % 3;
      const T room = half[u] * std::fabs(edge[v]) + half[v] * std::fabs(edge[u]);
      is_apart |= std::fabs(moment[axis]) > room + std::fabs(swept[axis]) + underflow_margin<T>();
    }
    return is_apart;
  }

  Triangle<T, 3> triangle_;  ///< Its longest edge is from a to b.
  T foot_;                   ///< The share of that edge at which c is nearest.
  bool may_share_corner_;
};

}  // namespace mortree::detail
