#pragma once

#include <cuda/atomic>

#include <mortree/detail/core/warp.cuh>

#include "rays/clusters.hpp"

// The GPU's climb of the radix tree, for the clustering that clusters.hpp describes.
//
// A warp starts at a leaf, with its list in shared memory and a lane to each cluster. Two lists of
// `most_clusters` just fill a warp. At each parent, the child that comes first leaves its list in
// global memory, and its warp stops. The one that comes second joins the two lists, left before
// right, merges them down and goes on. So no warp ever waits, and which came first leaves no trace.
namespace mortree::detail {

inline constexpr unsigned climb_threads = 64;

/// Merges mutual nearest neighbours once, a lane to a cluster, and returns the list's new length.
template <class T>
__device__ int merge_nearest(const ClusterJob<T>& job, Cluster<T>* list, int length, T scale) {
  constexpr auto none = ~BitsOf<T>{0};
  const int own = lane();
  Cluster<T> cluster = list[lesser(own, length - 1)];
  BitsOf<T> nearest = none;
#pragma unroll
  for (int gap = 1; gap <= cluster_reach; ++gap) {
    const T area = half_area(merged(cluster.box, list[lesser(own + gap, length - 1)].box));
    const BitsOf<T> key = own + gap < length ? pair_key(area, own, gap) : none;
    // The first lanes get their own key back, which changes nothing.
    nearest = lesser(nearest, lesser(key, __shfl_up_sync(all_lanes, key, gap)));
  }
  const int partner = own < length ? partner_in(nearest, own) : own;
  const bool is_mutual = __shfl_sync(all_lanes, nearest, partner) == nearest;
  if (is_mutual && own < partner) cluster = job.merge(cluster, list[partner], scale);

  const bool stays = !is_mutual || own < partner;
  const unsigned kept = __ballot_sync(all_lanes, stays);
  __syncwarp();
  if (stays) list[lanes_below(kept, own)] = cluster;
  __syncwarp();
  return __popc(kept);
}

/// Climbs from a leaf for as long as it is the second child to arrive.
template <class T>
__device__ void climb_from(const ClusterJob<T>& job, Index node, Cluster<T>* list) {
  const auto* nodes = job.radix.nodes;
  const T scale = job.area_scale();
  Index first = nodes[node].first;
  int length = nodes[node + 1].first - first;
  if (lane() < length) list[lane()] = job.single(first + lane());
  while (true) {
    // These reads are issued now, so that they have arrived when the merges are done.
    const Index parent = node == 0 ? 0 : job.parents[node];
    const bool is_left = node == parent + 1;
    const Index sibling_first = nodes[is_left ? nodes[node].skip : parent].first;
    __syncwarp();
    while (length > (node == 0 ? 1 : most_clusters))
      length = merge_nearest(job, list, length, scale);
    const Cluster<T> own = list[lesser(lane(), length - 1)];
    const auto hand_up = [&] {
      if (lane() < length) job.lists[first + lane()] = {own.subtree, own.first};
    };
    if (node == 0) return hand_up();

    // On the longest path the sibling has always come first, and then no fence is needed.
    const ::cuda::atomic_ref<Index, ::cuda::thread_scope_device> arrival(job.arrivals[parent]);
    int others =
        __shfl_sync(all_lanes, lane() == 0 ? arrival.load(::cuda::memory_order_acquire) : 0, 0);
    if (others == 0) {
      hand_up();
      __syncwarp();
      if (lane() == 0) others = arrival.exchange(length, ::cuda::memory_order_acq_rel);
      others = __shfl_sync(all_lanes, others, 0);
      if (others == 0) return;
    }
    __syncwarp();
    if (!is_left && lane() < length) list[others + lane()] = own;
    if (lane() < others)
      list[(is_left ? length : 0) + lane()] = job.named(job.lists[sibling_first + lane()]);
    length += others;
    first = lesser(first, sibling_first);
    node = parent;
  }
}

/// A warp climbs from each leaf among `nodes_each` consecutive nodes, one after another.
template <class T>
__global__ void __launch_bounds__(climb_threads) climb_clusters(ClusterJob<T> job, int nodes_each) {
  __shared__ Cluster<T> lists[climb_threads];
  const auto first =
      static_cast<Index>((blockIdx.x * (climb_threads / 32) + threadIdx.x / 32)) * nodes_each;
  const Index node = first + lane();
  const bool is_leaf = lane() < nodes_each && node < job.radix.node_count() &&
                       job.radix.nodes[node].skip == node + 1;
  for (unsigned leaves = __ballot_sync(all_lanes, is_leaf); leaves != 0; leaves &= leaves - 1) {
    climb_from(job, first + lowest_lane(leaves), lists + threadIdx.x / 32 * 32);
    __syncwarp();
  }
}

template <class T>
void merge_clusters(const Cuda& backend, const ClusterJob<T>& job, std::size_t max_leaves) {
  // A small tree is bound by latency, and gains from more warps.
  const int nodes_each = max_leaves > 262144 ? 32 : 16;
  const std::size_t warps = 2 * max_leaves / static_cast<std::size_t>(nodes_each) + 1;
  const auto blocks = static_cast<unsigned>(warps / (climb_threads / 32) + 1);
  climb_clusters<<<blocks, climb_threads, 0, stream_of(backend)>>>(job, nodes_each);
  check_launch("climb_clusters");
}

}  // namespace mortree::detail
