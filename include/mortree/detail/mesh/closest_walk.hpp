#pragma once

#include <cmath>

#include <mortree/shapes.hpp>
#include <mortree/traverse.hpp>

// The search for the nearest triangle, one query at a time.
namespace mortree::detail {

/// Fused where that is faster, so only for values that leave room for either rounding.
template <class T>
MORTREE_HOST_DEVICE T multiply_add(T a, T b, T c) {
#ifdef __CUDA_ARCH__
  return std::fma(a, b, c);
#else
  return a * b + c;
#endif
}

template <class T>
MORTREE_HOST_DEVICE T loose_dot(const Vec<T, 3>& a, const Vec<T, 3>& b) {
  return multiply_add(a.x, b.x, multiply_add(a.y, b.y, a.z * b.z));
}

/// Cheap bounds on `distance_squared(point, triangle)`, as it is computed.
///
/// Seen from afar, many boxes of a curved surface are nearer than its nearest point, since a box
/// sticks out by a share of its size. So the triangle is projected on the line from the query to
/// its first corner, which is off only by size^2 / distance.
template <class T>
class TriangleBounds {
 public:
  MORTREE_HOST_DEVICE explicit TriangleBounds(const Triangle<T, 3>& triangle)
      : corner_(triangle.a),
        ab_(triangle.b - triangle.a),
        ac_(triangle.c - triangle.a),
        margin_(slack * (loose_dot(ab_, ab_) + loose_dot(ac_, ac_))) {}

  /// The squared distance is at most this.
  MORTREE_HOST_DEVICE T at_most(const Vec<T, 3>& point) const {
    const Vec<T, 3> a = corner_ - point;
    return multiply_add(loose_dot(a, a), 1 + slack, underflow);
  }

  /// If true, the squared distance is more than `limit`.
  MORTREE_HOST_DEVICE bool exceeds(const Vec<T, 3>& point, T limit) const {
    const Vec<T, 3> a = corner_ - point;
    const T squared_distance = loose_dot(a, a);
    const T toward = lesser(T(0), lesser(loose_dot(a, ab_), loose_dot(a, ac_)));
    const T gap = multiply_add(squared_distance, 1 - slack, toward - margin_);
    return gap * std::fabs(gap) > multiply_add(limit, squared_distance, underflow);
  }

 private:
  /// Covers the rounding here and in `foot_on_triangle`.
  static constexpr T slack = 64 * unit_roundoff<T>();
  static constexpr T underflow = static_cast<T>(sizeof(T) == 4 ? 0x1p-120 : 0x1p-1000);

  Vec<T, 3> corner_, ab_, ac_;
  T margin_;
};

/// The least (squared distance, id) so far. While `slot` is `no_id`, `square` is only a limit.
template <class T>
struct NearestTriangle {
  T squared_distance;
  Index id = max_count;
  Index slot = no_id;

  MORTREE_HOST_DEVICE void offer(const NearestTriangle& other) {
    if (other.squared_distance < squared_distance ||
        (other.squared_distance == squared_distance && other.id < id))
      *this = other;
  }

  MORTREE_HOST_DEVICE void try_slot(const BvhView<Triangle<T, 3>>& tree, const Vec<T, 3>& point,
                                    Index candidate) {
    const Triangle<T, 3> triangle = tree.primitives[candidate];
    if (distance_squared(point, bounds(triangle)) > squared_distance) return;
    if (TriangleBounds<T>(triangle).exceeds(point, squared_distance)) return;
    const T found = distance_squared(point, triangle);
    if (found <= squared_distance) offer({found, tree.permutation[candidate], candidate});
  }
};

/// Improves on `nearest`. The point is within the coordinate limit.
template <class T>
MORTREE_HOST_DEVICE void find_nearest_triangle(const BvhView<Triangle<T, 3>>& tree,
                                               const Vec<T, 3>& point,
                                               NearestTriangle<T>& nearest) {
  walk_nearest_first(
      tree, nearest.squared_distance,
      [&](Index, const Box<T, 3>& box) { return distance_squared(point, box); },
      [&](const Index&, const Triangle<T, 3>& in_tree) {
        nearest.try_slot(tree, point, static_cast<Index>(&in_tree - tree.primitives));
      });
}

}  // namespace mortree::detail
