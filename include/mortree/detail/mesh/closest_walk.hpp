#pragma once

#include <cmath>

#include <mortree/shapes.hpp>
#include <mortree/traverse.hpp>

// The search for the nearest triangle, one query at a time.
//
// The tree is walked nearest box first, and a box is pruned if it is farther than the best triangle
// so far. A triangle must pass its own box and then TriangleBounds before it is measured. All that
// prunes is a bound on the distance as `distance_squared` computes it, and equal distances go to
// the lowest id. So the answer is that of a loop over all triangles, in whatever order they are
// met.
namespace mortree::detail {

/// A dot product whose last bits differ between the back ends.
template <class T>
MORTREE_HOST_DEVICE T loose_dot(const Vec<T, 3>& a, const Vec<T, 3>& b) {
  return multiply_add(a.x, b.x, multiply_add(a.y, b.y, a.z * b.z));
}

/// Cheap bounds on `distance_squared(point, triangle)`, as it is computed.
///
/// Seen from afar, many boxes of a curved surface are nearer than its nearest point, since a box
/// sticks out by a share of its size. So the triangle is projected on the line from the query to
/// its first corner, which is off only by size^2 / distance.
///
/// Below, eps is the unit roundoff, a leads from the query to that corner, A is its length, and L
/// is the longer of the edges ab and ac. The bounds are to first order.
template <class T>
class TriangleBounds {
 public:
  MORTREE_HOST_DEVICE explicit TriangleBounds(const Triangle<T, 3>& triangle)
      : corner_(triangle.a),
        ab_(triangle.b - triangle.a),
        ac_(triangle.c - triangle.a),
        margin_(slack * (loose_dot(ab_, ab_) + loose_dot(ac_, ac_))) {}

  /// An upper bound on the squared distance. That is never more than A^2 as `length_squared` rounds
  /// it, which is within 3 eps of the truth, as `loose_dot` is.
  MORTREE_HOST_DEVICE T at_most(const Vec<T, 3>& point) const {
    const Vec<T, 3> a = corner_ - point;
    return multiply_add(loose_dot(a, a), 1 + slack, underflow);
  }

  /// If true, the squared distance is more than `limit`.
  ///
  /// Every point x of the triangle has a . x >= g = A^2 + min(0, a . ab, a . ac), so its distance
  /// is at least g / A. The computed distance may be 35 eps A + 23 eps L less (see
  /// `foot_on_triangle`), and the rounding here is worth 8 eps A^2 + 4 eps A L of g. So g must be
  /// lowered by 43 eps A^2 + 27 eps A L, which is at most 57 eps A^2 + 14 eps L^2. The slack lowers
  /// it by 64 eps of each.
  MORTREE_HOST_DEVICE bool exceeds(const Vec<T, 3>& point, T limit) const {
    const Vec<T, 3> a = corner_ - point;
    const T a_squared = loose_dot(a, a);
    const T toward = lesser(T(0), lesser(loose_dot(a, ab_), loose_dot(a, ac_)));
    const T gap = multiply_add(a_squared, 1 - slack, toward - margin_);
    return gap * std::fabs(gap) > multiply_add(limit, a_squared, underflow);
  }

 private:
  static constexpr T slack = 64 * unit_roundoff<T>();
  /// More than a few products can lose to underflow, even where denormals are flushed to zero.
  static constexpr T underflow = static_cast<T>(sizeof(T) == 4 ? 0x1p-120 : 0x1p-1000);

  Vec<T, 3> corner_, ab_, ac_;
  T margin_;
};

/// The triangle with the least (squared distance, id) so far. While `slot` is `no_id`, there is
/// none, and `squared_distance` is only a limit.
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

/// Replaces `nearest` with any triangle that beats it, in the nodes that `admits(node)` lets in.
/// The point is within the coordinate limit.
template <class T, class Admits>
MORTREE_HOST_DEVICE void find_nearest_triangle(const BvhView<Triangle<T, 3>>& tree,
                                               const Vec<T, 3>& point, NearestTriangle<T>& nearest,
                                               const Admits& admits) {
  walk_nearest_first(
      tree, nearest.squared_distance,
      [&](Index node, const Box<T, 3>& box) {
        if (!admits(node)) return infinity<T>();
        const T to_box = distance_squared(point, box);
        // Only a lower id wins a tie, and from far enough away all of a mesh ties.
        const bool loses = to_box == nearest.squared_distance && tree.least_ids[node] >= nearest.id;
        return loses ? infinity<T>() : to_box;
      },
      [&](const Index&, const Triangle<T, 3>& in_tree) {
        nearest.try_slot(tree, point, static_cast<Index>(&in_tree - tree.primitives));
      });
}

}  // namespace mortree::detail
