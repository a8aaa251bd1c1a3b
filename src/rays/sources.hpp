#pragma once

#include "rays/clusters.hpp"

// A *source* is a binary tree that collapse.hpp can turn into wide nodes. Each has:
//
//     root()                the whole tree, as a Subtree
//     box(subtree)
//     slot(subtree, k)      the radix slot of reference k, in a subtree of one or two
//     key(subtree)          for a larger subtree, a number below the count of references that no
//                           other has
//     open(subtree, out)    the children that a larger subtree has as a wide node
namespace mortree::detail {

using Children = Subtree[wide_children];

/// The source for Quality::fast: the radix tree, whose leaves of three or four open into a pair and
/// the rest. The index of a subtree of one or two is its first slot, and that of any other its
/// node.
template <class T>
struct RadixSource {
  static constexpr int leaf_size = 4;

  BvhView<Box<T, 3>> radix;

  MORTREE_HOST_DEVICE static Subtree at(Index node, Index first, Index end) {
    return Subtree::of(end - first > 2 ? node : first, end - first);
  }
  MORTREE_HOST_DEVICE Subtree root() const { return at(0, 0, radix.size()); }
  MORTREE_HOST_DEVICE Box<T, 3> box(Subtree tree) const {
    if (tree.size() == 3) return radix.nodes[tree.index()].box;
    return merged(radix.primitives[tree.index()], radix.primitives[tree.index() + tree.size() - 1]);
  }
  MORTREE_HOST_DEVICE Index slot(Subtree leaf, int k) const { return leaf.index() + k; }

  /// The slot at which the subtree splits.
  MORTREE_HOST_DEVICE Index key(Subtree tree) const {
    const Index node = tree.index();
    if (radix.nodes[node].skip == node + 1) return radix.nodes[node].first + 2;
    return radix.nodes[radix.nodes[node + 1].skip].first;
  }

  /// Splits the child with the largest area until there are eight, or none has three references.
  /// Arrays are indexed only by unrolled loops, so that they stay in a GPU's registers.
  MORTREE_HOST_DEVICE void open(Subtree tree, Children& children) const {
    const auto worth = [&](Subtree child) {
      return child.size() == 3 ? half_area(box(child)) : -1;
    };
    T areas[wide_children] = {};
    children[0] = tree;
    MORTREE_UNROLL
    for (int count = 1; count < wide_children; ++count) {
      int largest = 0;
      T most = areas[0];
      Subtree parent = children[0];
      MORTREE_UNROLL
      for (int child = 1; child < count; ++child) {
        if (!(areas[child] > most)) continue;
        largest = child;
        most = areas[child];
        parent = children[child];
      }
      if (most < 0) return;
      const auto& node = radix.nodes[parent.index()];
      const Index middle = key(parent);
      const Subtree left = at(parent.index() + 1, node.first, middle);
      children[count] =
          at(radix.nodes[parent.index() + 1].skip, middle, radix.nodes[node.skip].first);
      areas[count] = worth(children[count]);
      const T left_area = worth(left);
      MORTREE_UNROLL
      for (int child = 0; child < count; ++child) {
        children[child] = child == largest ? left : children[child];
        areas[child] = child == largest ? left_area : areas[child];
      }
    }
  }
};

/// The source for Quality::high: the tree of clusters, whose nodes know their best children.
template <class T>
struct ClusterSource {
  BvhView<Box<T, 3>> radix;
  const BinaryNode<T>* nodes;
  const ClusterName* lists;

  MORTREE_HOST_DEVICE Subtree root() const { return lists[0].subtree; }
  MORTREE_HOST_DEVICE Box<T, 3> box(Subtree tree) const {
    return *(tree.size() == 1 ? &radix.primitives[tree.index()] : &nodes[tree.index()].box);
  }
  /// A pair's node has the index of its second slot: see ClusterName.
  MORTREE_HOST_DEVICE Index slot(Subtree leaf, int k) const {
    if (leaf.size() == 1) return leaf.index();
    return k == 0 ? nodes[leaf.index()].left.index() : leaf.index();
  }
  MORTREE_HOST_DEVICE Index key(Subtree tree) const { return tree.index(); }

  /// Follows the nodes' shares. Each child finds its own way down, so that the reads of all eight
  /// are in flight together. On the way, it is number `place` of the `among` that its subtree is
  /// cut into.
  MORTREE_HOST_DEVICE void open(Subtree tree, Children& children) const {
    const auto count = static_cast<int>(nodes[tree.index()].shares & 15);
    int among[wide_children];
    int place[wide_children];
    MORTREE_UNROLL
    for (int child = 0; child < wide_children; ++child) {
      children[child] = child < count ? tree : Subtree{};
      among[child] = child < count ? count : 1;
      place[child] = child;
    }
    for (bool descends = true; descends;) {
      descends = false;
      MORTREE_UNROLL
      for (int child = 0; child < wide_children; ++child) {
        const bool moves = among[child] > 1;
        const BinaryNode<T>& node = nodes[moves ? children[child].index() : tree.index()];
        const Subtree left = node.left;
        const Subtree right = node.right;
        const auto share = static_cast<int>(node.shares >> 3 * among[child] & 7);
        const bool is_left = place[child] < share;
        children[child] = moves ? (is_left ? left : right) : children[child];
        among[child] = moves ? (is_left ? share : among[child] - share) : 1;
        place[child] -= is_left ? 0 : share;
        descends |= among[child] > 1;
      }
    }
  }
};

}  // namespace mortree::detail
