#pragma once

#include <mortree/ray_bvh.hpp>

#include "rays/sources.hpp"
#include "rays/wide_node.hpp"

// From a binary tree to wide nodes, in four steps:
//
// 1. `open_drafts` goes from the top down. A *draft* is a wide node's choice of children, and each
//    child that is a node *sprouts* another draft. The back ends do this in cpu_stages.hpp and
//    collapse.cuh.
// 2. NumberChildren puts each draft's children in the order that rays rely on.
// 3. A scan adds up how many nodes and slots the drafts hold.
// 4. EmitWideNodes writes each node in its place, with its grid.
//
// Drafts lie in the order of the atomics, which differs from run to run. The scan goes by the keys
// of their subtrees instead, so that order leaves no trace in the tree.
namespace mortree::detail {

/// A draft that is yet to be opened. It is written and read as one word, which is never zero.
struct alignas(8) Sprout {
  Subtree subtree;
  Index parent;  ///< The parent's draft, or `no_id` for the root.
};

struct alignas(16) Draft {
  Sprout from;
  Index rank;         ///< Its place among the parent's children that are nodes.
  Index first_draft;  ///< Where the drafts of its own such children start.
  Children children;
};

/// The scratch of the four steps. A build zeroes what they need from `counts` on.
struct Drafts {
  Draft* drafts;
  Index* slot_references;   ///< By slot of the wide tree: its reference's slot in the radix tree.
  std::uint64_t* counts;    ///< The number of drafts, and then the tally of `open_sprouts`.
  unsigned* tickets;        ///< On the GPU, how many drafts threads have undertaken to open.
  std::uint64_t* sprouts;   ///< By draft: the bits of a Sprout.
  std::uint64_t* contents;  ///< By key: what `contents_of` gives for that draft.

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

/// A draft's key. Only the root can have under three references, and is then the only draft.
template <class Source>
MORTREE_HOST_DEVICE Index key_of(const Source& source, Subtree tree) {
  return tree.size() == 3 ? source.key(tree) : 0;
}

/// A new draft has its own subtree as its one child, and a root too small to open keeps that.
template <class Source>
MORTREE_HOST_DEVICE void choose_children(const Source& source, Draft& draft) {
  if (draft.from.subtree.size() == 3) source.open(draft.from.subtree, draft.children);
}

/// How many children are nodes, in the high half, and how many slots the others have, in the low.
/// One scan then adds up both.
MORTREE_HOST_DEVICE inline std::uint64_t contents_of(const Children& children) {
  std::uint32_t nodes = 0;
  std::uint32_t sizes = 0;
  MORTREE_UNROLL
  for (const Subtree child : children) {
    nodes += child.size() == 3 ? 1 : 0;
    sizes += child.bits & 3;
  }
  return std::uint64_t{nodes} << 32 | (sizes - 3 * nodes);
}

/// Puts a draft's children in the order of their numbers, and gives those that are nodes their
/// ranks. Slots are tested as soon as they are met, so the order matters only among nodes.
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

/// Writes a draft's node, its children's parent links and its slots' references. The root also
/// writes the header.
template <class Source, class T>
struct EmitWideNodes {
  Source source;
  Drafts in;  ///< `contents` has been scanned, and gives each draft's first child and slot.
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
