#pragma once

#include "query/group.cuh"

namespace mortree::detail {

/// Finds the slots near a group, in order. Preorder lets the lanes test 31 consecutive nodes at
/// once: a leaf that passes needs no word from its ancestors, and a node that fails and reaches
/// past the batch says where the next one starts.
template <class T, int D>
class GroupWalk {
 public:
  /// Leaves out the slots from `slot_end` on.
  __device__ GroupWalk(const BvhView<Vec<T, D>>& tree, Index slot_end)
      : nodes_(tree.nodes), node_count_(tree.node_count()), slot_end_(slot_end) {}

  /// False at the end. Otherwise gives this lane a slot, or `no_id`.
  __device__ bool next(const Reach<T, D>& reach, const Vec<T, D>& point, T square, Index& slot) {
    while (next_ >= end_) {
      if (wanted_ != 0) {
        take_run();
      } else if (batch_ < node_count_) {
        test_batch(reach, point, square);
      } else {
        return false;
      }
    }
    slot = lane() < end_ - next_ ? next_ + lane() : no_id;
    next_ += lesser(32, end_ - next_);
    return true;
  }

 private:
  /// The group's boxes may take in a dense cluster that no member is near, so subtrees of more
  /// nodes than this are tested against each member.
  static constexpr Index large_subtree = 256;

  __device__ void test_batch(const Reach<T, D>& reach, const Vec<T, D>& point, T square) {
    const Index base = batch_;
    const Index index = base + lesser(lane(), node_count_ - base);
    const Node<T, D> node = nodes_[index];
    const bool is_marker = lane() == 31 || index == node_count_;
    const bool is_past = node.first >= slot_end_;
    const bool passes = !is_marker && !is_past && reach.touches(node.box);
    const Index skip = is_past ? node_count_ : node.skip;

    unsigned leaving = __ballot_sync(all_lanes, !passes && (skip - base > 31 || is_marker));
    unsigned large = __ballot_sync(all_lanes, passes && skip - index > large_subtree);
    for (; large != 0; large &= large - 1) {
      const Node<T, D> tested = nodes_[base + lowest_lane(large)];
      if (any_lane(distance_squared(point, tested.box) <= square)) continue;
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
    next_ = __shfl_sync(all_lanes, first_, from);
    end_ = lesser(__shfl_sync(all_lanes, first_, to), slot_end_);
    wanted_ = wanted_ >> to << to;
  }

  const Node<T, D>* nodes_;
  Index node_count_;
  Index slot_end_;
  Index batch_ = 0;
  Index first_ = 0;  ///< Of this lane's node in the last batch.
  unsigned wanted_ = 0;
  unsigned unwanted_ = 0;
  Index next_ = 0;
  Index end_ = 0;
};

/// Calls `take(window)` for all points before `slot_end` that may be within `square` of a member,
/// in slot order, until it returns Walk::stop. Candidates are named by `ids[slot]`, or by slot.
template <class T, int D, class Take>
__device__ Walk for_each_window(const BvhView<Vec<T, D>>& tree, const Index* ids,
                                const Member<T, D>& self, T square, Index slot_end,
                                const Take& take) {
  __shared__ typename Window<T, D>::Storage storage[group_warps];
  Window<T, D> window(tree.primitives, ids, storage[threadIdx.x / 32]);
  const Reach<T, D> reach(self, square);
  GroupWalk<T, D> walk(tree, slot_end);
  for (bool has_more = true; has_more || !window.is_empty();) {
    Index slot = no_id;
    has_more = has_more && walk.next(reach, self.point, self.is_live ? square : -1, slot);
    if (has_more) window.add(slot, reach);
    if (has_more && !window.is_full()) continue;
    if (call(take, window) == Walk::stop) return Walk::stop;
    window.advance();
  }
  return Walk::proceed;
}

/// Negative just for the candidates within `square` of a live member.
template <class T, int D>
struct Excess {
  Vec<T, D> point;
  T beyond;

  __device__ Excess(const Member<T, D>& self, T square)
      : point(self.point), beyond(self.is_live ? std::nextafter(square, infinity<T>()) : -1) {}
  __device__ T operator()(const Candidate<T, D>& candidate) const {
    return distance_squared(point, candidate.point) - beyond;
  }
};

}  // namespace mortree::detail
