#pragma once

#include <mortree/detail/tree/tree_storage.hpp>
#include <mortree/traverse.hpp>

// Where the walks through one system of a batch start.
//
// A leaf may hold parts of several systems, so a system is no subtree. Both of its nodes lie on the
// path to the leaf that has its first slot. `root` is the last node on that path which holds all
// the system's slots. `first_node` is the last right child below that, or else `root`: from there
// on, a walk in preorder meets no leaf before the system's first.
namespace mortree::detail {

/// Sets `root` and `first_node`, by a descent from the node `top`, which must hold all the slots.
/// Calls `on_root(node)` for each node below that which holds them all too.
MORTREE_ANY_CALLBACK
template <class OnRoot>
MORTREE_HOST_DEVICE void find_system_nodes(const RadixNode* links, Index top, SlotRange& slots,
                                           const OnRoot& on_root) {
  slots.root = slots.first_node = top;
  bool holds_all = true;
  for (Index node = top; links[node].skip != node + 1;) {
    const Index right = links[node + 1].skip;
    const Index middle = links[right].first;
    const bool goes_right = middle <= slots.begin;
    holds_all = holds_all && (goes_right || slots.end <= middle);
    node = goes_right ? right : node + 1;
    if (holds_all) {
      slots.root = node;
      on_root(node);
    }
    if (holds_all || goes_right) slots.first_node = node;
  }
}

/// The kernel of a build, in which each system descends from the tree's root.
template <class T, int D>
struct FindSystemNodes {
  TreeArrays tree;
  System<T, D>* systems;

  MORTREE_HOST_DEVICE void operator()(Index system) const {
    if (tree.header->count == 0) return;
    find_system_nodes(tree.links, 0, systems[system].slots, [](Index /*node*/) {});
  }
};

}  // namespace mortree::detail
