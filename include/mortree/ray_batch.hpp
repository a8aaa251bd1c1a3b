#pragma once

#include <mortree/csr.hpp>
#include <mortree/scan.hpp>
#include <mortree/scene.hpp>
#include <mortree/trace.hpp>

// Many rays at once, into a RayBvh or a Scene. Results are in the order of the rays. With a filter
// or a test of your own on the GPU, nvcc must compile the calling file.
namespace mortree {

/// Ray i has the hits from `offsets()[i]` up to `offsets()[i + 1]`. Like a Csr, it grows to fit and
/// reuses its memory, and is empty after a query that threw.
template <class T, class Backend>
class HitLists {
 public:
  /// The number of hits.
  std::size_t size() const { return hits().size(); }
  auto offsets() const { return detail::used(storage_.offsets, storage_.offset_count); }
  auto hits() const { return detail::used(storage_.hits, storage_.size); }

 private:
  friend detail::Access;
  struct {
    Buffer<Offset, Backend> offsets;
    Buffer<SurfaceHit<T>, Backend> hits;
    std::size_t offset_count = 0;
    std::size_t size = 0;
  } storage_;
};

namespace detail {

/// Where a ray's first hit goes. One of the three is not null.
template <class T>
struct FirstHits {
  SurfaceHit<T>* full = nullptr;
  Hit<T>* brief = nullptr;
  std::uint8_t* flags = nullptr;  ///< Any hit will do.

  MORTREE_HOST_DEVICE void write(Index ray, const SurfaceHit<T>& hit) const {
    if (full != nullptr) full[ray] = hit;
    if (brief != nullptr) brief[ray] = {hit.id, hit.t, hit.u, hit.v};
    if (flags != nullptr) flags[ray] = hit ? 1 : 0;
  }
};

/// Counts into `offsets`, or with `fills`, writes the lists that fit whole.
template <class T>
struct AllHits {
  Offset* offsets;
  SurfaceHit<T>* hits;
  Offset capacity;
  bool fills;
};

template <class View, class Options, class Output>
struct TraceOne {
  using T = typename View::Scalar;

  View view;
  const Ray<T, 3>* rays;
  Output output;
  Options options;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if constexpr (std::is_same_v<Output, FirstHits<T>>) {
      output.write(i, find_hit(view, Ray<T, 3>(rays[i]), options,
                               {output.flags != nullptr, output.full != nullptr}));
    } else {
      Offset next = output.fills ? output.offsets[i] : 0;
      const Offset end = output.fills ? output.offsets[i + 1] : -1;
      if (next == end || end > output.capacity) return;
      const auto add = [&](const SurfaceHit<T>& hit) {
        if (output.fills) output.hits[next] = hit;
        return ++next == end ? Walk::stop : Walk::proceed;
      };
      for_each_hit(view, rays[i], add, options);
      if (!output.fills) output.offsets[i] = next;
    }
  }
};

/// Compiled into the library for a Geometry and a SceneView.
template <class Backend, class View, class Output>
void trace_built_in(const Backend& backend, const View& view,
                    SpanOn<const RayInto<View>, Backend> rays, const Output& output,
                    std::uint32_t mask);

template <class Backend, class View, class Output, class Options>
void trace_rays(const Backend& backend, const View& view, SpanOn<const RayInto<View>, Backend> rays,
                const Output& output, const Options& options) {
  using T = typename View::Scalar;
  checked_count(rays.size(), "rays");
  if (options.steps != nullptr)
    throw InputError("a batch call cannot count steps: use closest_hit");
  if constexpr (!std::is_same_v<Options, RayOptions<>>) {
    for_each(backend, rays.size(),
             TraceOne<View, Options, Output>{view, rays.data(), output, options});
  } else if constexpr (std::is_same_v<View, SceneView<T>>) {
    trace_built_in(backend, view, rays, output, options.mask);
  } else {
    trace_built_in(backend, Geometry<T>(view), rays, output, options.mask);
  }
}

/// Only for a RayBvh or a Scene on this back end.
template <class Target, class Backend>
struct BatchOf {};
template <class Primitive, class Backend>
struct BatchOf<RayBvh<Primitive, Backend>, Backend> {
  using Rays = SpanOn<const RayOf<Primitive>, Backend>;
};
template <class T, class Backend>
struct BatchOf<Scene<T, Backend>, Backend> {
  using Rays = SpanOn<const Ray<T, 3>, Backend>;
};
template <class Target, class Backend>
using RaysInto = typename BatchOf<Target, Backend>::Rays;

template <class Backend, class Target, class Options>
void count_hits(const Backend& backend, const Target& target, RaysInto<Target, Backend> rays,
                SpanOn<Offset, Backend> offsets, const Options& options) {
  require_size("the array of offsets", offsets.size(), rays.size() + 1);
  zero_bytes(backend, offsets.data() + rays.size(), sizeof(Offset));
  trace_rays(backend, target.view(), rays,
             AllHits<typename Target::Scalar>{offsets.data(), nullptr, 0, false}, options);
  exclusive_scan(backend, offsets, offsets);
}

template <class Backend, class Target, class T, class Options>
void fill_hits(const Backend& backend, const Target& target, RaysInto<Target, Backend> rays,
               Offset* offsets, Span<SurfaceHit<T>, typename Backend::Memory> hits,
               const Options& options) {
  if (hits.empty()) return;
  trace_rays(backend, target.view(), rays,
             AllHits<T>{offsets, hits.data(), static_cast<Offset>(hits.size()), true}, options);
}

}  // namespace detail

