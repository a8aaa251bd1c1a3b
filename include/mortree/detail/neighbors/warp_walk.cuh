#pragma once

#include <mortree/detail/core/warp.cuh>
#include <mortree/traverse.hpp>

// One walk for a whole warp, which finds the slots near its queries, in order.
//
// The lanes share out the nodes, not the queries. At the top of the tree they spread over several
// levels at once, which leaves up to 32 subtrees in reach. Each of those is a range of nodes in
// preorder, which the lanes test 31 at a time, one each.
//
// `nears_warp(node, box)` says whether any query may need a node, and may err towards yes.
// `nears_lane(node, box)` says so for this lane's query alone. A leaf that some query needs passes
// both, as do all its ancestors, so it is never skipped. All lanes make each call together.
namespace mortree::detail {

/// The most nodes that a warp tests at once. The last lane reads where their slots end.
inline constexpr Index nodes_at_once = 31;

/// Goes through a range of nodes. Preorder lets the lanes test consecutive ones at once: a leaf
/// that passes needs no word from its ancestors, and a node that fails and reaches past the lanes'
/// nodes says where the next test starts.
template <class T, int D>
class LeafScan {
 public:
  __device__ LeafScan(const BvhView<Vec<T, D>>& tree, const SlotRange& slots)
      : nodes_(tree.nodes), slot_begin_(slots.begin), slot_end_(slots.end) {}

  __device__ void start(Index first_node, Index end_node) {
    next_node_ = first_node;
    node_end_ = end_node;
  }

  __device__ bool has_nodes() const { return next_node_ < node_end_; }
  __device__ bool has_run() const { return wanted_ != 0; }

  /// Takes the next run of slots: those of consecutive leaves that passed the last test.
  __device__ void take_run(Index& first, Index& end) {
    const int from = lowest_lane(wanted_);
    const int to = lowest_lane(unwanted_ >> from << from);
    first = greater(__shfl_sync(all_lanes, first_, from), slot_begin_);
    end = lesser(__shfl_sync(all_lanes, first_, to), slot_end_);
    wanted_ = wanted_ >> to << to;
  }

  /// Tests the next nodes of the range. The runs of the last test must have been taken.
  template <class NearsWarp, class NearsLane = std::nullptr_t>
  __device__ void test_nodes(const NearsWarp& nears_warp, const NearsLane& nears_lane = {}) {
    const Index base = next_node_;
    const Index index = base + lesser(lane(), node_end_ - base);
    const Node<T, D> node = nodes_[index];
    // A marker is not tested. It only ends the slots of the node before it.
    const bool is_marker = lane() == nodes_at_once || index == node_end_;
    const bool is_past = node.first >= slot_end_;
    const bool passes = !is_marker & !is_past & nears_warp(is_marker ? base : index, node.box);
    const Index skip = is_past ? node_end_ : node.skip;

    // The first lane whose node leads out of these 31 ends the test.
    unsigned leaving =
        __ballot_sync(all_lanes, !passes && (skip - base > nodes_at_once || is_marker));
    if constexpr (!std::is_null_pointer_v<NearsLane>) {
      unsigned large = __ballot_sync(all_lanes, passes && skip - index > large_subtree);
      for (; large != 0; large &= large - 1) {
        const Index tested = base + lowest_lane(large);
        if (any_lane(nears_lane(tested, nodes_[tested].box))) continue;
        leaving |= large & (0U - large);
        break;
      }
    }
    const int last = lowest_lane(leaving);
    next_node_ = __shfl_sync(all_lanes, is_marker ? index : skip, last);

    const bool is_leaf = node.skip == index + 1;
    wanted_ = __ballot_sync(all_lanes, is_leaf && passes && lane() < last);
    unwanted_ = __ballot_sync(all_lanes, (is_leaf && !passes) || lane() >= last);
    first_ = node.first;
  }

