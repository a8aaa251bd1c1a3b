#pragma once

#include <mortree/detail/neighbors/reach.cuh>
#include <mortree/detail/neighbors/warp_queries.cuh>
#include <mortree/detail/neighbors/warp_walk.cuh>
#include <mortree/detail/neighbors/warp_window.cuh>

#include "neighbors/cluster/cluster.hpp"

// Joins the core points of one system at home, where distances are plain, a warp at a time.
//
// A join waits for several reads in turn, so the aim is to make few. There are three kernels:
//
//   1. `link_within_warps` finds the components among each warp's own 32 points, in registers.
//   2. PlanWarp walks the top of the tree for each warp, and lists the earlier subtrees in reach.
//   3. HomeLinker scans those, with a lane for each candidate. It queues a link for each pair of
//      sets that touch, drops most repeats, and joins 32 links at a time.
//
// Two core points in range are either in one warp, or the later one's warp meets the earlier point.
namespace mortree::detail {

/// Past this many candidates the data is dense, and lone walks, which skip cliques, do better.
inline constexpr int most_linked_candidates = 768;

/// What is known of a warp before it looks for its neighbours.
template <class T, int D>
struct WarpPlan {
  static constexpr int most_subtrees = 12;

  Region<T, D> region;
  NodeRange subtrees[most_subtrees];
  int subtree_count;
  bool has_images;  ///< Whether the warp may reach another image of a periodic cell.
};

template <class T, int D>
__device__ WarpPlan<T, D>& plan_of(const Clustering<T, D, Cuda>& job, Index warp) {
  return reinterpret_cast<WarpPlan<T, D>*>(job.roots)[warp];
}

/// The point in a slot, with its parent in place of an id. That is `no_id` unless the point is
/// core.
template <class T, int D>
__device__ Candidate<T, D> core_point(const Clustering<T, D, Cuda>& job, Index slot) {
  Candidate<T, D> own{{}, job.is_live(slot) ? job.cores.sets.parents[slot] : no_id};
  if (own.id != no_id) own.point = job.tree().primitives[slot];
  return own;
}

/// Bit i is set if `members[i]` is within range of the point. A difference has its exact sign, so
/// this needs no margin.
template <class T, int D>
__device__ unsigned members_near(const Vec<T, D>& point, const Candidate<T, D>* members,
                                 T squared_radius) {
  unsigned beyond = 0;
#pragma unroll
  for (int i = 31; i >= 0; --i) {
    beyond = __funnelshift_l(high_word(squared_radius - distance_squared(point, members[i].point)),
                             beyond, 1);
  }
  return ~beyond;
}

/// Makes each core point's parent the first of its component within the warp, and stores the warp's
/// region in its plan.
template <class T, int D>
__global__ void __launch_bounds__(32 * query_block_warps)
    link_within_warps(Clustering<T, D, Cuda> job) {
  __shared__ Candidate<T, D> members[query_block_warps][32];
  if (!job.tree().domain.is_plain_at_home()) return;
  const auto slot = static_cast<Index>(lane_item());
  const Candidate<T, D> own = members[threadIdx.x / 32][lane()] = core_point(job, slot);
  const unsigned cores = __ballot_sync(all_lanes, own.id != no_id);
  const Reach<T, D> reach(own.point, own.id != no_id ? job.search.squared_radius : -1);
  if (lane() == 0 && slot < job.size) plan_of(job, slot / 32).region = reach;
  __syncwarp();
  unsigned reached =
      members_near(own.point, members[threadIdx.x / 32], job.search.squared_radius) & cores;
  if (!any_lane(count_ones(reached) > 1)) return;

    // Each lane takes on what its neighbours reach: the transitive closure (Warshall 1962).
#pragma unroll
  for (int via = 0; via < 32; ++via) {
    const unsigned further = __shfl_sync(all_lanes, reached, via);
    if ((reached >> via & 1) != 0) reached |= further;
  }
  if (own.id != no_id) job.cores.sets.parents[slot] = slot - lane() + lowest_lane(reached);
}

/// Near the top of the tree a warp would have little to share out, so there a thread walks for a
/// whole warp.
template <class T, int D>
struct PlanWarp {
  Clustering<T, D, Cuda> job;

  __device__ void operator()(Index warp) const {
    if (!job.tree().domain.is_plain_at_home()) return;
    WarpPlan<T, D>& plan = plan_of(job, warp);
    const Region<T, D> region = plan.region;
    plan.has_images = has_images(region.boxes[0]) || has_images(region.boxes[1]);
    const Node<T, D>* nodes = job.tree().nodes;
    const Index end = nodes[0].skip;
    int count = 0;
    for (Index index = 0; index < end;) {
      const Node<T, D> node = nodes[index];
      if (node.first >= 32 * warp) break;
      const bool is_near = region.touches(node.box);
      const bool is_small = node.skip - index <= nodes_at_once;
      if (is_near && is_small) {
        // The last entry takes all the rest.
        const bool is_last = count + 1 == plan.most_subtrees;
        plan.subtrees[count++] = {index, is_last ? end : node.skip};
        if (is_last) break;
      }
      index = is_near && !is_small ? index + 1 : node.skip;
    }
    plan.subtree_count = count;
  }

