#pragma once

#include <memory>
#include <vector>

#include <mortree/bvh.hpp>
#include <mortree/ray_view.hpp>

namespace mortree {

enum class Quality {
  fast,  ///< The radix tree as it is.
  high,  ///< Long triangles are split, and the tree is clustered anew, for faster rays.
};

/// The most primitives in a RayBvh, or instances in a Scene.
inline constexpr std::size_t max_ray_primitives = 400'000'000;

namespace detail {

/// All that a RayBvh stores, on the host, for either back end.
template <class Primitive>
struct RayBvhArrays {
  Quality quality;
  std::size_t size;  ///< Of the input. Each id below it has at least one slot.
  BoxOf<Primitive> bounds;
  std::vector<WideNode<ScalarOf<Primitive>>> nodes;
  std::vector<WideSlot<Primitive>> slots;
};

/// Throws InputError, naming the first broken invariant. Otherwise returns each node's parent, and
/// no query or refit can leave the arrays or fail to end.
template <class Primitive>
std::vector<Index> validate_arrays(const RayBvhArrays<Primitive>& arrays);

template <class T>
struct WideArrays {
  WideHeader<T>* header;
  WideNode<T>* nodes;
  Index* parents;
  void* slots;
  FaultRecord* faults;
  Generation* changes;  ///< As in SceneTies. Null for a scene's own tree.

  /// To be called by one thread.
  MORTREE_HOST_DEVICE void count_change() const {
    ++header->generation;
    if (changes != nullptr) fetch_add(*changes, 1);
  }
};

Generation* ray_tree_changes(const Cpu& backend);
#ifdef MORTREE_HAS_CUDA
Generation* ray_tree_changes(const Cuda& backend);
#endif

/// The memory of a RayBvh and the work on it. Compiled into the library.
template <class Primitive, class Backend>
class RayStorage {
  using T = ScalarOf<Primitive>;

 public:
  using Input = InputOf<Primitive, Backend>;

  RayStorage(const Backend& backend, Quality quality, std::size_t capacity,
             bool is_of_scene = false);

  /// Validates the arrays and copies them in. Blocks.
  RayStorage(const Backend& backend, const RayBvhArrays<Primitive>& from);
  RayBvhArrays<Primitive> host_copy(const Backend& backend) const;

  void reserve(const Backend& backend, std::size_t capacity);

  /// Makes room for a rebuild, which will overwrite the tree.
  void make_room(const Backend& backend, std::size_t size);
  void rebuild(const Backend& backend, const Input& input);
  void refit(const Backend& backend, const Input& input);

  /// Blocks, and throws a fault of the tree or the back end.
  WideHeader<T> read_header(const Backend& backend) const;
  double sah_cost(const Backend& backend) const;

  /// Throws on a tree that was moved from.
  const WideArrays<T>& arrays() const;
  RayBvhView<Primitive> view() const;

  const FaultSlot& faults() const { return faults_; }
  Quality quality() const { return quality_; }
  std::size_t size() const { return block_.bytes() > 0 ? size_ : 0; }
  std::size_t capacity() const { return block_.bytes() > 0 ? capacity_ : 0; }
  std::size_t bytes() const { return block_.bytes() + radix_.memory_bytes(); }

 private:
  void anchor_here();

  Quality quality_;
  std::size_t capacity_;
  std::size_t size_ = 0;
  Allocation block_;
  WideArrays<T> arrays_{};
  Bvh<Box<T, 3>, Backend> radix_;  ///< A build's first stage.
  FaultSlot faults_;
  std::shared_ptr<RayAnchor<T>> anchor_;
};

}  // namespace detail

/// A compressed 8-wide tree for rays, over a 3D Triangle, Sphere or Box. Move-only. It keeps its
/// own copy of the primitives, so queries never read the input.
template <class Primitive, class Backend>
class RayBvh {
  static_assert(Primitive::dimensions == 3 && !detail::is_point<Primitive> &&
                    std::is_floating_point_v<typename Primitive::Scalar>,
                "a RayBvh holds triangles, spheres or boxes in 3D, in float or double");

