#pragma once

#include <mortree/detail/rays/wide_tree.hpp>

// A long or slanted triangle fills little of its box. It is therefore cut into *parts* that each
// get a box and a slot (after Karras and Aila 2013, "Fast Parallel Construction of High-Quality
// Bounding Volume Hierarchies"). A slot still holds the whole triangle, so a ray finds the same hit
// through any part, and the parts' boxes need only cover the triangle together.
//
// Each cut is across the longest side of the box so far, and shares out the parts that are left in
// proportion. Parts are polygons in barycentric coordinates. The two sides of a cut then share its
// ends to the bit, and a refit can follow a part from six bytes.
namespace mortree::detail {

/// Half a box's surface area, to which the chance that a ray meets it is proportional.
template <class T>
MORTREE_HOST_DEVICE T half_area(const Box<T, 3>& box) {
  const Vec<T, 3> side = box.max - box.min;
  return side.x * side.y + (side.x + side.y) * side.z;
}

/// How much of its box's half area a triangle would lose if it were cut ever finer.
template <class T>
MORTREE_HOST_DEVICE T wasted_area(const Triangle<T, 3>& triangle) {
  const Vec<T, 3> shadows = magnitudes(cross(triangle.b - triangle.a, triangle.c - triangle.a));
  return half_area(bounds(triangle)) - (shadows.x + shadows.y + shadows.z) / 2;
}

/// A convex part of a triangle, as the (u, v) of its corners.
template <class T>
struct Polygon {
  static constexpr int most_corners = 10;

  Vec<T, 2> corners[most_corners];
  int size;
};

/// Works in offsets from corner a, so that a triangle far from the origin is cut as finely.
template <class T>
class TriangleCutter {
 public:
  MORTREE_HOST_DEVICE explicit TriangleCutter(const Triangle<T, 3>& triangle)
      : a_(triangle.a), to_b_(triangle.b - triangle.a), to_c_(triangle.c - triangle.a) {}

  /// Part `index` of `count`. Each part takes its own way down the same tree of cuts, so that parts
  /// need no memory and can be made in parallel.
  MORTREE_HOST_DEVICE Polygon<T> part(Index index, Index count) const {
    Polygon<T> polygon{{{0, 0}, {1, 0}, {0, 1}}, 3};
    Box<T, 3> box = offsets_of(polygon);
    while (count > 1) {
      const Vec<T, 3> side = box.max - box.min;
      const int axis = side.x >= greater(side.y, side.z) ? 0 : (side.y >= side.z ? 1 : 2);
      const T plane = roundest_between(box.min[axis], box.max[axis], a_[axis]);
      const T share = (plane - box.min[axis]) / side[axis];
      if (!(lesser(share, 1 - share) > 0)) break;
      const auto below =
          clamped(static_cast<Index>(share * static_cast<T>(count) + T(0.5)), 1, count - 1);
      const bool is_below = index < below;
      if (!clip(polygon, axis, plane, is_below ? 1 : -1)) break;
      box = offsets_of(polygon);
      count = is_below ? below : count - below;
      index -= is_below ? 0 : below;
    }
    return polygon;
  }

  /// A part's box, widened so that every hit on the triangle meets the hit bound (shapes/ray.inl)
  /// in some part's box. In units of eps `size`, which is at least eps E:
  /// - A cut's new corners are off their edges by 1.5, from three roundings of numbers up to one.
  ///   A cut takes at least an eighth, so at most 43 lead to one of 1,024 parts. That makes 65.
  /// - A ray's test of the whole triangle takes 11, and 2 more for the weights that it disturbs.
  /// - The offsets, the margin and the last sum round by 5, and that sum by eps |a| too.
  /// So 83 of the 128 are needed.
  MORTREE_HOST_DEVICE Box<T, 3> bounds_of(const Polygon<T>& polygon) const {
    const Box<T, 3> offsets = offsets_of(polygon);
    const T size = largest_component(to_b_) + largest_component(to_c_);
    Box<T, 3> box{};
    for (int axis = 0; axis < 3; ++axis) {
      const T margin = unit_roundoff<T>() * (128 * size + 2 * std::fabs(a_[axis]));
      box.min[axis] = greater(-coordinate_limit<T>(), a_[axis] + (offsets.min[axis] - margin));
      box.max[axis] = lesser(coordinate_limit<T>(), a_[axis] + (offsets.max[axis] + margin));
    }
    return box;
  }

 private:
  MORTREE_HOST_DEVICE Vec<T, 3> offset_of(const Vec<T, 2>& corner) const {
    return to_b_ * corner.x + to_c_ * corner.y;
  }

  MORTREE_HOST_DEVICE Box<T, 3> offsets_of(const Polygon<T>& polygon) const {
    auto box = Box<T, 3>::empty();
    for (int i = 0; i < polygon.size; ++i) box = merged(box, bounds(offset_of(polygon.corners[i])));
    return box;
  }

