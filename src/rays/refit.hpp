#pragma once

#include <mortree/ray_bvh.hpp>

#include "rays/parts.hpp"
#include "rays/wide_node.hpp"
#include "shapes/load.hpp"

// A refit keeps each node's children and their numbers, and finds all boxes anew, in two stages.
//
// RefitSlots reloads each slot's primitive and bounds it. RefitNodes then climbs from the bottom:
// the last child to arrive at a parent fits it, so no thread waits. Exact boxes are handed up
// through scratch, since those in the nodes are rounded outwards and would grow at each level.
namespace mortree::detail {

template <class Input>
struct RefitJob {
  using Primitive = typename Input::Primitive;
  using T = ScalarOf<Primitive>;

  Input input;
  WideArrays<T> tree;
  Box<T, 3>* slot_boxes;
  Box<T, 3>* node_boxes;
  Index* arrivals;  ///< By node: how many of its child nodes are fitted. All zero at first.

  /// False if the last build failed, or was of another size.
  MORTREE_HOST_DEVICE bool has_work() const { return tree.header->input_size == input.size(); }
};

template <class Input>
struct RefitSlots {
  RefitJob<Input> job;

  MORTREE_HOST_DEVICE void operator()(Index index) const {
    using Slot = WideSlot<typename Input::Primitive>;
    if (!job.has_work()) {
      if (index == 0) report_first(job.tree.faults, Fault::nothing_to_refit);
      return;
    }
    if (index == 0) job.tree.count_change();
    if (index >= job.tree.header->slot_count) return;
    Slot& stored = static_cast<Slot*>(job.tree.slots)[index];
    const Index id = stored.id();
    const auto loaded = load(job.input, id);
    report(job.tree.faults, loaded.fault(), id);
    // A bad primitive leaves the old one, so that no box stops being finite.
    const Slot slot =
        loaded.fault() == Fault::none ? Slot::of(loaded.primitive, id, stored.part()) : stored;
    stored = slot;
    job.slot_boxes[index] = slot_bounds(slot);
  }
};

/// Climbs from each node that has only slots.
template <class T>
struct RefitNodes {
  WideArrays<T> tree;
  std::uint64_t input_size;
  const Box<T, 3>* slot_boxes;
  Box<T, 3>* node_boxes;
  Index* arrivals;

  MORTREE_HOST_DEVICE void operator()(Index index) const {
    if (tree.header->input_size != input_size || index >= tree.header->node_count) return;
    if (tree.nodes[index].inner_mask() != 0) return;
    while (true) {
      node_boxes[index] = fit(tree.nodes[index]);
      if (index == 0) break;
      index = tree.parents[index];
      if (arrive(&arrivals[index]) + 1 < count_ones(tree.nodes[index].inner_mask())) return;
    }
    tree.header->bounds = node_boxes[0];
  }

  /// Gives a node a new grid and planes, and returns its exact box.
  MORTREE_HOST_DEVICE Box<T, 3> fit(WideNode<T>& stored) const {
    WideNode<T> node = stored;
    ChildBoxes<T> boxes;
    Index child = node.first_child;
    Index slot = node.first_slot;
    MORTREE_UNROLL
    for (int number = 0; number < wide_children; ++number) {
      const std::uint32_t bits = node.masks >> 2 * number;
      boxes[number] = Box<T, 3>::empty();
      if ((bits & 0x10000) != 0) boxes[number] = node_boxes[child++];
      if ((bits & 1) != 0) boxes[number] = slot_boxes[slot++];
      if ((bits & 2) != 0) boxes[number] = merged(boxes[number], slot_boxes[slot++]);
    }
    const Box<T, 3> box = set_boxes(node, boxes);
    node.set_turned(false);
    stored = node;
    return box;
  }
};

}  // namespace mortree::detail
