#pragma once

#include <cstdint>

#include <mortree/detail/core/fault.hpp>
#include <mortree/detail/core/generation.hpp>
#include <mortree/detail/tree/domain.hpp>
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
  Generation generation;  ///< Counts builds and refits.
  Generation built_at;    ///< The generation of the last build.
  Index domain_serial;    ///< Counts the changes from one kind of input to another.
};

}  // namespace detail

/// A Bvh as a kernel sees it: plain pointers into the back end's memory. It stays valid across
/// refits, moves of its tree, and rebuilds within the capacity from the same kind of input:
/// periodic or not, and with as many systems. After another kind, a search through it throws.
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
  Index domain_serial = 0;  ///< The header's, when this view was taken.
  detail::FaultRecord* faults = nullptr;

  MORTREE_HOST_DEVICE Index size() const { return header->count; }
  MORTREE_HOST_DEVICE Index leaf_count() const { return header->leaf_count; }
  MORTREE_HOST_DEVICE Index node_count() const { return nodes[0].skip; }

  /// The system of a batch that has this id, or this slot. Zero in any other tree.
  MORTREE_HOST_DEVICE Index system_of(Index id) const {
    return domain.system_of != nullptr ? domain.system_of[id] : 0;
  }

  /// One system of a batch, which a search needs: through the whole batch's view, it throws.
  /// Of any other tree, this is the same view.
  MORTREE_HOST_DEVICE BvhView system(Index index) const {
    BvhView part = *this;
    if (domain.system_of == nullptr) return part;
    const bool exists = 0 <= index && index < domain.system_count;
    part.domain.systems += exists ? index : 0;
    part.domain.system_count = exists ? 1 : 0;
    return part;
  }
};

namespace detail {

template <class Primitive>
MORTREE_HOST_DEVICE bool is_current(const BvhView<Primitive>& tree) {
  return !is_point<Primitive> || tree.header->domain_serial == tree.domain_serial;
}

/// Whether the caller's own code can search through the view. If not, that is thrown.
template <class Primitive>
MORTREE_HOST_DEVICE bool is_searchable(const BvhView<Primitive>& tree) {
  if (!is_point<Primitive> || (is_current(tree) && tree.domain.system_count == 1)) return true;
  refuse(tree.faults, is_current(tree) ? Fault::no_system : Fault::stale_view);
  return false;
}

/// Null unless the tree is periodic or a batch. An empty tree's systems may never have been set.
template <class Primitive>
MORTREE_HOST_DEVICE auto systems_of(const BvhView<Primitive>& tree) {
  const bool has_systems = is_point<Primitive> && tree.domain.systems != nullptr;
  return has_systems && tree.size() > 0 ? tree.domain.systems : nullptr;
}

/// Those of the one system that a view shows, or else all.
template <class Primitive>
MORTREE_HOST_DEVICE SlotRange slots_of(const BvhView<Primitive>& tree) {
  const auto* system = systems_of(tree);
  return system != nullptr && tree.domain.system_count == 1 ? system->slots : SlotRange{};
}

}  // namespace detail

}  // namespace mortree
