#pragma once

#include <mortree/rays.hpp>

#include "shapes/instantiate.hpp"

// `closest_hits` on a Bvh: one thread a ray, in the order given.
namespace mortree::detail {

template <class Primitive>
struct TraceRay {
  BvhView<Primitive> tree;
  const RayOf<Primitive>* rays;
  Hit<ScalarOf<Primitive>>* hits;

  MORTREE_HOST_DEVICE void operator()(Index i) const { hits[i] = closest_hit(tree, rays[i]); }
};

template <class Primitive, class Backend>
void run_closest_hits(const Backend& backend, const BvhView<Primitive>& tree,
                      SpanOn<const RayOf<Primitive>, Backend> rays,
                      SpanOn<Hit<ScalarOf<Primitive>>, Backend> hits) {
  checked_count(rays.size(), "rays");
  require_size("the array of hits", hits.size(), rays.size());
  for_each(backend, rays.size(), TraceRay<Primitive>{tree, rays.data(), hits.data()});
}

#define MORTREE_INSTANTIATE_RAYS(Backend, Shape, T, D)                        \
  template void run_closest_hits(const Backend&, const BvhView<Shape<T, D>>&, \
                                 SpanOn<const Ray<T, D>, Backend>, SpanOn<Hit<T>, Backend>);

}  // namespace mortree::detail
