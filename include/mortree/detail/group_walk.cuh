#pragma once

#include <mortree/detail/warp.cuh>
#include <mortree/view.hpp>

namespace mortree::detail {

/// Finds the slots near a group, in order, in two steps.
///
/// Few nodes near the top are in reach, so the lanes first spread over several levels below all of
/// them at once. Then, in each subtree that is left, preorder lets them test 31 consecutive nodes
/// at once: a leaf that passes needs no word from its ancestors, and a node that fails and reaches
/// past the batch says where the next one starts.
template <class T, int D>
class GroupWalk {
 public:
  struct alignas(8) Subtree {
    Index root, end;
  };
  using Storage = Subtree[32];

  template <class NearsGroup>
  __device__ GroupWalk(const BvhView<Vec<T, D>>& tree, const SlotRange& slots, Storage& subtrees,
                       const NearsGroup& nears_group)
      : nodes_(tree.nodes), slot_begin_(slots.begin), slot_end_(slots.end), subtrees_(subtrees) {
    __syncwarp();
    Subtree own{slots.root, nodes_[slots.root].skip};
    if (lane() == 0) subtrees_[0] = own;
    __syncwarp();
    for (bool has_large = own.end - own.root > 31; has_large && subtree_count_ <= 16;) {
      const int levels = __clz(subtree_count_ - 1) - 27;
      bool is_kept = lane() >> levels < subtree_count_;
      own = subtrees_[is_kept ? lane() >> levels : 0];
      for (int turn = 1 << (levels - 1); turn != 0; turn /= 2) {
        const bool goes_right = (lane() & turn) != 0;
        if (own.end - own.root <= 31) {
          is_kept = is_kept && !goes_right;
          continue;
        }
        const Index right = nodes_[own.root + 1].skip;
        own = goes_right ? Subtree{right, own.end} : Subtree{own.root + 1, right};
      }
      const Node<T, D> node = nodes_[own.root];
      is_kept = is_kept && node.first < slot_end_ && own.end > slots.first_node &&
                nears_group(own.root, node.box);
      const unsigned kept = __ballot_sync(all_lanes, is_kept);
      __syncwarp();
      if (is_kept) subtrees_[lanes_below(kept)] = own;
      __syncwarp();
      subtree_count_ = __popc(kept);
      has_large = any_lane(is_kept && own.end - own.root > 31);
    }
  }

  /// Gives the next slots, 32 at most, or false at the end. `nears_group(node, box)` may err
  /// towards yes, and `nears_member(node, box)` is about this lane's query.
  template <class NearsGroup, class NearsMember>
  __device__ bool next(const NearsGroup& nears_group, const NearsMember& nears_member, Index& first,
                       Index& end) {
    while (next_ >= end_) {
      if (wanted_ != 0) {
        take_run();
      } else if (batch_ < node_end_) {
        test_batch(nears_group, nears_member);
      } else if (subtrees_done_ < subtree_count_) {
        const Subtree subtree = subtrees_[subtrees_done_++];
        batch_ = subtree.root;
        node_end_ = subtree.end;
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
    const Index index = base + lesser(lane(), node_end_ - base);
    const Node<T, D> node = nodes_[index];
    const bool is_marker = lane() == 31 || index == node_end_;
    const bool is_past = node.first >= slot_end_;
    const bool passes = !is_marker && !is_past && nears_group(index, node.box);
    const Index skip = is_past ? node_end_ : node.skip;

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
  Index slot_begin_, slot_end_;
  Storage& subtrees_;
  int subtree_count_ = 1;
  int subtrees_done_ = 0;
  Index batch_ = 0;
  Index node_end_ = 0;
  Index first_ = 0;  ///< Of this lane's node in the last batch.
  unsigned wanted_ = 0;
  unsigned unwanted_ = 0;
  Index next_ = 0;
  Index end_ = 0;
};

}  // namespace mortree::detail
