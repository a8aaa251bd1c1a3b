#pragma once

#include <cmath>

#include <mortree/bvh.hpp>

// The closest point on a mesh: what a loop over `distance_squared(point, triangle)` would find,
// with ties going to the lowest id.
namespace mortree {

/// The nearest point of a mesh to a query. The defaults mean that nothing was found.
template <class T>
struct ClosestPoint {
  Index id = no_id;                       ///< The triangle that the point is on.
  T distance = static_cast<T>(HUGE_VAL);  // A call here crashes GCC 12 in a nested `{}`.
  Vec<T, 3> point = {};
  T u = 0, v = 0;  ///< The point is (1 - u - v) a + u b + v c.
};

struct ClosestOptions {
  /// Triangles farther than this are not found. A small limit makes the search much faster.
  double max_distance = HUGE_VAL;
};

/// The closest point to one query, for the caller's own kernel or loop. A negative or NaN
/// `max_distance` finds nothing.
template <class T>
MORTREE_HOST_DEVICE ClosestPoint<T> closest_point(
    const BvhView<Triangle<T, 3>>& tree, const Stated<Vec<T, 3>>& point,
    Stated<T> max_distance = static_cast<T>(HUGE_VAL));

/// The closest point to each query. Neither waits nor, in a capture, allocates.
template <class T, class Backend>
void closest_points(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree,
                    const InputOf<Vec<T, 3>, Backend>& queries,
                    SpanOn<ClosestPoint<T>, Backend> closest, const ClosestOptions& options = {});

MORTREE_EXPLAIN_PRECISION(closest_points)

}  // namespace mortree

#include <mortree/detail/mesh/closest.inl>
