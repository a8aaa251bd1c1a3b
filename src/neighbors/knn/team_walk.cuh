#pragma once

#include "neighbors/knn/warp_pool.cuh"

// A whole warp's walk for the nearest of one query.
//
// The warp sees the tree five levels at a time: opening a node gives each lane one descendant, and
// its distance. It takes the nearest of those, and either reads its primitives, 32 at a time, or
// stacks the rest and opens it. Of nodes at one distance, the one with the least id comes first.
//
// The longer a walk has taken, the less the tree is pruning, as at the centre of a sphere. So ever
// larger nodes are read whole, which is far quicker for each primitive.
namespace mortree::detail {

/// All lanes make each call together.
template <class Primitive>
class TeamWalk {
 public:
  using T = ScalarOf<Primitive>;

  __device__ TeamWalk(const BvhView<Primitive>& tree, const ImageDistances<Primitive>& distances,
                      WarpPool<T>& pool, Index excluded)
      : tree_(tree), distances_(distances), pool_(pool), excluded_(excluded) {}

  /// Offers the pool all that may get in. Nodes of up to `grain` primitives are read whole. Adds to
  /// `steps`, and returns false once they pass the budget.
  __device__ bool run(Index grain, int& steps, int budget) {
    // Each lane stacks its own nodes. A tree too deep for this has its deepest part read whole.
    constexpr int most_levels = 64;
    Branch stack[most_levels];
    int depth = 0;
    Branch own = branch(distances_.slots().root, lane() == 0);
    while (steps <= budget) {
      const Index node = take_nearest(own);
      if (node == no_id) {
        pool_.tighten();
        if (depth == 0) return true;
        own = stack[--depth];
        continue;
      }
      const Index end_node = tree_.nodes[node].skip;
      const Index first = greater(tree_.nodes[node].first, distances_.slots().begin);
      const Index end = lesser(tree_.nodes[end_node].first, distances_.slots().end);
      if (end_node == node + 1 || end - first - grain <= 2 * steps || depth == most_levels) {
        read(first, end);
        steps += (end - first) / 128;
      } else {
        if (any_lane(own.distance < infinity<T>())) stack[depth++] = own;
        own = open(node, end_node);
      }
      ++steps;
    }
    return false;
  }

 private:
  /// A node that waits its turn. A lane with none has an infinite distance.
  struct Branch {
    Index node;
    T distance;
  };

  __device__ Branch branch(Index node, bool is_own) const {
    const BoxOf<Primitive> box = tree_.nodes[node].box;
    // A later part of a long row has no use for what is nearer than the earlier parts.
    const T floor = pool_.floor().squared_distance;
    if (!is_own || (floor > 0 && distances_.at_most(box) < floor)) return {node, infinity<T>()};
    return {node, distances_.to_node(node, box, pool_.worst())};
  }

  /// The bits of a lane's number spell its turns on the way down. It stops at a node of about a
  /// warp's worth of primitives.
  __device__ Branch open(Index node, Index end_node) const {
    const auto small = static_cast<Index>(__fdividef(32.0F * static_cast<float>(tree_.node_count()),
                                                     static_cast<float>(tree_.size())));
    bool is_own = true;
#pragma unroll
    for (int turn = 16; turn != 0; turn /= 2) {
      const bool goes_right = (lane() & turn) != 0;
      if (end_node - node <= (turn == 16 ? 1 : greater(small, 1))) {
        is_own = is_own && !goes_right;
        continue;
      }
      const Index right = tree_.nodes[node + 1].skip;
      node = goes_right ? right : node + 1;
      end_node = goes_right ? end_node : right;
    }
    return branch(node, is_own);
  }

  /// Takes the nearest of the lanes' nodes, or gives `no_id` if none of them can beat the worst.
  __device__ Index take_nearest(Branch& own) const {
    const NearestEntry<T> worst = pool_.worst();
    const T least = -greatest_of_lanes(-own.distance);
    if (least > worst.squared_distance || least == infinity<T>()) return no_id;
    unsigned nearest = __ballot_sync(all_lanes, own.distance == least);
    if (__popc(nearest) > 1 || least == worst.squared_distance) {
      const Index own_id = own.distance == least ? tree_.least_ids[own.node] : max_count;
      const NearestEntry<T> best{least_of_lanes(own_id), least};
      if (!best.is_before(worst)) return no_id;
      nearest = __ballot_sync(all_lanes, own_id == best.id);
    }
    if (lane() == lowest_lane(nearest)) own.distance = infinity<T>();
    return __shfl_sync(all_lanes, own.node, lowest_lane(nearest));
  }

  /// Whether none of the 128 slots from `first` is within the limit. Four reads are in flight.
  __device__ bool are_all_far(Index first) const {
    T least = infinity<T>();
#pragma unroll
    for (int i = 0; i < 4; ++i)
      least = lesser(least, distances_.at_least(tree_.primitives[first + 32 * i + lane()]));
    return !any_lane(least <= pool_.worst().squared_distance);
  }

  __device__ void read(Index first, Index end) {
#pragma unroll 1
    for (; first < end; first += lesser(32, end - first)) {
      if constexpr (is_point<Primitive>) {
        while (end - first > 256 && are_all_far(first)) first += 128;
      }
      const Index slot = first + lesser(lane(), end - first - 1);
      const Primitive shape = tree_.primitives[slot];
      const Index id = tree_.permutation[slot];
      const T least = distances_.at_least(shape);
      const bool is_near =
          lane() < end - first && least <= pool_.worst().squared_distance && id != excluded_;
      if (any_lane(is_near))
        pool_.offer(is_near, {id, is_near ? distances_.to_slot(slot, shape, least) : least});
    }
  }

  const BvhView<Primitive>& tree_;
  const ImageDistances<Primitive>& distances_;
  WarpPool<T>& pool_;
  Index excluded_;
};

}  // namespace mortree::detail
