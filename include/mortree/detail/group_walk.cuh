#pragma once

#include <mortree/detail/warp.cuh>
#include <mortree/view.hpp>

namespace mortree::detail {

/// Finds the slots near a group, in order. Preorder lets the lanes test 31 consecutive nodes at
/// once: a leaf that passes needs no word from its ancestors, and a node that fails and reaches
/// past the batch says where the next one starts.
template <class T, int D>
class GroupWalk {
 public:
  __device__ GroupWalk(const BvhView<Vec<T, D>>& tree, const SlotRange& slots)
      : nodes_(tree.nodes),
        node_count_(tree.node_count()),
        slot_begin_(slots.begin),
        slot_end_(slots.end),
        batch_(slots.first_node) {}

  /// Gives the next slots, 32 at most, or false at the end. `nears_group(node, box)` may err
  /// towards yes, and `nears_member(node, box)` is about this lane's query.
  template <class NearsGroup, class NearsMember>
  __device__ bool next(const NearsGroup& nears_group, const NearsMember& nears_member, Index& first,
                       Index& end) {
    while (next_ >= end_) {
      if (wanted_ != 0) {
        take_run();
      } else if (batch_ < node_count_) {
        test_batch(nears_group, nears_member);
      } else {
        return false;
      }
    }
    first = next_;
    end = next_ += lesser(32, end_ - next_);
    return true;
  }

 private:
  /// The group's boxes may take in a dense cluster that no member is near, so subtrees of more
  /// nodes than this are tested against each member.
  static constexpr Index large_subtree = 256;

  template <class NearsGroup, class NearsMember>
  __device__ void test_batch(const NearsGroup& nears_group, const NearsMember& nears_member) {
    const Index base = batch_;
    const Index index = base + lesser(lane(), node_count_ - base);
    const Node<T, D> node = nodes_[index];
    const bool is_marker = lane() == 31 || index == node_count_;
    const bool is_past = node.first >= slot_end_;
    const bool passes = !is_marker && !is_past && nears_group(index, node.box);
    const Index skip = is_past ? node_count_ : node.skip;

    unsigned leaving = __ballot_sync(all_lanes, !passes && (skip - base > 31 || is_marker));
    unsigned large = __ballot_sync(all_lanes, passes && skip - index > large_subtree);
    for (; large != 0; large &= large - 1) {
      const Index tested = base + lowest_lane(large);
      if (any_lane(nears_member(tested, nodes_[tested].box))) continue;
      leaving |= large & (0U - large);
      break;
    }
    const int last = lowest_lane(leaving);
    batch_ = __shfl_sync(all_lanes, is_marker ? index : skip, last);

    const bool is_leaf = node.skip == index + 1;
    wanted_ = __ballot_sync(all_lanes, is_leaf && passes && lane() < last);
    unwanted_ = __ballot_sync(all_lanes, (is_leaf && !passes) || lane() >= last);
    first_ = node.first;
  }

  /// Wanted leaves in a row are one run of slots.
  __device__ void take_run() {
    const int from = lowest_lane(wanted_);
    const int to = lowest_lane(unwanted_ >> from << from);
    next_ = greater(__shfl_sync(all_lanes, first_, from), slot_begin_);
    end_ = lesser(__shfl_sync(all_lanes, first_, to), slot_end_);
    wanted_ = wanted_ >> to << to;
  }

  const Node<T, D>* nodes_;
  Index node_count_;
  Index slot_begin_, slot_end_;
  Index batch_;
  Index first_ = 0;  ///< Of this lane's node in the last batch.
  unsigned wanted_ = 0;
  unsigned unwanted_ = 0;
  Index next_ = 0;
  Index end_ = 0;
};

}  // namespace mortree::detail
