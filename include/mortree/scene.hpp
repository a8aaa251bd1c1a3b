#pragma once

#include <vector>

#include <mortree/buffer.hpp>
#include <mortree/ray_bvh.hpp>

namespace mortree {

/// Transformed instances of RayBvhs under a top-level tree. Move-only. It borrows the RayBvhs,
/// whose views must stay valid; after one is refitted or rebuilt, rebuild the scene.
template <class T, class Backend>
class Scene {
 public:
  using Scalar = T;
  using View = SceneView<T>;
  using Instances = detail::SpanOn<const Instance<T>, Backend>;

  /// With no instances yet. `geometries` are views of trees on this back end. Blocks.
  Scene(const Backend& backend, const std::vector<Geometry<T>>& geometries,
        Quality quality = Quality::high);

  /// Blocks, and throws InputError for a bad instance.
  Scene(const Backend& backend, const std::vector<Geometry<T>>& geometries, Instances instances,
        Quality quality = Quality::high)
      : Scene(backend, geometries, quality) {
    rebuild(backend, instances);
    check(backend);
  }

  /// Makes room for `capacity` instances. Keeps the scene. If it has to grow, it blocks and
  /// invalidates views.
  void reserve(const Backend& backend, std::size_t capacity);

  /// Takes new instances, and builds only the top-level tree. Within the capacity it neither
  /// allocates nor waits. A transform that is singular or not finite, or a geometry out of range,
  /// leaves the scene empty; the GPU reports it at the next `check`.
  void rebuild(const Backend& backend, Instances instances);

  /// Blocks, and throws InputError if a rebuild since the last check met a bad instance.
  void check(const Backend& backend) const { top_.read_header(backend); }

  /// Around all the instances; all zero if there are none. Blocks.
  Box<T, 3> bounds(const Backend& backend) const { return top_.read_header(backend).bounds; }

  View view() const& {
    return {top_.view(), placements_.data(), geometries_.data(), spread_.data()};
  }
  void view() const&& = delete;

  /// The number of instances.
  std::size_t size() const { return top_.size(); }
  std::size_t capacity() const { return placements_.size(); }

 private:
  detail::RayStorage<Box<T, 3>, Backend> top_;
  Buffer<Geometry<T>, Backend> geometries_;
  Buffer<detail::Placement<T>, Backend> placements_;
  Buffer<std::uint64_t, Backend> spread_;
};

template <class Backend, class Instances,
          class T = std::decay_t<
              decltype(std::declval<detail::ValueOf<Instances>>().transform.rows[0][0])>>
Scene(const Backend&, const std::vector<Geometry<std::enable_if_t<true, T>>>&, const Instances&,
      Quality = Quality::high) -> Scene<T, Backend>;

}  // namespace mortree
