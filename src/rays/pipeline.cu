#include "rays/pipeline.hpp"

#include <cooperative_groups.h>

#include <algorithm>

#include "backend/cuda_check.hpp"
#include "backend/warp.cuh"
#include "build/block_merge.cuh"
#include "rays/instances.hpp"

namespace mortree {
namespace detail {
namespace {

constexpr unsigned survey_threads = 256;
constexpr unsigned cluster_threads = 64;
constexpr unsigned draft_threads = 128;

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
    if (lane() < length) job.lists[first + lane()] = {own.subtree, own.first};
    if (node == 0) return;

    __syncwarp();
    int others = 0;
    if (lane() == 0) {
      __threadfence();
      others = atomicExch(&job.arrivals[parent], length);
      if (others != 0) __threadfence();
    }
    __syncwarp();
    others = __shfl_sync(all_lanes, others, 0);
    if (others == 0) return;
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

/// A level at a time. Of the three counters, one is added to, one read and one cleared.
template <class Source>
__global__ void __launch_bounds__(draft_threads) open_levels(Source source, Drafts drafts) {
  const auto thread = static_cast<Index>(blockIdx.x * draft_threads + threadIdx.x);
  const auto threads = static_cast<Index>(gridDim.x * draft_threads);
  Index begin = 0;
  Index end = source.radix.size() > 0 ? 1 : 0;
  for (int level = 0; begin < end; ++level) {
    Index* added = &drafts.counts[1 + level % 3];
    if (thread == 0) drafts.counts[1 + (level + 1) % 3] = 0;
    for (Index index = begin + thread; index < end; index += threads) {
      open_draft(source, drafts, index, [&](Index count) { return end + atomicAdd(added, count); });
    }
    cooperative_groups::this_grid().sync();
    begin = end;
    end += load_relaxed(added);
  }
  if (thread == 0) drafts.counts[0] = end;
}

}  // namespace

template <class T, class Item>
void survey_all(const Cuda& backend, std::size_t count, const Item& item,
                const CloseSurvey<T>& close) {
  const auto blocks = static_cast<unsigned>(std::min(count / survey_threads + 1, most_surveys));
  survey_items<<<blocks, survey_threads, 0, backend.stream()>>>(static_cast<unsigned>(count), item,
                                                                close.references.surveys);
  check_launch("survey_items");
  close_survey<<<1, survey_threads, 0, backend.stream()>>>(blocks, close);
  check_launch("close_survey");
}

template <class T>
void merge_clusters(const Cuda& backend, const ClusterJob<T>& job, std::size_t max_leaves) {
  const int nodes_each = max_leaves > 262144 ? (int)tune[3] : (int)tune[4];
  const std::size_t warps = 2 * max_leaves / static_cast<std::size_t>(nodes_each) + 1;
  const auto blocks = static_cast<unsigned>(warps / (cluster_threads / 32) + 1);
  climb_clusters<<<blocks, cluster_threads, 0, backend.stream()>>>(job, nodes_each);
  check_launch("climb_clusters");
}

template <class Source>
void open_drafts(const Cuda& backend, const Source& source, const Drafts& drafts,
                 std::size_t max_drafts) {
  int resident = 0;
  check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, open_levels<Source>,
                                                           draft_threads, 0),
             "sizing open_levels");
  // A level has far fewer drafts than could be, and a barrier takes longer with more blocks.
  const auto blocks =
      std::min(max_drafts / (8 * draft_threads) + 1,
               static_cast<std::size_t>(resident * Access::multiprocessors(backend)));
  void* arguments[] = {const_cast<Source*>(&source), const_cast<Drafts*>(&drafts)};
  check_cuda(cudaLaunchCooperativeKernel(open_levels<Source>, static_cast<unsigned>(blocks),
                                         draft_threads, arguments, 0, backend.stream()),
             "launching open_levels");
}

MORTREE_EACH_RAY_PRIMITIVE(MORTREE_INSTANTIATE_RAY_BUILD, Cuda)

}  // namespace detail

template class Scene<float, Cuda>;
template class Scene<double, Cuda>;

}  // namespace mortree
