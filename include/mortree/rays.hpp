#pragma once

#include <cstddef>
#include <cstdint>

#include <mortree/csr.hpp>
#include <mortree/detail/rays/ray_batch.hpp>
#include <mortree/trace.hpp>

// Many rays at once, into a RayBvh or a Scene. Results are in the order of the rays. With a filter
// or a test of your own on the GPU, nvcc must compile the calling file.
namespace mortree {

/// The array of rays that a RayBvh or a Scene takes.
template <class Target, class Backend>
using RaysFor = typename detail::BatchOf<Target, Backend>::Rays;

/// The first hit along each ray. Ties go to the lowest instance, then the lowest id.
template <class Backend, class Target, class Options = RayOptions<>>
void closest_hits(const Backend& backend, const Target& target, RaysFor<Target, Backend> rays,
                  SpanOn<SurfaceHit<typename Target::Scalar>, Backend> hits,
                  const Options& options = {}) {
  const detail::ProfileRange range("closest_hits");
  detail::require_size("the array of hits", hits.size(), rays.size());
  const detail::FirstHits<typename Target::Scalar> output{hits.data()};
  detail::trace_rays(backend, target.view(), rays, output, options);
}

/// The same with only id, t, u and v, which is less to write.
template <class Backend, class Primitive, class Options = RayOptions<>>
void closest_hits(const Backend& backend, const RayBvh<Primitive, Backend>& tree,
                  SpanOn<const RayOf<Primitive>, Backend> rays,
                  SpanOn<Hit<ScalarOf<Primitive>>, Backend> hits, const Options& options = {}) {
  const detail::ProfileRange range("closest_hits");
  detail::require_size("the array of hits", hits.size(), rays.size());
  const detail::FirstHits<ScalarOf<Primitive>> output{nullptr, hits.data()};
  detail::trace_rays(backend, tree.view(), rays, output, options);
}

/// The same into a Bvh of triangles, spheres or boxes, in 2D as well.
template <class Primitive, class Backend>
void closest_hits(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                  SpanOn<const RayOf<Primitive>, Backend> rays,
                  SpanOn<Hit<ScalarOf<Primitive>>, Backend> hits) {
  const detail::ProfileRange range("closest_hits");
  static_assert(!detail::is_point<Primitive>, "rays cannot hit points: index spheres");
  detail::run_closest_hits(backend, tree.view(), rays, hits);
}

/// 1 for each ray that hits anything, and 0 for the others.
template <class Backend, class Target, class Options = RayOptions<>>
void any_hits(const Backend& backend, const Target& target, RaysFor<Target, Backend> rays,
              SpanOn<std::uint8_t, Backend> flags, const Options& options = {}) {
  const detail::ProfileRange range("any_hits");
  detail::require_size("the array of flags", flags.size(), rays.size());
  const detail::FirstHits<typename Target::Scalar> output{nullptr, nullptr, flags.data()};
  detail::trace_rays(backend, target.view(), rays, output, options);
}

/// Ray i has the hits from `offsets()[i]` up to `offsets()[i + 1]`. Like a Csr, it grows to fit and
/// reuses its memory, and is empty after a query that threw.
template <class T, class Backend>
class HitLists {
 public:
  /// The number of hits.
  std::size_t size() const { return hits().size(); }
  SpanOn<const Offset, Backend> offsets() const { return storage_.rows.offsets(); }
  SpanOn<const SurfaceHit<T>, Backend> hits() const {
    return storage_.rows.of_entries(storage_.hits);
  }

 private:
  friend detail::Access;
  struct {
    detail::GrowingRows<Backend> rows;
    Buffer<SurfaceHit<T>, Backend> hits;
  } storage_;
};

/// Every hit of each ray, as `for_each_hit` gives them. Waits for the count.
template <class Backend, class Target, class Options = RayOptions<>>
void all_hits(const Backend& backend, const Target& target, RaysFor<Target, Backend> rays,
              HitLists<typename Target::Scalar, Backend>& lists, const Options& options = {}) {
  const detail::ProfileRange range("all_hits");
  auto& storage = detail::Access::storage(lists);
  const auto offsets = storage.rows.open(backend, rays.size(), "size a HitLists");
  detail::count_hits(backend, target, rays, offsets, options);
  const Offset total = detail::download(backend, offsets.data() + rays.size());
  target.check(backend);
  const auto hits = detail::provide(backend, storage.hits, static_cast<std::size_t>(total));
  detail::fill_hits(backend, target, rays, offsets.data(), hits, options);
  storage.rows.close(rays.size(), hits.size());
}

/// The same into your own arrays, without waiting. `offsets` has one more element than `rays`, and
/// its last is the room needed. Lists that end past the end of `hits` are not written.
template <class Backend, class Target, class Options = RayOptions<>>
CsrStatus<Backend> all_hits(const Backend& backend, const Target& target,
                            RaysFor<Target, Backend> rays, SpanOn<Offset, Backend> offsets,
                            SpanOn<SurfaceHit<typename Target::Scalar>, Backend> hits,
                            const Options& options = {}) {
  const detail::ProfileRange range("all_hits");
  detail::count_hits(backend, target, rays, offsets, options);
  detail::fill_hits(backend, target, rays, offsets.data(), hits, options);
  return {offsets.data() + rays.size(), hits.size()};
}

MORTREE_EXPLAIN_PRECISION(closest_hits)
MORTREE_EXPLAIN_PRECISION(any_hits)
MORTREE_EXPLAIN_PRECISION(all_hits)

}  // namespace mortree
