#pragma once

#include <mortree/ray_bvh.hpp>

#include "rays/clusters.hpp"
#include "rays/wide_node.hpp"

// From a binary tree to wide nodes. They are drafted from the top down, in the order of the
// atomics; a scan over what each holds then numbers them the same way on every run.
namespace mortree::detail {

using Children = Subtree[wide_children];

/// The radix tree, with leaves of up to four that open into pairs. A subtree of one or two is known
/// by its first slot, and any other by its node.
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

  /// The slot at which a subtree splits: it differs between them.
  MORTREE_HOST_DEVICE Index key(Subtree tree) const {
    const Index node = tree.index();
    if (radix.nodes[node].skip == node + 1) return radix.nodes[node].first + 2;
    return radix.nodes[radix.nodes[node + 1].skip].first;
  }

  /// Opens the largest child until the node is full.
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

/// The tree of clusters, which knows the best children for each node.
template <class T>
struct ClusterSource {
  BvhView<Box<T, 3>> radix;
  const BinaryNode<T>* nodes;
  const ClusterName* lists;

  MORTREE_HOST_DEVICE Subtree root() const { return lists[0].subtree; }
  MORTREE_HOST_DEVICE Box<T, 3> box(Subtree tree) const {
    return *(tree.size() == 1 ? &radix.primitives[tree.index()] : &nodes[tree.index()].box);
  }
  MORTREE_HOST_DEVICE Index slot(Subtree leaf, int k) const {
    if (leaf.size() == 1) return leaf.index();
    return k == 0 ? nodes[leaf.index()].left.index() : leaf.index();
  }
  MORTREE_HOST_DEVICE Index key(Subtree tree) const { return tree.index(); }

  // Each child finds its own way down, so that the reads of all eight are in flight together.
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

/// A wide node that is yet to be opened. It is written and read in one piece.
struct alignas(8) Sprout {
  Subtree subtree;
  Index parent;  ///< A draft.
};

struct alignas(16) Draft {
  Sprout from;
  Index rank;         ///< Among the parent's children that are nodes.
  Index first_draft;  ///< Of those children.
  Children children;
};

/// The last three arrays are all zero at first.
struct Drafts {
  Draft* drafts;
  Index* slot_references;
  std::uint64_t* counts;    ///< The number of drafts, and a word for keeping track on the way.
  unsigned* tickets;        ///< On the GPU, how many drafts threads have undertaken to open.
  std::uint64_t* sprouts;   ///< By draft: the bits of a Sprout.
  std::uint64_t* contents;  ///< By key: a draft's nodes in the high half, and its slots in the low.

  MORTREE_HOST_DEVICE Index size() const { return static_cast<Index>(counts[0]); }
};

template <class Source, class T>
MORTREE_HOST_DEVICE void load_boxes(const Source& source, const Children& children,
                                    ChildBoxes<T>& boxes) {
  MORTREE_UNROLL
  for (int child = 0; child < wide_children; ++child) {
    boxes[child] = children[child].size() > 0 ? source.box(children[child]) : Box<T, 3>::empty();
  }
}

/// Only a root can be so small that it has no inner node to be known by.
template <class Source>
MORTREE_HOST_DEVICE Index key_of(const Source& source, Subtree tree) {
  return tree.size() == 3 ? source.key(tree) : 0;
}

/// Chooses a draft's children, and sprouts those that are nodes, from `claim(count)` on.
template <class Source, class Claim>
MORTREE_HOST_DEVICE void open_draft(const Source& source, const Drafts& out, Index index,
                                    const Sprout& from, const Claim& claim) {
  Draft draft{from, 0, 0, {from.subtree}};
  if (from.subtree.size() == 3) source.open(from.subtree, draft.children);

  Index nodes = 0;
  std::uint32_t slots = 0;
  MORTREE_UNROLL
  for (const Subtree child : draft.children) {
    nodes += child.size() == 3 ? 1 : 0;
    slots += child.size() == 3 ? 0 : child.bits & 3;
  }
  Index next = draft.first_draft = claim(nodes);
  MORTREE_UNROLL
  for (const Subtree child : draft.children) {
    if (child.size() < 3) continue;
    static_cast<volatile std::uint64_t*>(out.sprouts)[next++] =
        same_bits<std::uint64_t>(Sprout{child, index});
  }
  out.drafts[index] = draft;
  out.contents[key_of(source, from.subtree)] = static_cast<std::uint64_t>(nodes) << 32 | slots;
}

/// Puts a draft's children in the order of their numbers. Slots are tested as soon as they are met,
/// so that matters only among nodes.
template <class Source, class T>
struct NumberChildren {
  Source source;
  Drafts in;

