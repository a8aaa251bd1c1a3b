#pragma once

#include <mortree/bvh.hpp>
#include <mortree/detail/mesh/closest_walk.hpp>

namespace mortree {

template <class T>
struct ClosestPoint;

struct ClosestOptions;

namespace detail {

template <class T>
MORTREE_HOST_DEVICE ClosestPoint<T> located(const BvhView<Triangle<T, 3>>& tree,
                                            const Vec<T, 3>& query,
                                            const NearestTriangle<T>& nearest) {
  if (nearest.slot == no_id) return {};
  const Triangle<T, 3> triangle = tree.primitives[nearest.slot];
  const Foot<T> foot = foot_on_triangle(query, triangle);
  // From the corner with the most weight, so that a corner comes out exactly.
  const T w = greater(T(0), 1 - foot.u - foot.v);
  const Vec<T, 3> origin =
      w >= greater(foot.u, foot.v) ? triangle.a : (foot.u >= foot.v ? triangle.b : triangle.c);
  const Vec<T, 3> step =
      moved(moved(Vec<T, 3>{}, triangle.a - origin, w), triangle.b - origin, foot.u);
  return {nearest.id, root(nearest.squared_distance),
          origin + moved(step, triangle.c - origin, foot.v), foot.u, foot.v};
}

template <class T, class Backend>
void run_closest_points(const Backend& backend, const BvhView<Triangle<T, 3>>& tree,
                        const Points<T, 3, typename Backend::Memory>& queries,
                        SpanOn<ClosestPoint<T>, Backend> closest, const ClosestOptions& options);

}  // namespace detail
}  // namespace mortree
