#pragma once

#include <mortree/bvh.hpp>
#include <mortree/intersect.hpp>
#include <mortree/ray_batch.hpp>

namespace mortree {
namespace detail {

template <class Primitive, class Backend>
void run_closest_hits(const Backend& backend, const BvhView<Primitive>& tree,
                      SpanOn<const RayOf<Primitive>, Backend> rays,
                      SpanOn<Hit<ScalarOf<Primitive>>, Backend> hits);

}  // namespace detail

/// The first triangle, sphere or box along each ray. Ties go to the lowest id.
template <class Primitive, class Backend>
void closest_hits(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                  detail::SpanOn<const detail::RayOf<Primitive>, Backend> rays,
                  detail::SpanOn<Hit<detail::ScalarOf<Primitive>>, Backend> hits) {
  static_assert(!detail::is_point<Primitive>, "rays cannot hit points: index spheres");
  detail::run_closest_hits(backend, tree.view(), rays, hits);
}

}  // namespace mortree
