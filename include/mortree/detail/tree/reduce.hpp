#pragma once

#include <cstddef>

#include <mortree/atomic.hpp>
#include <mortree/detail/tree/tree_storage.hpp>
#include <mortree/for_each.hpp>

// A bottom-up reduction (Karras 2012, "Maximizing Parallelism in the Construction of BVHs, Octrees,
// and k-d Trees"). One launch finds each node's parent. In the next, a thread folds each leaf and
// climbs: the first to reach a node stops, and the second combines the node's two children.
namespace mortree::detail {

struct Climb {
  Index parent;
  Index arrivals;
};

/// Whether a node exists. That is false for every node once a replayed graph has made the tree
/// larger than the arrays.
template <class NodeType>
MORTREE_HOST_DEVICE bool is_within(const NodeType* nodes, Index node, std::size_t max_nodes) {
  return node < nodes[0].skip && static_cast<std::size_t>(nodes[0].skip) <= max_nodes;
}

template <class NodeType>
struct FindParents {
  const NodeType* nodes;
  Climb* climbs;
  std::size_t max_nodes;
  FaultRecord* faults;

  MORTREE_HOST_DEVICE void operator()(Index node) const {
    if (node == 0 && static_cast<std::size_t>(nodes[0].skip) > max_nodes) {
      report(faults, Fault::stale_view);
    }
    if (!is_within(nodes, node, max_nodes) || nodes[node].skip == node + 1) return;
    climbs[node].arrivals = 0;
    climbs[node + 1].parent = node;
    climbs[nodes[node + 1].skip].parent = node;
  }
};

template <class NodeType, class Value, class ValueOfSlot, class Combine>
struct FoldAndClimb {
  const NodeType* nodes;
  Climb* climbs;
  std::size_t max_nodes;
  Value* values;
  ValueOfSlot value_of;
  Combine combine;

  MORTREE_ANY_CALLBACK
  MORTREE_HOST_DEVICE void operator()(Index node) const {
    if (!is_within(nodes, node, max_nodes) || nodes[node].skip != node + 1) return;
    Value value = value_of(nodes[node].first);
    for (Index slot = nodes[node].first + 1; slot < nodes[node + 1].first; ++slot) {
      value = combine(value, value_of(slot));
    }
    values[node] = value;

    // Both children climb to the parent and only the second goes on, so each value is written
    // once, after both of its children (Karras 2012).
    while (node != 0) {
      node = climbs[node].parent;
      if (arrive(&climbs[node].arrivals) == 0) return;
      values[node] = combine(values[node + 1], values[nodes[node + 1].skip]);
    }
  }
};

template <class View, class ValueOf>
struct ValueOfPrimitive {
  View tree;
  ValueOf value_of;

  MORTREE_ANY_CALLBACK
  MORTREE_HOST_DEVICE auto operator()(Index slot) const {
    return value_of(tree.permutation[slot], tree.primitives[slot]);
  }
};

template <class Backend, class Tree, class Value, class ValueOfSlot, class Combine>
void reduce_nodes(const Backend& backend, const Tree& tree,
                  Span<Value, typename Backend::Memory> values, const ValueOfSlot& value_of,
                  const Combine& combine) {
  using NodeType = typename Tree::NodeType;
  const TreeArrays& arrays = Access::storage(tree).arrays();
  const auto* nodes = static_cast<const NodeType*>(arrays.nodes);
  const std::size_t max_nodes = tree.max_nodes();
  require_at_least("the array of node values (see max_nodes)", values.size(), max_nodes);
  const auto lock = lock_scratch(backend);
  auto* climbs = scratch_array<Climb>(backend, Scratch::stage, max_nodes);
  for_each(backend, max_nodes, FindParents<NodeType>{nodes, climbs, max_nodes, arrays.faults});
  for_each(backend, max_nodes,
           FoldAndClimb<NodeType, Value, ValueOfSlot, Combine>{nodes, climbs, max_nodes,
                                                               values.data(), value_of, combine});
}

}  // namespace mortree::detail
