#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include <mortree/bvh.hpp>
#include <mortree/detail/rays/geometry.hpp>

// The memory of a RayBvh, or of a Scene's top-level tree. The members are defined in
// src/rays/storage.cpp, and those that launch kernels in src/rays/pipeline.hpp.
namespace mortree {

enum class Quality;

template <class Primitive, class Backend>
class RayBvh;

namespace detail {

/// All that a RayBvh stores, on the host, for either back end.
template <class Primitive>
struct RayBvhArrays {
  Quality quality;
  std::size_t size;  ///< The number of primitives. Each id below it has at least one slot.
  BoxOf<Primitive> bounds;
  std::vector<WideNode<ScalarOf<Primitive>>> nodes;
  std::vector<WideSlot<Primitive>> slots;
};

/// Throws InputError, naming the first broken invariant. Otherwise returns each node's parent, and
/// no query or refit can leave the arrays or fail to end.
template <class Primitive>
std::vector<Index> validate_arrays(const RayBvhArrays<Primitive>& arrays);

/// A wide tree as the stages of a build or a refit write it.
template <class T>
struct WideArrays {
  WideHeader<T>* header;
  WideNode<T>* nodes;
  Index* parents;
  void* slots;  ///< WideSlots, untyped so that the stages on nodes serve all shapes.
  FaultRecord* faults;
  Generation* changes;  ///< As in SceneTies. Null for a scene's own tree.

  /// Makes the scenes that show this tree stale. One thread of a build or a refit calls it.
  MORTREE_HOST_DEVICE void count_change() const {
    ++header->generation;
    if (changes != nullptr) fetch_add(*changes, 1);
  }
};

/// The one counter of changes to all ray trees in the back end's memory. See SceneTies.
Generation* ray_tree_changes(const Cpu& backend);
#ifdef MORTREE_HAS_CUDA
Generation* ray_tree_changes(const Cuda& backend);
#endif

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

  const FaultMailbox& faults() const { return faults_; }
  Quality quality() const { return quality_; }
  std::size_t size() const { return block_.bytes() > 0 ? size_ : 0; }
  std::size_t capacity() const { return block_.bytes() > 0 ? capacity_ : 0; }
  std::size_t bytes() const { return block_.bytes() + radix_.memory_bytes(); }

 private:
  /// Points the anchor at this memory, and recalls the scenes that borrowed any before it.
  void anchor_here();
  /// Turns the nodes of a mesh that has been copied in.
  void turn_copy(const Backend& backend);

  Quality quality_;
  std::size_t capacity_;
  std::size_t size_ = 0;
  Allocation block_;
  WideArrays<T> arrays_{};
  Bvh<Box<T, 3>, Backend> radix_;  ///< The binary tree that a build starts from.
  FaultMailbox faults_;
  std::shared_ptr<RayAnchor<T>> anchor_;
};

/// Copies a tree to the host, for file formats. Blocks.
template <class Primitive, class Backend>
RayBvhArrays<Primitive> host_copy(const Backend& backend, const RayBvh<Primitive, Backend>& tree) {
  return Access::storage(tree).host_copy(backend);
}

}  // namespace detail
}  // namespace mortree
