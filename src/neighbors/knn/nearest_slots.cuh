#pragma once

#include <mortree/detail/neighbors/reach.cuh>
#include <mortree/detail/neighbors/warp_walk.cuh>

// The order in which a warp meets the candidates for its nearest.
//
// If the queries are the tree's own points, the slots around them come first. These *seeds* give
// each lane a tight limit before any node is read. Then the warp descends as one, to the child that
// more lanes prefer, and stacks the other if any lane needs both. A subtree of up to 31 nodes is
// tested at once, against the warp's region. No slot is handed out twice.
//
// The stack has one entry in each lane. If it overflows, or the walk passes its budget of steps,
// the walk ends early, and says so.
namespace mortree::detail {

/// With IsWhole, `slots` must be all of the tree's. All lanes make each call together.
template <class T, int D, bool IsWhole>
class NearestSlots {
 public:
  /// The seeds are up to `seeds` slots, around the 32 from `first_slot`.
  __device__ NearestSlots(const BvhView<Vec<T, D>>& tree, const SlotRange& slots, Index first_slot,
                          int seeds, int budget)
      : nodes_(tree.nodes),
        slot_begin_(slots.begin),
        slot_end_(slots.end),
        seed_begin_(greater(first_slot - (seeds - 32) / 2, slots.begin)),
        seed_end_(seed_begin_ + lesser(seeds, lesser(tree.size(), slots.end) - seed_begin_)),
        next_(seed_begin_),
        end_(seed_end_),
        stacked_(slots.root),
        leaves_(tree, slots),
        budget_(budget) {}

  __device__ bool is_seeding() const { return !has_started_; }
  __device__ bool is_past_seeds() const { return !has_started_ && next_ >= end_; }
  __device__ bool has_overflowed() const { return depth_ > 32 || budget_ < 0; }

  /// Gives the next slots, 32 at most, or false at the end. `point` and `limit` are this lane's.
  __device__ bool next(const Vec<T, D>& point, T limit, const Region<T, D>& region, Index& first,
                       Index& end) {
    while (has_started_ || next_ >= end_) {
      if (seed_begin_ <= next_ && next_ < seed_end_) next_ = seed_end_;
      if (next_ < end_) break;
      if (leaves_.has_run()) {
        leaves_.take_run(next_, end_);
      } else if (--budget_ >= 0 && find_subtree(point, limit)) {
        leaves_.test_nodes([&](Index, const Box<T, D>& box) { return region.touches(box); });
      } else {
        return false;
      }
    }
    if (--budget_ < 0) return false;
    first = next_;
    end = next_ += lesser(32, (next_ < seed_begin_ ? lesser(seed_begin_, end_) : end_) - next_);
    return true;
  }

 private:
  /// Descends to the next small subtree that any lane needs. Returns false if there is none.
  __device__ bool find_subtree(const Vec<T, D>& point, T limit) {
    has_started_ = true;
    while (depth_ > 0) {
      Index index = __shfl_sync(all_lanes, stacked_, --depth_);
      Node<T, D> node = nodes_[index];
      Node<T, D> left = nodes_[index + 1];
      bool is_needed = any_lane(distance_squared(point, node.box) <= limit);

      while (is_needed && node.skip - index > nodes_at_once) {
        const Node<T, D> right = nodes_[left.skip];
        const T to_left = distance_squared(point, left.box);
        const T to_right = distance_squared(point, right.box);
        const unsigned need_left =
            __ballot_sync(all_lanes, to_left <= limit && (IsWhole || right.first > slot_begin_));
        const unsigned need_right =
            __ballot_sync(all_lanes, to_right <= limit && (IsWhole || right.first < slot_end_));
        const unsigned prefer_right = __ballot_sync(all_lanes, to_right < to_left);
        const bool goes_right =
            (!IsWhole && need_left == 0) ||
            __popc(need_right & prefer_right) > __popc(need_left & ~prefer_right);
        if (need_left != 0 && need_right != 0) {
          if (lane() == depth_) stacked_ = goes_right ? index + 1 : left.skip;
          if (++depth_ > 32) return false;
        }
        is_needed = (need_left | need_right) != 0;
        index = goes_right ? left.skip : index + 1;
        node.skip = goes_right ? right.skip : left.skip;
        left = nodes_[index + 1];
      }
      if (!is_needed) continue;
      leaves_.start(index, node.skip);
      return true;
    }
    return false;
  }

  const Node<T, D>* nodes_;
  Index slot_begin_, slot_end_;
  Index seed_begin_, seed_end_;
  Index next_, end_;
  Index stacked_;  ///< Lane i holds entry i of the warp's stack, which starts with the root.
  LeafScan<T, D> leaves_;
  int budget_;
  int depth_ = 1;
  bool has_started_ = false;
};

}  // namespace mortree::detail
