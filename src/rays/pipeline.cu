#include "rays/pipeline.hpp"

#include <cooperative_groups.h>
#include <cooperative_groups/scan.h>
#include <cuda/atomic>

#include <algorithm>

#include <mortree/detail/core/warp.cuh>
#include "core/cuda_check.hpp"

#include "rays/instances.hpp"
#include "tree/block_merge.cuh"

namespace mortree {
namespace detail {
namespace {

constexpr unsigned survey_threads = 256;
constexpr unsigned cluster_threads = 64;
constexpr unsigned draft_threads = 128;

__device__ Generation device_changes;

template <class T, class Item>
__global__ void __launch_bounds__(survey_threads)
    survey_items(unsigned count, Item item, Survey<T>* surveys) {
  auto survey = Survey<T>::empty();
  for (unsigned i = blockIdx.x * survey_threads + threadIdx.x; i < count;
       i += gridDim.x * survey_threads) {
    survey = Merge{}(survey, item(static_cast<Index>(i)));
  }
  survey = block_merge<survey_threads>(survey);
  if (threadIdx.x == 0) surveys[blockIdx.x] = survey;
}

template <class T>
__global__ void __launch_bounds__(survey_threads)
    close_survey(unsigned count, CloseSurvey<T> close) {
  auto survey = Survey<T>::empty();
  for (unsigned i = threadIdx.x; i < count; i += survey_threads) {
    survey = Merge{}(survey, close.references.surveys[i]);
  }
  survey = block_merge<survey_threads>(survey);
  if (threadIdx.x == 0) close(survey);
}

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
  if (stays) list[__popc(kept & ((1U << own) - 1))] = cluster;
  __syncwarp();
  return __popc(kept);
}

template <class T>
__device__ void climb_from(const ClusterJob<T>& job, Index node, Cluster<T>* list) {
  const auto* nodes = job.radix.nodes;
  const T scale = job.area_scale();
  Index first = nodes[node].first;
  int length = nodes[node + 1].first - first;
  if (lane() < length) list[lane()] = job.single(first + lane());
  while (true) {
    // Read now, to be there when the merges are done.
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

/// A warp takes the leaves among a few consecutive nodes.
template <class T>
__global__ void __launch_bounds__(cluster_threads)
    climb_clusters(ClusterJob<T> job, int nodes_each) {
  __shared__ Cluster<T> lists[cluster_threads];
  const auto first =
      static_cast<Index>((blockIdx.x * (cluster_threads / 32) + threadIdx.x / 32)) * nodes_each;
  const Index node = first + lane();
  const bool is_leaf = lane() < nodes_each && node < job.radix.node_count() &&
                       job.radix.nodes[node].skip == node + 1;
  for (unsigned leaves = __ballot_sync(all_lanes, is_leaf); leaves != 0; leaves &= leaves - 1) {
    climb_from(job, first + lowest_lane(leaves), lists + threadIdx.x / 32 * 32);
    __syncwarp();
  }
}

/// Each thread waits for its draft to sprout. Drafts are handed out in order, so its parent is with
/// a thread that is running, however few blocks are resident. One word counts the drafts that have
/// sprouted, but for the root, and those that are open; when they meet, it is over.
template <class Source>
__global__ void __launch_bounds__(draft_threads)
    open_sprouts(Source source, Drafts drafts, unsigned max_drafts) {
  if (source.radix.size() == 0) return;
  const volatile std::uint64_t* sprouts = drafts.sprouts;
  volatile std::uint64_t* total = drafts.counts;
  const auto claim = [&](Index count) {
    const auto group = cooperative_groups::coalesced_threads();
    const Index through = cooperative_groups::inclusive_scan(group, count);
    Index end = 0;
    if (group.thread_rank() == group.size() - 1) {
      const auto added = static_cast<unsigned long long>(through) << 32 | group.size();
      const auto tally =
          added + atomicAdd(reinterpret_cast<unsigned long long*>(drafts.counts + 1), added);
      end = 1 + static_cast<Index>(tally >> 32);
      if (end == static_cast<Index>(tally & 0xFFFFFFFF)) *total = static_cast<std::uint64_t>(end);
    }
    return group.shfl(end - through, group.size() - 1) + through - count;
  };

  unsigned index = atomicAdd(drafts.tickets, 1);
  while (true) {
    std::uint64_t bits = index < max_drafts ? sprouts[index] : 0;
    if (index == 0) bits = same_bits<std::uint64_t>(Sprout{source.root(), no_id});
    if (!any_lane(bits != 0)) {
      const std::uint64_t count = *total;
      if (!any_lane(count == 0 || index < count)) return;
      __nanosleep(50);
    } else if (bits != 0) {
      open_draft(source, drafts, static_cast<Index>(index), same_bits<Sprout>(bits), claim);
      index = atomicAdd(drafts.tickets, 1);
    }
  }
}

}  // namespace

template <class T, class Item>
void survey_all(const Cuda& backend, std::size_t count, const Item& item,
                const CloseSurvey<T>& close) {
  const auto blocks = static_cast<unsigned>(std::min(count / survey_threads + 1, most_surveys));
  survey_items<<<blocks, survey_threads, 0, stream_of(backend)>>>(static_cast<unsigned>(count),
                                                                  item, close.references.surveys);
  check_launch("survey_items");
  close_survey<<<1, survey_threads, 0, stream_of(backend)>>>(blocks, close);
  check_launch("close_survey");
}

template <class T>
void merge_clusters(const Cuda& backend, const ClusterJob<T>& job, std::size_t max_leaves) {
  // A small tree is bound by latency, and gains from more warps.
  const int nodes_each = max_leaves > 262144 ? 32 : 16;
  const std::size_t warps = 2 * max_leaves / static_cast<std::size_t>(nodes_each) + 1;
  const auto blocks = static_cast<unsigned>(warps / (cluster_threads / 32) + 1);
  climb_clusters<<<blocks, cluster_threads, 0, stream_of(backend)>>>(job, nodes_each);
  check_launch("climb_clusters");
}

template <class Source>
void open_drafts(const Cuda& backend, const Source& source, const Drafts& drafts,
                 std::size_t max_drafts) {
  int resident = 0;
  check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, open_sprouts<Source>,
                                                           draft_threads, 0),
             "sizing open_sprouts");
  // Few drafts are ready at once, and threads that wait slow the others down.
  const auto blocks =
      std::min(max_drafts / (8 * draft_threads) + 1,
               static_cast<std::size_t>(resident * Access::multiprocessors(backend)));
  open_sprouts<<<static_cast<unsigned>(blocks), draft_threads, 0, stream_of(backend)>>>(
      source, drafts, static_cast<unsigned>(max_drafts));
  check_launch("open_sprouts");
}

Generation* ray_tree_changes(const Cuda& /*backend*/) {
  void* address = nullptr;
  check_cuda(cudaGetSymbolAddress(&address, device_changes), "finding the count of changes");
  return static_cast<Generation*>(address);
}

MORTREE_EACH_RAY_PRIMITIVE(MORTREE_INSTANTIATE_RAY_BUILD, Cuda)

}  // namespace detail

template class Scene<float, Cuda>;
template class Scene<double, Cuda>;

}  // namespace mortree
