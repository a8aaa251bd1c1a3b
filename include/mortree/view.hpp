#pragma once

#include <cstdint>

#include <mortree/detail/domain.hpp>
#include <mortree/detail/fault.hpp>
#include <mortree/shapes.hpp>

namespace mortree {

/// Nodes lie in preorder, so a subtree is a run of nodes, and its primitives are a run of slots:
///
/// - node i is a leaf if `skip` is i + 1;
/// - otherwise its children are i + 1 and `nodes[i + 1].skip`;
/// - its slots run from `first` up to `nodes[skip].first`.
///
/// One more node follows the last, so that the third rule holds for all of them.
template <class T, int D>
struct alignas((2 * D * sizeof(T) + 8) % 16 == 0 ? 16 : 8) Node {
  Box<T, D> box;
  Index skip;   ///< The first node after this subtree.
  Index first;  ///< The first slot of this subtree.
};

/// A node of a RadixTree: the same links, with no box.
struct alignas(8) RadixNode {
  Index skip;
  Index first;
};

namespace detail {

/// What only the device knows after an asynchronous build. All zero is an empty tree.
struct TreeHeader {
  Index count;
  Index leaf_count;
  Index input_size;  ///< What a refit must bring; zero after a failed build.
  Index was_refitted;
  Offset crown_size;
  std::uint64_t fault;
};

}  // namespace detail

/// A Bvh as a kernel sees it: plain pointers into the back end's memory. It stays valid across
/// refits, moves of its tree, and rebuilds within the capacity from the same kind of input:
/// periodic or not, and with as many systems.
template <class Shape>
struct BvhView {
  using Primitive = Shape;
  using Scalar = typename Shape::Scalar;

  const Node<Scalar, Shape::dimensions>* nodes;
  const Index* leaf_offsets;  ///< Leaf j holds the slots from [j] up to [j + 1].
  const Index* permutation;   ///< The id in each slot.
  const Shape* primitives;    ///< The primitive in each slot, wrapped if there is a cell.
  const detail::TreeHeader* header;
  detail::Domain<Scalar, Shape::dimensions> domain = {};

  MORTREE_HOST_DEVICE Index size() const { return header->count; }
  MORTREE_HOST_DEVICE Index leaf_count() const { return header->leaf_count; }
  MORTREE_HOST_DEVICE Index node_count() const { return nodes[0].skip; }

  /// Searches through a view of a batch look in its first system. Through this one, in `index`.
  MORTREE_HOST_DEVICE BvhView system(Index index) const {
    BvhView part = *this;
    if (domain.systems != nullptr) part.domain.systems += index;
    return part;
  }
};

namespace detail {

/// A query in the caller's own kernel knows no back end, so it leaves a fault in the tree.
template <class Primitive>
MORTREE_HOST_DEVICE std::uint64_t* fault_of(const BvhView<Primitive>& tree) {
  return const_cast<std::uint64_t*>(&tree.header->fault);
}

/// Null unless the tree is periodic or a batch. An empty tree's systems may never have been set.
template <class Primitive>
MORTREE_HOST_DEVICE auto systems_of(const BvhView<Primitive>& tree) {
  const bool has_systems = is_point<Primitive> && tree.domain.systems != nullptr;
  return has_systems && tree.size() > 0 ? tree.domain.systems : nullptr;
}

}  // namespace detail

}  // namespace mortree