 private:
  /// The warp's boxes may take in a dense cluster that no query is near, so subtrees of more nodes
  /// than this are tested against each query.
  static constexpr Index large_subtree = 256;

  const Node<T, D>* nodes_;
  Index slot_begin_, slot_end_;
  Index next_node_ = 0;
  Index node_end_ = 0;
  // From the last test.
  Index first_ = 0;        ///< The first slot of this lane's node.
  unsigned wanted_ = 0;    ///< The lanes with a leaf that passed, and has not been taken.
  unsigned unwanted_ = 0;  ///< The lanes at which a run ends.
};

struct alignas(8) NodeRange {
  Index root, end;  ///< A subtree, or in preorder several.
};

using NodeRanges = NodeRange[32];

/// Writes the subtrees to scan, in order, and returns their number. Few nodes near the top are in
/// reach, so each round shares the lanes among those, and a lane's low bits spell its turns on the
/// way down from its node.
template <class T, int D, class NearsWarp>
__device__ int find_subtrees(const BvhView<Vec<T, D>>& tree, const SlotRange& slots,
                             const NearsWarp& nears_warp, NodeRanges& subtrees) {
  const Node<T, D>* nodes = tree.nodes;
  int count = 1;
  __syncwarp();
  NodeRange own{slots.root, nodes[slots.root].skip};
  if (lane() == 0) subtrees[0] = own;
  __syncwarp();
  for (bool has_large = own.end - own.root > nodes_at_once; has_large && count <= 16;) {
    // The most levels that `count` subtrees can go down with a lane for each descendant.
    const int levels = __clz(count - 1) - 27;
    bool is_kept = lane() >> levels < count;
    own = subtrees[is_kept ? lane() >> levels : 0];
    for (int turn = 1 << (levels - 1); turn != 0; turn /= 2) {
      const bool goes_right = (lane() & turn) != 0;
      if (own.end - own.root <= nodes_at_once) {
        is_kept = is_kept && !goes_right;
        continue;
      }
      const Index right = nodes[own.root + 1].skip;
      own = goes_right ? NodeRange{right, own.end} : NodeRange{own.root + 1, right};
    }
    const Node<T, D> node = nodes[own.root];
    is_kept = is_kept && node.first < slots.end && own.end > slots.first_node &&
              nears_warp(own.root, node.box);
    const unsigned kept = __ballot_sync(all_lanes, is_kept);
    __syncwarp();
    if (is_kept) subtrees[lanes_below(kept)] = own;
    __syncwarp();
    count = __popc(kept);
    has_large = any_lane(is_kept && own.end - own.root > nodes_at_once);
  }
  return count;
}

/// Scans some subtrees in turn.
template <class T, int D>
class WarpWalk {
 public:
  __device__ WarpWalk(const BvhView<Vec<T, D>>& tree, const SlotRange& slots,
                      const NodeRange* subtrees, int count)
      : leaves_(tree, slots), subtrees_(subtrees), count_(count) {}

  /// Gives the next slots, 32 at most, or false at the end.
  template <class NearsWarp, class NearsLane>
  __device__ bool next(const NearsWarp& nears_warp, const NearsLane& nears_lane, Index& first,
                       Index& end) {
    while (next_ >= end_) {
      if (leaves_.has_run()) {
        leaves_.take_run(next_, end_);
      } else if (leaves_.has_nodes()) {
        leaves_.test_nodes(nears_warp, nears_lane);
      } else if (done_ < count_) {
        const NodeRange subtree = subtrees_[done_++];
        leaves_.start(subtree.root, subtree.end);
      } else {
        return false;
      }
    }
    first = next_;
    end = next_ += lesser(32, end_ - next_);
    return true;
  }

 private:
  LeafScan<T, D> leaves_;
  const NodeRange* subtrees_;
  int count_;
  int done_ = 0;
  Index next_ = 0;
  Index end_ = 0;
};

}  // namespace mortree::detail