 public:
  using Scalar = typename Primitive::Scalar;
  using View = RayBvhView<Primitive>;

  /// An empty tree.
  explicit RayBvh(const Backend& backend, Quality quality = Quality::high)
      : storage_(backend, quality, 0) {}

  /// Builds from `triangles`, `spheres`, `boxes` or `bounded`. Blocks, and throws InputError for a
  /// bad primitive.
  template <class Input, class = typename Input::Primitive>
  RayBvh(const Backend& backend, const Input& input, Quality quality = Quality::high)
      : RayBvh(backend, quality) {
    rebuild(backend, input);
    check(backend);
  }

  /// For file formats: the way back from `detail::host_copy`. Validates the arrays, and blocks.
  RayBvh(const Backend& backend, const detail::RayBvhArrays<Primitive>& arrays)
      : storage_(backend, arrays) {}

  /// Makes room, in the tree and in the back end's scratch, to build from `capacity` primitives.
  /// Keeps the tree. If it has to grow, it blocks and invalidates views.
  void reserve(const Backend& backend, std::size_t capacity) {
    storage_.reserve(backend, capacity);
  }

  /// Builds anew. Within the capacity it neither allocates nor waits, and can be captured in a
  /// CUDA graph. Bad input leaves the tree empty; on the GPU, the next blocking call throws.
  template <class Input>
  void rebuild(const Backend& backend, const Input& input) {
    detail::require_alike<detail::InputOf<Primitive, Backend>, Input>();
    const auto lock = detail::lock_scratch(backend);
    storage_.rebuild(backend, detail::built_in(backend, input));
  }

  /// Takes new positions for the same primitives and keeps the topology: faster than a rebuild,
  /// while rays slow down as `stats().sah_cost` rises. Neither allocates nor waits. Bad input is
  /// thrown as a rebuild's is, and answers are unspecified until the next refit or rebuild.
  template <class Input>
  void refit(const Backend& backend, const Input& input) {
    detail::require_alike<detail::InputOf<Primitive, Backend>, Input>();
    const auto lock = detail::lock_scratch(backend);
    storage_.refit(backend, detail::built_in(backend, input));
  }

  /// Blocks, and throws what this tree has met, or else what any blocking call on the back end
  /// would.
  void check(const Backend& backend) const { storage_.read_header(backend); }

  /// Of all the primitives; all zero if there are none. Blocks.
  Box<Scalar, 3> bounds(const Backend& backend) const {
    return storage_.read_header(backend).bounds;
  }

  View view() const& { return storage_.view(); }
  void view() const&& = delete;

  Quality quality() const { return storage_.quality(); }
  /// The size of the last input.
  std::size_t size() const { return storage_.size(); }
  std::size_t capacity() const { return storage_.capacity(); }
  std::size_t memory_bytes() const { return storage_.bytes(); }

 private:
  friend detail::Access;
  detail::RayStorage<Primitive, Backend> storage_;
};

template <class Backend, class Input>
RayBvh(const Backend&, const Input&, Quality = Quality::high)
    -> RayBvh<typename detail::IndexedBy<Input>::Primitive, Backend>;

template <class T>
struct RayTreeStats {
  Index count = 0;
  Box<T, 3> bounds = {};
  /// The nodes and primitives that a random line through the bounds is expected to test.
  double sah_cost = 0;
};

/// Blocks.
template <class Primitive, class Backend>
RayTreeStats<detail::ScalarOf<Primitive>> stats(const Backend& backend,
                                                const RayBvh<Primitive, Backend>& tree) {
  return {static_cast<Index>(tree.size()), tree.bounds(backend),
          detail::Access::storage(tree).sah_cost(backend)};
}

namespace detail {

/// Blocks.
template <class Primitive, class Backend>
RayBvhArrays<Primitive> host_copy(const Backend& backend, const RayBvh<Primitive, Backend>& tree) {
  return Access::storage(tree).host_copy(backend);
}

}  // namespace detail
}  // namespace mortree
