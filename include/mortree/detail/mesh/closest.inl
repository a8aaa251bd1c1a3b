#pragma once

#include <mortree/detail/mesh/closest_walk.hpp>

// The bodies of <mortree/closest.hpp>.
namespace mortree {

namespace detail {

/// The closest point on the triangle that a search has found.
template <class T>
MORTREE_HOST_DEVICE ClosestPoint<T> located(const BvhView<Triangle<T, 3>>& tree,
                                            const Vec<T, 3>& query,
                                            const NearestTriangle<T>& nearest) {
  if (nearest.slot == no_id) return {};
  const Triangle<T, 3> triangle = tree.primitives[nearest.slot];
  const Foot<T> foot = foot_on_triangle(query, triangle);
  // The point is measured from the corner with the most weight, so that a corner comes out exactly.
  const T w = greater(T(0), 1 - foot.u - foot.v);
  const Vec<T, 3> origin =
      w >= greater(foot.u, foot.v) ? triangle.a : (foot.u >= foot.v ? triangle.b : triangle.c);
  const Vec<T, 3> step =
      moved(moved(Vec<T, 3>{}, triangle.a - origin, w), triangle.b - origin, foot.u);
  return {nearest.id, root(nearest.squared_distance),
          origin + moved(step, triangle.c - origin, foot.v), foot.u, foot.v};
}

/// Compiled into the library.
template <class T, class Backend>
void run_closest_points(const Backend& backend, const BvhView<Triangle<T, 3>>& tree,
                        std::size_t triangles,
                        const Points<T, 3, typename Backend::Memory>& queries,
                        SpanOn<ClosestPoint<T>, Backend> closest, const ClosestOptions& options);

}  // namespace detail

template <class T>
MORTREE_HOST_DEVICE ClosestPoint<T> closest_point(const BvhView<Triangle<T, 3>>& tree,
                                                  const Stated<Vec<T, 3>>& point,
                                                  Stated<T> max_distance) {
  detail::NearestTriangle<T> nearest{detail::largest_squared_distance(max_distance)};
  if (detail::within_limit(point)) {
    detail::find_nearest_triangle(tree, point, nearest, [](Index /*node*/) { return true; });
  }
  return detail::located(tree, point, nearest);
}

template <class T, class Backend>
void closest_points(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree,
                    const InputOf<Vec<T, 3>, Backend>& queries,
                    SpanOn<ClosestPoint<T>, Backend> closest, const ClosestOptions& options) {
  const detail::ProfileRange range("closest_points");
  detail::run_closest_points<T>(backend, tree.view(), tree.size(), queries, closest, options);
}

}  // namespace mortree
