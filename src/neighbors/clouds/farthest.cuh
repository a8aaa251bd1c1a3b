#pragma once

#include <mortree/detail/core/warp.cuh>

#include "neighbors/clouds/farthest.hpp"

// Farthest points on the GPU. The picks of a cloud follow one another, so a block takes a cloud,
// and a pick costs one barrier.
//
// A small cloud lies in the block's registers. A large one has *leaves* of 128 slots in memory, and
// each thread keeps the bucket of a *group* of leaves. A warp lowers the gaps in its own threads'
// groups, so no gap is ever read by another lane than the one that wrote it. Neighbouring groups,
// which a pick changes together, belong to different warps.
namespace mortree::detail {

/// The farthest of the lanes' points, in every lane.
template <class T>
__device__ Farthest<T> farthest_of_lanes(const Farthest<T>& own) {
  const T gap = greatest_of_lanes(own.gap);
  const Index id = least_of_lanes(own.gap == gap ? own.id : max_count);
  return {gap, id, greatest_of_lanes(own.gap == gap && own.id == id ? own.slot : 0)};
}

/// The farthest of the block, from that of each warp. Two turns alternate, so that a warp which is
/// ahead does not overwrite what another still reads.
template <class T>
__device__ Farthest<T> farthest_of_block(const Farthest<T>& of_warp, Index turn) {
  __shared__ Farthest<T> of_warps[2][32];
  if (lane() == 0) of_warps[turn % 2][threadIdx.x / 32] = of_warp;
  __syncthreads();
  const bool has_warp = lane() < static_cast<int>(blockDim.x / 32);
  return farthest_of_lanes(has_warp ? of_warps[turn % 2][lane()] : Farthest<T>::none());
}

/// Writes `no_id` from pick `first` on.
__device__ inline void pad_picks(Index* ids, Index first, Index picks) {
  for (Offset pick = first + Offset{threadIdx.x}; pick < picks; pick += blockDim.x)
    ids[pick] = no_id;
}

inline constexpr int points_in_registers = 8;
inline constexpr int most_register_threads = 512;

template <class T, int D>
__global__ void __launch_bounds__(most_register_threads)
    pick_in_registers(const __grid_constant__ Clouds<T, D, Device> input, Index picks,
                      Index* all_ids, FaultRecord* faults) {
  const Index first = static_cast<Index>(blockIdx.x) * input.size;
  const auto id_at = [](int place) { return static_cast<Index>(place * blockDim.x + threadIdx.x); };
  Vec<T, D> points[points_in_registers];
  T gaps[points_in_registers];
  std::uint64_t word = 0;
#pragma unroll
  for (int place = 0; place < points_in_registers; ++place) {
    const bool is_real = id_at(place) < input.size;
    points[place] = is_real ? input.points[first + id_at(place)] : Vec<T, D>{};
    gaps[place] = is_real ? infinity<T>() : -1;
    if (is_real)
      word = greater(word, fault_word(check_primitive(points[place]), first + id_at(place)));
  }
  report_in_precision<T>(faults, word);
  const Index found = __syncthreads_or(word != 0) != 0 ? 0 : lesser(picks, input.size);

  Index* ids = all_ids + Offset{blockIdx.x} * picks;
  Index picked = 0;
  for (Index turn = 0; turn < found; ++turn) {
    if (threadIdx.x == 0) ids[turn] = picked;
    const Vec<T, D> pick = input.points[first + picked];
    Farthest<T> own = Farthest<T>::none();
#pragma unroll
    for (int place = 0; place < points_in_registers; ++place) {
      gaps[place] =
          id_at(place) == picked ? -1 : lesser(gaps[place], distance_squared(pick, points[place]));
      if (gaps[place] > own.gap) own = {gaps[place], id_at(place), 0};
    }
    picked = farthest_of_block(farthest_of_lanes(own), turn).id;
  }
  pad_picks(ids, found, picks);
}

template <class T, int D>
bool pick_unsorted(const Cuda& backend, const Clouds<T, D, Device>& input, Index picks,
                   Index* ids) {
  if (input.size > points_in_registers * most_register_threads) return false;
  const Index warps = greater(1, (input.size - 1) / (32 * points_in_registers) + 1);
  pick_in_registers<<<static_cast<unsigned>(input.count), static_cast<unsigned>(32 * warps), 0,
                      stream_of(backend)>>>(input, picks, ids, query_faults(backend).record());
  check_launch("pick_in_registers");
  return true;
}

inline constexpr Index leaf_slots = 128;
inline constexpr Index most_groups = 1024;

inline Index buckets_for(const Cuda& /*backend*/, Index size) {
  return (size - 1) / leaf_slots + 1;
}

/// The leaves of one cloud. A whole warp makes each call, and gets the same result in every lane.
template <class T, int D>
struct CloudLeaves {
  SortedCloud<T, D> cloud;
  Bucket<T, D>* leaves;
  Index count, per_group;

  __device__ Bucket<T, D> start_group(Index group) const {
    Bucket<T, D> whole = Bucket<T, D>::empty();
    for (Index leaf = group * per_group; leaf < end_of(group); ++leaf) {
      Bucket<T, D> own = Bucket<T, D>::empty();
      for_each_slot(leaf, [&](Index slot) { own = own.with(cloud.start(slot)); });
      for (int axis = 0; axis < D; ++axis) {
        own.box.min[axis] = -greatest_of_lanes(-own.box.min[axis]);
        own.box.max[axis] = greatest_of_lanes(own.box.max[axis]);
      }
      own.farthest = farthest_of_lanes(own.farthest);
      if (lane() == (leaf - group * per_group) % 32) leaves[leaf] = own;
      whole = whole.with(own);
    }
    return whole;
  }

