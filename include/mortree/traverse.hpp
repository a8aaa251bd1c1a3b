#pragma once

#include <mortree/detail/core/fault.hpp>
#include <mortree/detail/tree/domain.hpp>
#include <mortree/detail/tree/tree_header.hpp>
#include <mortree/shapes.hpp>

// A tree as a kernel sees it, and the two walks that every query is built on. They run in a kernel
// or on the host, wherever the view's memory is, and are right at any depth.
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

  // The rest is the library's own.
  const detail::TreeHeader* header;
  detail::Domain<Scalar, Shape::dimensions> domain = {};
  Index domain_serial = 0;  ///< The header's, when this view was taken.
  detail::FaultRecord* faults = nullptr;
  const Index* least_ids = nullptr;  ///< The least id in each node, by which ties prune.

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

/// What a callback may return. One that returns nothing proceeds.
enum class Walk { proceed, stop };

/// Walks the tree in preorder along its skip links, with no stack. `enter(node, box)` says whether
/// to open a node, and `visit(id, primitive)` gets each primitive of each opened leaf. Through
/// `view.system(s)`, both walks visit that system alone. They see wrapped points, and no images.
template <class Primitive, class Enter, class Visit>
MORTREE_HOST_DEVICE void traverse(const BvhView<Primitive>& tree, Enter&& enter, Visit&& visit);

/// Walks the nearer child first. `distance(node, box)` is a lower bound for all that a node holds,
/// or infinity to leave it out. A node is opened if that is at most `limit`, which
/// `visit(id, primitive)` lowers as it finds things.
template <class Primitive, class Distance, class Visit>
MORTREE_HOST_DEVICE void traverse_nearest_first(const BvhView<Primitive>& tree,
                                                const typename Primitive::Scalar& limit,
                                                Distance&& distance, Visit&& visit);

}  // namespace mortree

#include <mortree/detail/tree/traverse.inl>
