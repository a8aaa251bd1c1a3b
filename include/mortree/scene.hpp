#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

#include <mortree/buffer.hpp>
#include <mortree/detail/rays/placement.hpp>
#include <mortree/instance.hpp>
#include <mortree/ray_bvh.hpp>

namespace mortree {

template <class T>
struct SceneView;

/// Transformed instances of RayBvhs under a top-level tree. Move-only. It borrows the RayBvhs.
/// After one is refitted or rebuilt, rebuild the scene: until then, its rays throw InputError.
template <class T, class Backend>
class Scene {
 public:
  using Scalar = T;
  using View = SceneView<T>;
  using Instances = SpanOn<const Instance<T>, Backend>;

  /// A scene with no instances yet. `geometries` are views of trees on this back end. Blocks.
  Scene(const Backend& backend, const std::vector<Geometry<T>>& geometries,
        Quality quality = Quality::high);

  /// Builds from `instances`. Blocks, and throws InputError for a bad one.
  Scene(const Backend& backend, const std::vector<Geometry<T>>& geometries, Instances instances,
        Quality quality = Quality::high)
      : Scene(backend, geometries, quality) {
    const detail::ProfileRange range("Scene");
    rebuild(backend, instances);
    check(backend);
  }

  /// Makes room for `capacity` instances. Keeps the scene. If it has to grow, it blocks and
  /// invalidates views.
  void reserve(const Backend& backend, std::size_t capacity);

  /// Takes new instances, and builds only the top-level tree. Within the capacity, and unless one
  /// of its trees has grown, it neither allocates nor waits.
  ///
  /// An instance that is scaled to a point or a line is never hit, and one whose scale is zero
  /// along one of its axes is flat. Any other transform that is singular or not finite, or a
  /// geometry out of range, leaves the scene empty; on the GPU, the next blocking call throws.
  void rebuild(const Backend& backend, Instances instances);

  /// Blocks, and throws what this scene has met, or else what any blocking call on the back end
  /// would.
  void check(const Backend& backend) const { top_.read_header(backend); }

  /// The box around all the instances; all zero if there are none. Blocks.
  Box<T, 3> bounds(const Backend& backend) const { return top_.read_header(backend).bounds; }

  /// The scene for `closest_hit` and the like, in your own kernel or loop. Throws InputError if one
  /// of the trees has grown or been destroyed since the last rebuild.
  View view() const& {
    const auto top = top_.view();
    if (*recall_) detail::throw_fault(detail::Fault::stale_scene);
    return {top,   placements_.data(), geometries_.data(), &words_.data()->spread,
            ties_, may_have_slivers_};
  }
  void view() const&& = delete;

  /// The number of instances.
  std::size_t size() const { return top_.size(); }
  std::size_t capacity() const { return placements_.size(); }

 private:
  /// Copies each tree's present view to `geometries_`, and asks to be recalled when it ends.
  void borrow_geometries(const Backend& backend);

  detail::RayStorage<Box<T, 3>, Backend> top_;  ///< Over the instances' boxes in the world.
  std::vector<std::weak_ptr<detail::RayAnchor<T>>> anchors_;
  detail::Recall recall_;
  Buffer<Geometry<T>, Backend> geometries_;
  Buffer<detail::Placement<T>, Backend> placements_;
  Buffer<detail::Generation, Backend> followed_;  ///< See SceneTies.
  Buffer<detail::SceneWords, Backend> words_;
  detail::SceneTies ties_{};
  bool may_have_slivers_ = false;
};

template <class Backend, class Instances,
          class T = std::decay_t<
              decltype(std::declval<detail::ValueOf<Instances>>().transform.rows[0][0])>>
Scene(const Backend&, const std::vector<Geometry<Stated<T>>>&, const Instances&,
      Quality = Quality::high) -> Scene<T, Backend>;

/// A Scene as a kernel sees it. It stays valid across rebuilds within the capacity, and moves,
/// until one of its trees grows.
template <class T>
struct SceneView {
  using Scalar = T;

  /// The box around all the instances; all zero if there are none.
  MORTREE_HOST_DEVICE Box<T, 3> bounds() const { return top.bounds(); }

  // The rest is the library's own.
  RayBvhView<Box<T, 3>> top;
  const detail::Placement<T>* placements;  ///< By instance.
  const Geometry<T>* geometries;
  /// How far rounding moves a ray in the worst transform, per unit of length, as a double's bits.
  const std::uint64_t* spread;
  detail::SceneTies ties;
  bool may_have_slivers;  ///< As the host knew at the last rebuild. It changes only the speed.
};

}  // namespace mortree