/// The first hit along each ray. Ties go to the lowest instance, then the lowest id.
template <class Backend, class Target, class Options = RayOptions<>>
void closest_hits(const Backend& backend, const Target& target,
                  detail::RaysInto<Target, Backend> rays,
                  detail::SpanOn<SurfaceHit<typename Target::Scalar>, Backend> hits,
                  const Options& options = {}) {
  detail::require_size("the array of hits", hits.size(), rays.size());
  const detail::FirstHits<typename Target::Scalar> output{hits.data()};
  detail::trace_rays(backend, target.view(), rays, output, options);
}

/// The same with only id, t, u and v, which is less to write.
template <class Backend, class Primitive, class Options = RayOptions<>>
void closest_hits(const Backend& backend, const RayBvh<Primitive, Backend>& tree,
                  detail::SpanOn<const detail::RayOf<Primitive>, Backend> rays,
                  detail::SpanOn<Hit<detail::ScalarOf<Primitive>>, Backend> hits,
                  const Options& options = {}) {
  detail::require_size("the array of hits", hits.size(), rays.size());
  const detail::FirstHits<detail::ScalarOf<Primitive>> output{nullptr, hits.data()};
  detail::trace_rays(backend, tree.view(), rays, output, options);
}

/// 1 for each ray that hits anything, and 0 for the others.
template <class Backend, class Target, class Options = RayOptions<>>
void any_hits(const Backend& backend, const Target& target, detail::RaysInto<Target, Backend> rays,
              detail::SpanOn<std::uint8_t, Backend> flags, const Options& options = {}) {
  detail::require_size("the array of flags", flags.size(), rays.size());
  const detail::FirstHits<typename Target::Scalar> output{nullptr, nullptr, flags.data()};
  detail::trace_rays(backend, target.view(), rays, output, options);
}

/// Every hit of each ray, as `for_each_hit` gives them. Waits for the count.
template <class Backend, class Target, class Options = RayOptions<>>
void all_hits(const Backend& backend, const Target& target, detail::RaysInto<Target, Backend> rays,
              HitLists<typename Target::Scalar, Backend>& lists, const Options& options = {}) {
  detail::refuse_in_capture(backend, "size a HitLists");
  auto& storage = detail::Access::storage(lists);
  storage.offset_count = storage.size = 0;
  const auto offsets = detail::provide(backend, storage.offsets, rays.size() + 1);
  detail::count_hits(backend, target, rays, offsets, options);
  const Offset total = detail::download(backend, offsets.data() + rays.size());
  target.check(backend);
  const auto hits = detail::provide(backend, storage.hits, static_cast<std::size_t>(total));
  detail::fill_hits(backend, target, rays, offsets.data(), hits, options);
  storage.offset_count = offsets.size();
  storage.size = hits.size();
}

/// The same into your own arrays, without waiting. `offsets` has one more element than `rays`, and
/// its last is the room needed. Lists that end past the end of `hits` are not written.
template <class Backend, class Target, class Options = RayOptions<>>
CsrStatus<Backend> all_hits(const Backend& backend, const Target& target,
                            detail::RaysInto<Target, Backend> rays,
                            detail::SpanOn<Offset, Backend> offsets,
                            detail::SpanOn<SurfaceHit<typename Target::Scalar>, Backend> hits,
                            const Options& options = {}) {
  detail::count_hits(backend, target, rays, offsets, options);
  detail::fill_hits(backend, target, rays, offsets.data(), hits, options);
  return {offsets.data() + rays.size(), hits.size()};
}

MORTREE_EXPLAIN_PRECISION(closest_hits)
MORTREE_EXPLAIN_PRECISION(any_hits)
MORTREE_EXPLAIN_PRECISION(all_hits)

}  // namespace mortree