  MORTREE_HOST_DEVICE void operator()(Index index) const {
    if (index >= in.size()) return;
    Draft& draft = in.drafts[index];
    Children children;
    std::uint32_t inner = 0;
    MORTREE_UNROLL
    for (int child = 0; child < wide_children; ++child) {
      children[child] = draft.children[child];
      inner |= children[child].size() == 3 ? 1U << child : 0;
    }
    if (count_ones(inner) < 2) return;

    ChildBoxes<T> boxes;
    load_boxes(source, children, boxes);
    const std::uint32_t numbers = number_children(boxes, inner);
    std::uint32_t inner_numbers = 0;
    MORTREE_UNROLL
    for (int child = 0; child < wide_children; ++child) {
      inner_numbers |= (inner >> child & 1) << (numbers >> 4 * child & 7);
    }
    Index next = draft.first_draft;
    MORTREE_UNROLL
    for (int child = 0; child < wide_children; ++child) {
      const std::uint32_t number = numbers >> 4 * child & 7;
      draft.children[number] = children[child];
      if (children[child].size() < 3) continue;
      in.drafts[next++].rank = count_ones(inner_numbers & ((1U << number) - 1));
    }
  }
};

template <class Source, class T>
struct EmitWideNodes {
  Source source;
  Drafts in;  ///< With `contents` scanned.
  WideArrays<T> tree;

  MORTREE_HOST_DEVICE Index first_child(const Draft& draft) const {
    return 1 + static_cast<Index>(in.contents[key_of(source, draft.from.subtree)] >> 32);
  }
  MORTREE_HOST_DEVICE Index position(const Draft& draft) const {
    return draft.from.parent == no_id ? 0 : first_child(in.drafts[draft.from.parent]) + draft.rank;
  }

  MORTREE_HOST_DEVICE void operator()(Index index) const {
    if (index >= in.size()) return;
    const Draft draft = in.drafts[index];
    ChildBoxes<T> boxes;
    load_boxes(source, draft.children, boxes);
    WideNode<T> node{};
    const Box<T, 3> box = set_boxes(node, boxes);
    node.first_child = first_child(draft);
    node.first_slot =
        static_cast<Index>(in.contents[key_of(source, draft.from.subtree)] & 0xFFFFFFFF);

    const Index at = position(draft);
    Index next_child = node.first_child;
    Index next_slot = node.first_slot;
    MORTREE_UNROLL
    for (int number = 0; number < wide_children; ++number) {
      const Subtree child = draft.children[number];
      node.masks |= (child.size() == 3 ? 0x10000 : (1U << child.size()) - 1) << 2 * number;
      if (child.size() == 3) {
        tree.parents[next_child++] = at;
      } else if (child.size() > 0) {
        in.slot_references[next_slot++] = source.slot(child, 0);
        if (child.size() == 2) in.slot_references[next_slot++] = source.slot(child, 1);
      }
    }
    tree.nodes[at] = node;
    if (index > 0) return;
    tree.parents[0] = no_id;
    tree.header->bounds = box;
    tree.header->node_count = in.size();
    tree.header->slot_count = source.radix.size();
  }
};

}  // namespace mortree::detail
