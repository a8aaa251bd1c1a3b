#pragma once

#include "query/group_nearest.cuh"
#include "query/knn.hpp"

namespace mortree::detail {

/// Hands out a group's candidates 32 slots at a time: its own and those around it first, for a
/// bound, and then the leaves that any lane still needs, nearer child first.
template <class T, int D>
class NearestSlots {
 public:
  __device__ NearestSlots(const BvhView<Vec<T, D>>& tree, Index first_slot, int seeds)
      : nodes_(tree.nodes),
        seed_begin_(greater(first_slot - (seeds - 32) / 2, 0)),
        seed_end_(seed_begin_ + lesser(seeds, tree.size() - seed_begin_)),
        next_(seed_begin_),
        end_(seed_end_) {}

  __device__ bool is_seeding() const { return !has_started_; }
  __device__ bool has_overflowed() const { return depth_ > 32; }

  /// False at the end. Otherwise gives this lane a slot, or `no_id`.
  __device__ bool next(const Vec<T, D>& point, T limit, Index& slot) {
    if (next_ >= end_ && !find_leaf(point, limit)) return false;
    slot = lane() < end_ - next_ ? next_ + lane() : no_id;
    if (has_started_ && seed_begin_ <= slot && slot < seed_end_) slot = no_id;
    next_ += lesser(32, end_ - next_);
    return true;
  }

 private:
  __device__ bool find_leaf(const Vec<T, D>& point, T limit) {
    has_started_ = true;
    while (depth_ > 0) {
      Index index = __shfl_sync(all_lanes, stacked_, --depth_);
      Node<T, D> node = nodes_[index];
      Node<T, D> left = nodes_[index + 1];
      bool is_needed = any_lane(distance_squared(point, node.box) <= limit);
      // Reading a few leaves whole costs less than choosing among them.
      while (is_needed && node.skip - index > 7) {
        const Node<T, D> right = nodes_[left.skip];
        const T to_left = distance_squared(point, left.box);
        const T to_right = distance_squared(point, right.box);
        const unsigned need_left = __ballot_sync(all_lanes, to_left <= limit);
        const unsigned need_right = __ballot_sync(all_lanes, to_right <= limit);
        const unsigned prefer_right = __ballot_sync(all_lanes, to_right < to_left);
        const bool goes_right =
            __popc(need_right & prefer_right) > __popc(need_left & ~prefer_right);
        if (need_left != 0 && need_right != 0) {
          if (lane() == depth_) stacked_ = goes_right ? index + 1 : left.skip;
          if (++depth_ > 32) return false;
        }
        is_needed = (need_left | need_right) != 0;
        index = goes_right ? left.skip : index + 1;
        node.skip = goes_right ? right.skip : left.skip;
        node.first = goes_right ? right.first : left.first;
        left = nodes_[index + 1];
      }
      if (!is_needed) continue;
      next_ = node.first;
      end_ = nodes_[node.skip].first;
      if (seed_begin_ <= next_ && end_ <= seed_end_) continue;
      return true;
    }
    return false;
  }

  const Node<T, D>* nodes_;
  Index seed_begin_, seed_end_;
  Index next_, end_;
  Index stacked_ = 0;  ///< Lane i holds entry i of the warp's stack, which starts with the root.
  int depth_ = 1;
  bool has_started_ = false;
};

template <class T, int D>
__device__ __noinline__ void find_row_alone(const FindRow<Vec<T, D>, Cuda> job, Index slot) {
  job(slot);
}

template <class T, int D, int K>
__global__ void __launch_bounds__(32) find_group_rows(FindRow<Vec<T, D>, Cuda> job) {
  __shared__ typename Window<T, D>::Storage storage;
  extern __shared__ uint4 shared_memory[];
  const auto first_slot = static_cast<Index>(blockIdx.x * 32);
  const Member<T, D> self(job.queries, first_slot);
  GroupNearest<T, K> nearest(shared_memory, job.k, self.is_live ? job.square : -1);
  const Index excluded = job.exclude_self ? self.row : no_id;

  if (any_lane(self.is_live)) {
    Window<T, D> window(job.tree.primitives, job.tree.permutation, storage);
    Reach<T, D> reach(self, job.square);
    NearestSlots<T, D> slots(job.tree, first_slot, K < 16 ? 32 : greater(64, 2 * K));

    for (bool has_more = true; has_more || !window.is_empty();) {
      Index slot = no_id;
      has_more = has_more && slots.next(self.point, nearest.limit(), slot);
      if (has_more) window.add(slot, reach);
      if (has_more && !window.is_full() && !slots.is_seeding()) continue;

      // Fused and a little generous, for speed; `offer` gets the exact distance.
      constexpr auto tiny = static_cast<T>(sizeof(T) == 4 ? 0x1p-120 : 0x1p-1000);
      const T start = -std::fma(nearest.limit(), 1 + 16 * unit_roundoff<T>(), tiny);
      Hits<T, D> hits = window.hits([&](const Candidate<T, D>& candidate) {
        const Vec<T, D> gap = candidate.point - self.point;
        T excess = start;
        for (int axis = 0; axis < D; ++axis) excess = std::fma(gap[axis], gap[axis], excess);
        return excess;
      });
      while (any_lane(hits.any())) {
        const bool has_hit = hits.any();
        const Candidate<T, D> candidate = hits.take();
        nearest.offer(has_hit && candidate.id != excluded, candidate.id,
                      distance_squared(self.point, candidate.point));
      }
      window.advance();
      reach.narrow(nearest.limit());
    }
    if (slots.has_overflowed()) nearest.give_up();
  }

  nearest.write_rows(self.row, job.ids, job.distances);
  if (nearest.has_given_up() && self.row != no_id) find_row_alone<T, D>(job, first_slot + lane());
}

template <int K, class T, int D>
void launch_nearest(const Cuda& backend, const FindRow<Vec<T, D>, Cuda>& job) {
  constexpr int bytes = GroupNearest<T, K>::log_bytes;
  if constexpr (bytes > 40 * 1024) {
    if (cudaFuncSetAttribute(find_group_rows<T, D, K>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             bytes) != cudaSuccess) {
      cudaGetLastError();  // This card has too little shared memory.
      return for_each(backend, job.queries.size(), job);
    }
  }
  const auto groups = static_cast<unsigned>((job.queries.size() + 31) / 32);
  find_group_rows<T, D, K><<<groups, 32, bytes, backend.stream()>>>(job);
  check_launch("find_group_rows");
}

/// Takes over from the thread-a-query form where it can.
template <class T, int D>
void find_rows(const Cuda& backend, const FindRow<Vec<T, D>, Cuda>& job) {
  if (!job.queries.are_own() || job.k > 64) return for_each(backend, job.queries.size(), job);
  if (job.k > 32) return launch_nearest<64>(backend, job);
  if (job.k > 16) return launch_nearest<32>(backend, job);
  if (job.k > 8) return launch_nearest<16>(backend, job);
  launch_nearest<8>(backend, job);
}

}  // namespace mortree::detail
