#pragma once

#include <vector>

#include <mortree/buffer.hpp>
#include <mortree/ray_bvh.hpp>

namespace mortree {

/// From an object's space to the world's: the rows of a 3 x 4 matrix, with the translation last.
template <class T>
struct Transform {
  T rows[3][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}};

  MORTREE_HOST_DEVICE Vec<T, 3> operator()(const Vec<T, 3>& point) const {
    const auto row = [&](const T(&r)[4]) {
      return r[0] * point.x + r[1] * point.y + r[2] * point.z + r[3];
    };
    return {row(rows[0]), row(rows[1]), row(rows[2])};
  }
};

template <class T>
struct Instance {
  Index geometry = 0;  ///< A position in the scene's list of geometries.
  Transform<T> transform = {};
  std::uint32_t mask = all_visible;  ///< A ray sees the instance if their masks share a bit.
};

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

  View view() const {
    return {top_.view(), placements_.data(), geometries_.data(), spread_.data()};
  }

  /// The number of instances.
  std::size_t size() const { return top_.size(); }
  std::size_t capacity() const { return placements_.size(); }

 private:
  detail::RayStorage<Box<T, 3>, Backend> top_;
  Buffer<Geometry<T>, Backend> geometries_;
  Buffer<detail::Placement<T>, Backend> placements_;
  Buffer<std::uint64_t, Backend> spread_;
};

}  // namespace mortree