  /// Whether any point in the box may have a neighbour in another image.
  __device__ bool has_images(const Box<T, D>& box) const {
    if (job.tree().domain.systems == nullptr || !is_ordered(box)) return false;
    const Vec<T, D> center = (box.min + box.max) / 2;
    const Site<T, D> site{center, {center, {}}, job.tree().domain.systems, false, false};
    // Each point is within half the diagonal of the centre. The extra hundredth covers the rounding
    // of that length, and the margins that of the centre and of the point's own distances.
    const T reach =
        job.search.radius + T(0.51) * length(box.max - box.min) + 4 * site.widest_margin({});
    const StepRange<D> images = site.images(reach);
    return images.first != images.last;
  }
};

/// Joins a warp, after `link_within_warps`, to the points in earlier slots.
template <class T, int D>
class HomeLinker {
 public:
  struct Link {
    Index own, other;
  };
  struct Storage {
    Candidate<T, D> members[32];  ///< The warp's points, with a parent in place of an id.
    unsigned kin[32];             ///< For each member, the members that have the same parent.
    Link links[64];
    typename Window<T, D, false>::Storage window;
  };

  __device__ HomeLinker(const Clustering<T, D, Cuda>& job, Storage& storage)
      : job_(job), shared_(storage) {}

  /// Returns Walk::stop where the data is dense, for lone walks to take over. The links made so far
  /// do no harm.
  __device__ Walk run(Index slot) {
    const Candidate<T, D> own = shared_.members[lane()] = core_point(job_, slot);
    shared_.kin[lane()] = __match_any_sync(all_lanes, own.id);
    cores_ = __ballot_sync(all_lanes, own.id != no_id);
    if (cores_ == 0) return Walk::proceed;

    const T squared_radius = own.id != no_id ? job_.search.squared_radius : -1;
    const Index first_slot = __shfl_sync(all_lanes, slot, 0);
    const WarpPlan<T, D>& plan = plan_of(job_, first_slot / 32);
    const Region<T, D> reach = plan.region;
    const auto nears_warp = [&](Index, const Box<T, D>& box) { return reach.touches(box); };
    const auto nears_lane = [&](Index, const Box<T, D>& box) {
      return distance_squared(own.point, box) <= squared_radius;
    };
    Window<T, D, false> window(job_.tree().primitives, nullptr, shared_.window);
    WarpWalk<T, D> walk(job_.tree(), {0, first_slot}, plan.subtrees, plan.subtree_count);
    int tested = 0;
    for (bool has_more = true; has_more || !window.is_empty();) {
      Index first = 0;
      Index end = 0;
      while (!window.is_full() && (has_more = walk.next(nears_warp, nears_lane, first, end))) {
        window.add(first, end, [&](const Candidate<T, D>& other, Index /*slot*/) {
          return reach.touches(other.point);
        });
      }
      if (tested >= most_linked_candidates) return Walk::stop;
      __syncwarp();
#pragma unroll 1
      for (int at = 0; at < window.size(); at += 32) {
        add_links(window[at + lane()], at + lane() < window.size());
      }
      tested += window.size();
      window.advance();
    }
    join_waiting();
    return Walk::proceed;
  }

 private:
  /// Queues the links from this lane's candidate to the members in range. Of the lanes that would
  /// add the same link in a round, only the first does.
  __device__ void add_links(const Candidate<T, D>& other, bool is_real) {
    const Index parent = is_real ? job_.cores.sets.parents[other.id] : no_id;
    unsigned near = members_near(other.point, shared_.members, job_.search.squared_radius) &
                    (parent != no_id ? cores_ : 0);
    if (!any_lane(near != 0)) return;
    const unsigned same_other = __match_any_sync(all_lanes, parent);
    do {
      const int member = near != 0 ? lowest_lane(near) : 0;
      const Link link{near != 0 ? shared_.members[member].id : no_id, parent};
      const bool is_first = lanes_below(same_other & __match_any_sync(all_lanes, link.own)) == 0;
      const unsigned adding = __ballot_sync(all_lanes, near != 0 && is_first);
      if ((adding >> lane() & 1) != 0) shared_.links[waiting_ + lanes_below(adding)] = link;
      waiting_ += count_ones(adding);
      near &= ~shared_.kin[member];
      if (waiting_ >= 32) join_waiting();
    } while (any_lane(near != 0));
  }

  /// Joins the last 32 links, or all if there are fewer.
  __device__ void join_waiting() {
    __syncwarp();
    const int left = greater(waiting_ - 32, 0);
    Link link = left + lane() < waiting_ ? shared_.links[left + lane()] : Link{};
    // After a loop of each lane's own, the compiler would check at every vote that they are in
    // step.
    while (any_lane(link.own != link.other)) {
      if (link.own != link.other) job_.cores.sets.approach(link.own, link.other);
      __syncwarp();
    }
    waiting_ = left;
    __syncwarp();
  }

  const Clustering<T, D, Cuda>& job_;
  Storage& shared_;
  unsigned cores_ = 0;
  int waiting_ = 0;  ///< The links in the queue.
};

}  // namespace mortree::detail
