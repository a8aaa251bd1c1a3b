#pragma once

#include <mortree/detail/rays/ray_target.hpp>
#include <mortree/ray_hit.hpp>
#include <mortree/scene.hpp>
#include <mortree/traverse.hpp>

// One ray at a time, for the caller's own kernel or loop. `view` is that of a RayBvh or a Scene.
// A ray that is not finite, has no direction or starts past `coordinate_limit` hits nothing.
namespace mortree {

/// The ray that a view takes: `Ray<T, 3>`, in the view's precision.
template <class View>
using RayFor = Ray<typename detail::RayTarget<View>::Scalar, 3>;

/// The first hit along the ray. Ties go to the lowest instance, then the lowest id.
template <class View, class Options = RayOptions<>>
MORTREE_HOST_DEVICE SurfaceHit<typename View::Scalar> closest_hit(const View& view,
                                                                  const RayFor<View>& ray,
                                                                  const Options& options = {});

/// Whether there is a hit. Stops at the first that it finds.
template <class View, class Options = RayOptions<>>
MORTREE_HOST_DEVICE bool any_hit(const View& view, const RayFor<View>& ray,
                                 const Options& options = {});

/// Calls `callback(SurfaceHit)` for every hit, in order of t, instance and id, until it returns
/// Walk::stop. Of the triangles of a mesh that meet where the ray passes, only the first counts.
template <class View, class Callback, class Options = RayOptions<>>
MORTREE_HOST_DEVICE void for_each_hit(const View& view, RayFor<View> ray, Callback&& callback,
                                      const Options& options = {});

// A Bvh can be traced too, in 2D as well. It is quicker to build, and slower to trace.

/// The first triangle, sphere or box along the ray. Ties go to the lowest id.
template <class Primitive>
MORTREE_HOST_DEVICE Hit<ScalarOf<Primitive>> closest_hit(const BvhView<Primitive>& tree,
                                                         const RayOf<Primitive>& ray);

/// The first hit by the caller's own test: `test(id, primitive)` returns a Hit, or `Hit{}` to miss.
template <class Primitive, class Test>
MORTREE_HOST_DEVICE Hit<ScalarOf<Primitive>> closest_hit(const BvhView<Primitive>& tree,
                                                         const RayOf<Primitive>& ray, Test&& test);

}  // namespace mortree

#include <mortree/detail/rays/trace.inl>