  /// A plane in the middle three quarters of the range, from the coarsest binary grid that has one.
  /// Neighbouring triangles then cut at the same planes, and their parts cluster without overlap.
  /// The range and the result are offsets from `origin`.
  MORTREE_HOST_DEVICE static T roundest_between(T low, T high, T origin) {
    constexpr int mantissa = sizeof(T) == 4 ? 23 : 52;
    const T inset = (high - low) / 8;
    const T middle = origin + (low + high) / 2;
    T spacing = 2 * same_bits<T>(same_bits<BitsOf<T>>(high - low) >> mantissa << mantissa);
    for (int attempt = 0; attempt < 3; ++attempt, spacing /= 2) {
      const T plane = std::floor(middle / spacing + T(0.5)) * spacing - origin;
      if (plane > low + inset && plane < high - inset) return plane;
    }
    return (low + high) / 2;
  }

  /// Keeps the side where `sign` times the height above the plane is at most zero. Returns false,
  /// for either sign alike, if the corners might not fit. The polygon is then left whole.
  MORTREE_HOST_DEVICE bool clip(Polygon<T>& polygon, int axis, T plane, T sign) const {
    const auto height = [&](const Vec<T, 2>& corner) { return offset_of(corner)[axis] - plane; };
    Polygon<T> kept;
    kept.size = 0;
    int crossings = 0;
    Vec<T, 2> from = polygon.corners[polygon.size - 1];
    for (int i = 0; i < polygon.size; ++i) {
      const Vec<T, 2> to = polygon.corners[i];
      const T before = height(from);
      const T after = height(to);
      if (lesser(before, after) < 0 && greater(before, after) > 0) {
        if (++crossings > 2 || polygon.size == Polygon<T>::most_corners) return false;
        kept.corners[kept.size++] = from + (to - from) * (before / (before - after));
      }
      if (sign * after <= 0) kept.corners[kept.size++] = to;
      from = to;
    }
    polygon = kept;
    return true;
  }

  Vec<T, 3> a_, to_b_, to_c_;
};

/// A polygon's bounds on the three weights, rounded outwards. The 0.01 is far more than the
/// 2 x 255 eps by which a scaled weight can have rounded.
template <class T>
MORTREE_HOST_DEVICE Part part_around(const Polygon<T>& polygon) {
  auto weights = Box<T, 3>::empty();
  for (int i = 0; i < polygon.size; ++i) {
    const Vec<T, 2> corner = polygon.corners[i];
    weights = merged(weights, bounds(Vec<T, 3>{1 - corner.x - corner.y, corner.x, corner.y} * 255));
  }
  const auto byte = [](T value) { return static_cast<std::uint32_t>(clamped<T>(value, 0, 255)); };
  Part part{0, 0};
  for (int corner = 0; corner < 3; ++corner) {
    part.low |= byte(weights.min[corner] - T(0.01)) << 8 * corner;
    part.high |= byte(weights.max[corner] + T(1.01)) << 8 * corner;
  }
  return part;
}

/// The hexagon that a part's bounds leave of a triangle. Each of its corners starts from the least
/// weights, and gives what remains of 255 to the triangle's corners in one of their six orders.
template <class T>
MORTREE_HOST_DEVICE Polygon<T> polygon_of(const Part& part) {
  const auto bytes = [](std::uint32_t word) {
    return Vec3i{static_cast<Index>(word & 0xFF), static_cast<Index>(word >> 8 & 0xFF),
                 static_cast<Index>(word >> 16 & 0xFF)};
  };
  const Vec3i high = bytes(part.high);
  Polygon<T> polygon{{}, 6};
  MORTREE_UNROLL
  for (int order = 0; order < 6; ++order) {
    Vec3i weights = bytes(part.low);
    MORTREE_UNROLL
    for (int turn = 0; turn < 3; ++turn) {
      const int corner = (order / 2 + turn * (1 + order % 2)) % 3;
      weights[corner] =
          lesser(high[corner], weights[corner] + 255 - weights.x - weights.y - weights.z);
    }
    polygon.corners[order] = {static_cast<T>(weights.y) / 255, static_cast<T>(weights.z) / 255};
  }
  return polygon;
}

/// The box around what a slot stands for: its whole primitive, or its part of a triangle.
template <class Shape>
MORTREE_HOST_DEVICE BoxOf<Shape> slot_bounds(const WideSlot<Shape>& slot) {
  using T = ScalarOf<Shape>;
  if constexpr (std::is_same_v<Shape, Triangle<T, 3>>) {
    if (!slot.part().is_whole()) {
      return TriangleCutter<T>(slot.shape()).bounds_of(polygon_of<T>(slot.part()));
    }
  }
  return bounds(slot.shape());
}

}  // namespace mortree::detail
