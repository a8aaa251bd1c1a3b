#pragma once

#include <cmath>

#include <mortree/bvh.hpp>
#include <mortree/detail/mesh/closest.hpp>

// The closest point on a mesh: what a loop over `distance_squared(point, triangle)` would find,
// with ties going to the lowest id.
namespace mortree {

/// As it is initialised, nothing was found.
template <class T>
struct ClosestPoint {
  Index id = no_id;
  T distance = static_cast<T>(HUGE_VAL);  // A call here crashes GCC 12 in a nested `{}`.
  Vec<T, 3> point = {};
  T u = 0, v = 0;  ///< The point is (1 - u - v) a + u b + v c.
};

struct ClosestOptions {
  /// Triangles farther than this are not found. A small limit makes the search much faster.
  double max_distance = detail::infinity<double>();
};

/// For the caller's own kernel or loop. A negative or NaN `max_distance` finds nothing.
template <class T>
MORTREE_HOST_DEVICE ClosestPoint<T> closest_point(
    const BvhView<Triangle<T, 3>>& tree, const VecOf<Triangle<T, 3>>& point,
    ScalarOf<Triangle<T, 3>> max_distance = detail::infinity<T>()) {
  detail::NearestTriangle<T> nearest{detail::largest_squared_distance(max_distance)};
  if (detail::within_limit(point)) detail::find_nearest_triangle(tree, point, nearest);
  return detail::located(tree, point, nearest);
}

/// The closest point to each query. Neither waits nor, in a capture, allocates.
template <class T, class Backend>
void closest_points(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree,
                    const InputOf<Vec<T, 3>, Backend>& queries,
                    SpanOn<ClosestPoint<T>, Backend> closest, const ClosestOptions& options = {}) {
  const detail::ProfileRange range("closest_points");
  detail::run_closest_points<T>(backend, tree.view(), queries, closest, options);
}

MORTREE_EXPLAIN_PRECISION(closest_points)

}  // namespace mortree
