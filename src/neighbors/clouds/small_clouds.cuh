#pragma once

#include <algorithm>

#include <mortree/detail/core/warp.cuh>
#include <mortree/detail/neighbors/nearest_images.hpp>

#include "neighbors/clouds/cloud_knn.hpp"

// The k nearest in clouds that fit a block's shared memory, by testing every pair in one launch.
//
// For k = 1, each eight lanes share four queries, so that a point is read once for four tests.
//
// For k up to 32, a warp takes a query, and holds its row sorted, an entry to a lane. A first pass
// finds the nearest of each lane's points. The k-th least of those bounds the row, so the second
// pass inserts only a few more than k entries, in whatever order the cloud lies.
namespace mortree::detail {

inline constexpr int cloud_threads = 256;
inline constexpr int sharing_lanes = 8;
inline constexpr int shared_queries = 4;

template <class T, int D>
struct CloudPlan {
  CloudKnn<T, D, Device> job;
  Index blocks_per_cloud, queries_per_block;
  FaultRecord* faults;

  __device__ Index cloud() const { return static_cast<Index>(blockIdx.x) / blocks_per_cloud; }
  __device__ Index first_query() const {
    return static_cast<Index>(blockIdx.x) % blocks_per_cloud * queries_per_block;
  }
  __device__ Index row_of(Index query) const { return cloud() * job.queries.size + query; }

  /// NaN for a query that is to find nothing.
  __device__ Vec<T, D> point_of(Index query) const {
    const Vec<T, D> point = job.queries.points[row_of(lesser(query, job.queries.size - 1))];
    return within_limit(point) ? point : point * static_cast<T>(NAN);
  }

  /// Copies the block's cloud to shared memory. Returns null if it has a bad point.
  __device__ const Vec<T, D>* load_cloud() const {
    extern __shared__ uint4 shared_memory[];
    auto* points = reinterpret_cast<Vec<T, D>*>(shared_memory);
    const Index first = cloud() * job.input.size;
    std::uint64_t word = 0;
#pragma unroll 4
    for (auto id = static_cast<Index>(threadIdx.x); id < job.input.size; id += cloud_threads) {
      const Vec<T, D> point = job.input.points[first + id];
      points[id] = point;
      word = greater(word, fault_word(check_primitive(point), first + id));
    }
    if (first_query() == 0) report_in_precision<T>(faults, word);
    return __syncthreads_or(word != 0) != 0 ? nullptr : points;
  }

