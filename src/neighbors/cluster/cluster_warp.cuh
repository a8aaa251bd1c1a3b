#pragma once

#include <mortree/detail/neighbors/warp_search.cuh>

#include "neighbors/cluster/cluster_home.cuh"

// The GPU's kernels that join core points to their neighbours in earlier slots.
//
// In one system where no point was wrapped, the kernels of cluster_home.cuh make the joins at home,
// which are nearly all. `link_images` makes the rest, by the shared walk of a neighbour list. In
// either, a warp that meets too many candidates leaves off, and each of its lanes takes a lone
// walk, which skips cliques. A join that is made twice changes nothing.
namespace mortree::detail {

/// The job, with the fields that are the same in every call set again, so that the compiler knows
/// them. Only the rule differs from the host's: the links leave out a point's own slot themselves.
template <class T, int D>
__device__ Clustering<T, D, Cuda> with_constants(Clustering<T, D, Cuda> job) {
  PointSearch<T, D>& search = job.search;
  search.names = search.queries.order = nullptr;
  search.radii = {};
  search.node_radii = nullptr;
  search.queries.are_own = true;
  search.rule = {false, false};
  return job;
}

template <class T, int D>
__global__ void __launch_bounds__(32 * query_block_warps, query_blocks<T, true>)
    link_at_home(Clustering<T, D, Cuda> given) {
  __shared__ typename HomeLinker<T, D>::Storage storage[query_block_warps];
  if (!given.tree().domain.is_plain_at_home()) return;
  Clustering<T, D, Cuda> job = with_constants(given);
  job.search.make_plain();
  const auto slot = static_cast<Index>(lane_item());
  if (HomeLinker<T, D>(job, storage[warp_in_block()]).run(slot) == Walk::stop) job.link(slot);
}

/// Joins each pair in the images and systems that `link_at_home` has left.
template <class T, int D>
__global__ void __launch_bounds__(32 * query_block_warps, query_blocks<T, false>)
    link_images(Clustering<T, D, Cuda> given) {
  const Clustering<T, D, Cuda> job = with_constants(given);
  // Links go to earlier slots, so the last warps have the most images to search, and start first.
  const unsigned item = (gridDim.x - 1 - blockIdx.x) * blockDim.x + threadIdx.x;
  const auto slot = static_cast<Index>(item);
  const bool visits_home = !job.tree().domain.is_plain_at_home();
  if (!visits_home && !any_lane(slot < job.size && plan_of(job, slot / 32).has_images)) return;
  Ball<T, D> ball = job.search.ball(item);
  ball.is_live = ball.is_live && job.cores.has(slot);
  keep_nearest_images(ball);

  Index root = slot;
  int tested = 0;
  const auto link = [&](const BallWindow<T, D>& window, Hits hits, const Steps<D>& /*steps*/) {
    while (hits.any()) {
      const Index other = window.slot(hits.take());
      if (other >= slot) break;
      const Index parent = load_relaxed(&job.cores.sets.parents[other]);
      if (parent != root && parent != no_id) root = job.cores.sets.join(root, parent);
    }
    __syncwarp();
    tested += window.is_full() ? window.size() : 0;
    return tested < most_linked_candidates ? Walk::proceed : Walk::stop;
  };
  const Walk outcome = for_each_hits<false>(job.search, ball, KeepAll{}, link,
                                            __shfl_sync(all_lanes, slot, 31), visits_home);
  if (outcome == Walk::stop && ball.is_live) job.link(slot);
}

inline std::size_t warps_for(std::size_t size) { return (size + 31) / 32; }

template <class T, int D>
std::size_t link_scratch_bytes(const Cuda& /*backend*/, std::size_t size) {
  return warps_for(size) * sizeof(WarpPlan<T, D>);
}

template <class T, int D>
void link_all(const Cuda& backend, const Clustering<T, D, Cuda>& job) {
  const std::size_t size = job.search.size();
  // Only the device knows whether a point had to be wrapped. If so, these three leave at once.
  if (job.search.tree.domain.system_of == nullptr) {
    launch_warps(backend, link_within_warps<T, D>, size, job);
    for_each(backend, warps_for(size), PlanWarp<T, D>{job});
    launch_warps(backend, link_at_home<T, D>, size, job);
  }
  if (!job.search.is_plain()) launch_warps(backend, link_images<T, D>, size, job);
}

}  // namespace mortree::detail