  /// Returns the group's farthest point after the pick.
  __device__ Farthest<T> lower_group(Index group, Index picked, const Vec<T, D>& pick) const {
    if (per_group == 1) return lower_leaf(group, picked, pick);
    Farthest<T> farthest = Farthest<T>::none();
    for (Index first = group * per_group; first < end_of(group); first += 32) {
      const Index own_leaf = first + lane();
      const bool is_real = own_leaf < end_of(group);
      Bucket<T, D> own = is_real ? leaves[own_leaf] : Bucket<T, D>::empty();
      const bool changes = is_real && (own_leaf == picked / leaf_slots || own.is_near(pick));
      for (unsigned left = __ballot_sync(all_lanes, changes); left != 0; left &= left - 1) {
        const Farthest<T> lowered = lower_leaf(first + lowest_lane(left), picked, pick);
        if (lane() == lowest_lane(left)) leaves[own_leaf].farthest = own.farthest = lowered;
      }
      farthest = farthest.with(own.farthest);
    }
    return farthest_of_lanes(farthest);
  }

 private:
  __device__ Index end_of(Index group) const { return lesser((group + 1) * per_group, count); }

  template <class Visit>
  __device__ void for_each_slot(Index leaf, const Visit& visit) const {
#pragma unroll
    for (Index place = 0; place < leaf_slots; place += 32) {
      if (place + lane() < cloud.size - leaf * leaf_slots)
        visit(leaf * leaf_slots + place + lane());
    }
  }

  /// All of the leaf is read before any gap is stored, so that the reads overlap.
  __device__ Farthest<T> lower_leaf(Index leaf, Index picked, const Vec<T, D>& pick) const {
    constexpr int places = leaf_slots / 32;
    const Index first = leaf * leaf_slots;
    const Index last = lesser(leaf_slots, cloud.size - first) - 1;
    Farthest<T> lowered[places];
#pragma unroll
    for (int place = 0; place < places; ++place) {
      const bool is_real = 32 * place + lane() <= last;
      lowered[place] =
          is_real ? cloud.lowered(first + 32 * place + lane(), picked, pick) : Farthest<T>::none();
    }
    Farthest<T> farthest = Farthest<T>::none();
#pragma unroll
    for (int place = 0; place < places; ++place) {
      if (32 * place + lane() <= last) cloud.gaps[lowered[place].slot] = lowered[place].gap;
      farthest = farthest.with(lowered[place]);
    }
    return farthest_of_lanes(farthest);
  }
};

template <class T, int D>
__global__ void __launch_bounds__(most_groups)
    pick_by_buckets(const __grid_constant__ FarthestJob<T, D> job, Index leaves_per_group) {
  const auto number = static_cast<Index>(blockIdx.x);
  Index* ids = job.ids + Offset{number} * job.picks;
  // A failed build has left the tree empty.
  const Index found = job.tree.size() > 0 ? lesser(job.picks, job.size) : 0;
  pad_picks(ids, found, job.picks);
  if (found == 0) return;

  const CloudLeaves<T, D> leaves{job.cloud(number),
                                 job.buckets + Offset{number} * job.buckets_per_cloud,
                                 job.buckets_per_cloud, leaves_per_group};
  const auto warp = static_cast<Index>(warp_in_block());
  const auto group_of = [&](int member) {
    return member * static_cast<Index>(blockDim.x / 32) + warp;
  };
  Bucket<T, D> own = Bucket<T, D>::empty();
  for (int member = 0; member < 32; ++member) {
    const Bucket<T, D> started = leaves.start_group(group_of(member));
    if (lane() == member) own = started;
  }

  const Index first_leaf = group_of(lane()) * leaves_per_group;
  Farthest<T> of_warp = farthest_of_lanes(own.farthest);
  for (Index turn = 0; turn < found; ++turn) {
    const Farthest<T> next = farthest_of_block(of_warp, turn);
    if (threadIdx.x == 0) ids[turn] = next.id;
    const Vec<T, D> pick = leaves.cloud.points[next.slot];
    const Index picked_leaf = next.slot / leaf_slots;
    const bool holds_pick =
        first_leaf <= picked_leaf && picked_leaf < first_leaf + leaves_per_group;
    const unsigned changing = __ballot_sync(all_lanes, holds_pick || own.is_near(pick));
    for (unsigned left = changing; left != 0; left &= left - 1) {
      const Farthest<T> lowered = leaves.lower_group(group_of(lowest_lane(left)), next.slot, pick);
      if (lane() == lowest_lane(left)) own.farthest = lowered;
    }
    if (changing != 0) of_warp = farthest_of_lanes(own.farthest);
  }
}

template <class T, int D>
void pick_sorted(const Cuda& backend, const FarthestJob<T, D>& job) {
  const Index per_group = (job.buckets_per_cloud - 1) / most_groups + 1;
  const Index groups = (job.buckets_per_cloud - 1) / per_group + 1;
  // Up to 16 warps are worth having for few groups each, since a warp takes its own in turn.
  const Index warps = greater((groups - 1) / 32 + 1, 16);
  pick_by_buckets<<<static_cast<unsigned>(job.cloud_count), static_cast<unsigned>(32 * warps), 0,
                    stream_of(backend)>>>(job, per_group);
  check_launch("pick_by_buckets");
}

}  // namespace mortree::detail