  __device__ void write(const Vec<T, D>* points, Index query, const Vec<T, D>& point, int rank,
                        const NearestEntry<T>& entry) const {
    const Offset at = Offset{row_of(query)} * job.k + rank;
    if (points == nullptr) return poison_entry(job.rows, at);
    const bool is_found = entry.id != no_id && entry.squared_distance <= job.squared_radius;
    job.rows.ids[at] = is_found ? entry.id : no_id;
    job.rows.distances[at] = is_found ? root(entry.squared_distance) : infinity<T>();
    if (has_ways(job.rows))
      write_way(job.rows, at, {is_found ? points[entry.id] - point : Vec<T, D>{}, {}});
  }
};

template <class T, int D>
__global__ void __launch_bounds__(cloud_threads)
    find_nearest_one(const __grid_constant__ CloudPlan<T, D> plan) {
  const auto thread = static_cast<Index>(threadIdx.x);
  const Index first = plan.first_query() + thread / sharing_lanes * shared_queries;
  Vec<T, D> queries[shared_queries];
  NearestEntry<T> nearest[shared_queries];
#pragma unroll
  for (int q = 0; q < shared_queries; ++q) {
    queries[q] = plan.point_of(first + q);
    nearest[q] = {no_id, infinity<T>()};
  }
  const Vec<T, D>* points = plan.load_cloud();
  const Index size = points != nullptr ? plan.job.input.size : 0;
#pragma unroll 4
  for (Index id = thread % sharing_lanes; id < size; id += sharing_lanes) {
    const Vec<T, D> other = points[id];
#pragma unroll
    for (int q = 0; q < shared_queries; ++q) {
      const T squared_distance = distance_squared(queries[q], other);
      if (squared_distance < nearest[q].squared_distance) nearest[q] = {id, squared_distance};
    }
  }
#pragma unroll
  for (int q = 0; q < shared_queries; ++q) {
#pragma unroll
    for (int bit = 1; bit < sharing_lanes; bit *= 2) {
      const NearestEntry<T> rival{__shfl_xor_sync(all_lanes, nearest[q].id, bit),
                                  __shfl_xor_sync(all_lanes, nearest[q].squared_distance, bit)};
      if (rival.is_before(nearest[q])) nearest[q] = rival;
    }
    if (thread % sharing_lanes == q && first + q < plan.job.queries.size)
      plan.write(points, first + q, queries[q], 0, nearest[q]);
  }
}

/// The value that has `rank` lesser ones among the lanes. None is NaN.
template <class T>
__device__ T ranked_of_lanes(T value, int rank) {
  int below = 0;
#pragma unroll
  for (int other = 0; other < 32; ++other)
    below += __shfl_sync(all_lanes, value, other) < value ? 1 : 0;
  return greatest_of_lanes(below <= rank ? value : T(0));
}

/// This lane's entry of the row, which has only what is within the squared distance `limit`.
template <class T, int D>
__device__ NearestEntry<T> search_as_warp(const Vec<T, D>* points, Index size,
                                          const Vec<T, D>& query, Index excluded, int k, T limit) {
  T least = infinity<T>();
#pragma unroll 4
  for (Index id = lane(); id < size; id += 32) {
    if (id != excluded) least = lesser(least, distance_squared(query, points[id]));
  }
  limit = lesser(limit, ranked_of_lanes(least, k - 1));

  NearestEntry<T> own{no_id, infinity<T>()};
  T worst = infinity<T>();
#pragma unroll 2
  for (Index first = 0; first < size; first += 32) {
    const Index id = first + lane();
    const T squared_distance = distance_squared(query, points[lesser(id, size - 1)]);
    // Ids only rise, so a tie with the last of a full row loses.
    unsigned offers =
        __ballot_sync(all_lanes, squared_distance <= limit && squared_distance < worst &&
                                     id < size && id != excluded);
    if (offers == 0) continue;
    for (; offers != 0; offers &= offers - 1) {
      const int offering = lowest_lane(offers);
      const NearestEntry<T> offer{first + offering,
                                  __shfl_sync(all_lanes, squared_distance, offering)};
      const NearestEntry<T> lower{__shfl_up_sync(all_lanes, own.id, 1),
                                  __shfl_up_sync(all_lanes, own.squared_distance, 1)};
      const bool lower_moves_up = lane() > 0 && offer.squared_distance < lower.squared_distance;
      if (offer.squared_distance < own.squared_distance) own = lower_moves_up ? lower : offer;
    }
    worst = __shfl_sync(all_lanes, own.squared_distance, k - 1);
  }
  return own;
}

template <class T, int D>
__global__ void __launch_bounds__(cloud_threads)
    find_nearest_few(const __grid_constant__ CloudPlan<T, D> plan) {
  const CloudKnn<T, D, Device>& job = plan.job;
  const Vec<T, D>* points = plan.load_cloud();
  const Index end = lesser(plan.first_query() + plan.queries_per_block, job.queries.size);
  for (Index query = plan.first_query() + static_cast<Index>(warp_in_block()); query < end;
       query += cloud_threads / 32) {
    const Vec<T, D> point = plan.point_of(query);
    const NearestEntry<T> own =
        search_as_warp(points, points != nullptr ? job.input.size : 0, point,
                       job.exclude_self ? query : no_id, job.k, job.squared_radius);
    if (lane() < job.k) plan.write(points, query, point, lane(), own);
  }
}

template <class T, int D>
bool search_whole_clouds(const Cuda& backend, const CloudKnn<T, D, Device>& job) {
  const std::size_t bytes = static_cast<std::size_t>(job.input.size) * sizeof(Vec<T, D>);
  const bool finds_one = job.k == 1 && !job.exclude_self;
  // So many tests take about as long as the launches of a build and a search do.
  const std::size_t tests = job.queries.points.size() * static_cast<std::size_t>(job.input.size);
  const bool is_quick = job.input.size <= 1024 || tests <= std::size_t{1} << (finds_one ? 29 : 28);
  // A block gets 48 kB without asking.
  if (job.k > 32 || bytes > 48 * 1024 || !is_quick || job.queries.points.size() > max_count / 2)
    return false;

  // A warp takes several queries only once there are enough to fill the card.
  const auto multiprocessors = static_cast<std::size_t>(Access::multiprocessors(backend));
  const std::size_t per_warp =
      std::clamp<std::size_t>(job.queries.points.size() / (64 * multiprocessors), 1, 8);
  const Index per_block = finds_one ? cloud_threads / sharing_lanes * shared_queries
                                    : cloud_threads / 32 * static_cast<Index>(per_warp);
  const Index per_cloud = (job.queries.size - 1) / per_block + 1;
  const auto kernel = finds_one ? find_nearest_one<T, D> : find_nearest_few<T, D>;
  kernel<<<static_cast<unsigned>(per_cloud * job.input.count), cloud_threads, bytes,
           stream_of(backend)>>>({job, per_cloud, per_block, query_faults(backend).record()});
  check_launch("a search of small clouds");
  return true;
}

}  // namespace mortree::detail
