#pragma once

#include <mortree/detail/rays/ray_search.hpp>
#include <mortree/traverse.hpp>

// One ray at a time, for the caller's own kernel or loop. `view` is that of a RayBvh or a Scene.
// A ray that is not finite, has no direction or starts past `coordinate_limit` hits nothing.
namespace mortree {
namespace detail {

template <class View>
struct RayTarget {};
template <class Shape>
struct RayTarget<RayBvhView<Shape>> {
  using Scalar = ScalarOf<Shape>;
};
template <class T>
struct RayTarget<Geometry<T>> {
  using Scalar = T;
};
template <class T>
struct RayTarget<SceneView<T>> {
  using Scalar = T;
};

template <class View>
using RayInto = Ray<typename RayTarget<View>::Scalar, 3>;

template <class View, class T, class Options>
MORTREE_HOST_DEVICE SurfaceHit<T> find_hit(const View& view, const Ray<T, 3>& ray,
                                           const Options& options, const HitGoal<T>& goal) {
  HitSearch<T, Options> search(options, goal, ray.tmax);
  search.run(view, ray);
  return search.hit();
}

}  // namespace detail

/// The first hit along the ray. Ties go to the lowest instance, then the lowest id.
template <class View, class Options = RayOptions<>>
MORTREE_HOST_DEVICE SurfaceHit<typename View::Scalar> closest_hit(const View& view,
                                                                  const detail::RayInto<View>& ray,
                                                                  const Options& options = {}) {
  return detail::find_hit(view, ray, options, {});
}

/// Whether there is a hit. Stops at the first that it finds.
template <class View, class Options = RayOptions<>>
MORTREE_HOST_DEVICE bool any_hit(const View& view, const detail::RayInto<View>& ray,
                                 const Options& options = {}) {
  return static_cast<bool>(
      detail::find_hit(view, ray, options, {/*takes_any=*/true, /*wants_surface=*/false}));
}

/// Calls `callback(SurfaceHit)` for every hit, in order of t, instance and id, until it returns
/// Walk::stop. Of the triangles of a mesh that meet where the ray passes, only the first counts.
template <class View, class Callback, class Options = RayOptions<>>
MORTREE_HOST_DEVICE void for_each_hit(const View& view, detail::RayInto<View> ray,
                                      Callback&& callback, const Options& options = {}) {
  // One search for each hit needs no memory to sort them in, or to tell repeats by.
  using T = typename View::Scalar;
  detail::HitGoal<T> goal;
  while (true) {
    detail::HitSearch<T, Options> search(options, goal, ray.tmax);
    search.run(view, ray);
    const SurfaceHit<T> hit = search.hit();
    if (!hit || detail::call(callback, hit) == Walk::stop) return;
    const bool is_same_spot = hit.t == goal.last.t && hit.instance == goal.last.instance;
    goal.skips_edges = search.is_on_edge() || (goal.skips_edges && is_same_spot);
    goal.resumes = true;
    goal.last = {hit.t, hit.instance, hit.id};
    ray.tmin = hit.t;
  }
}

}  // namespace mortree
