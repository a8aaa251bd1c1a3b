#pragma once

#include "query/group_walk.cuh"
#include "query/lists.hpp"

namespace mortree::detail {

/// Each lane's next entries wait in shared memory until the warp can write 32 of them at once.
template <class T, bool HasDistances>
class RowWriter {
 public:
  /// The extra column spreads one row over all banks.
  struct Stage {
    Index ids[32][33];
    T distances[HasDistances ? 32 : 1][33];
  };

  __device__ RowWriter(Stage& stage, const CsrSpans<T, Device>& list, Offset start)
      : stage_(stage), list_(list), next_(start) {}

  /// All lanes call together.
  template <int D>
  __device__ void append(bool is_real, const Vec<T, D>& point, const Candidate<T, D>& candidate) {
    // The place is written either way and kept only for a real entry, which saves a branch.
    stage_.ids[size_][lane()] = candidate.id;
    if constexpr (HasDistances)
      stage_.distances[size_][lane()] = root(distance_squared(point, candidate.point));
    size_ += is_real ? 1 : 0;
    flush(size_ == 32);
  }

  __device__ void finish() { flush(size_ > 0); }

 private:
  __device__ void flush(bool is_due) {
    unsigned due = __ballot_sync(all_lanes, is_due);
    if (due == 0) return;
    __syncwarp();
    for (; due != 0; due &= due - 1) {
      const int owner = lowest_lane(due);
      const Offset to = __shfl_sync(all_lanes, next_, owner) + lane();
      if (lane() >= __shfl_sync(all_lanes, size_, owner)) continue;
      list_.ids[to] = stage_.ids[lane()][owner];
      if constexpr (HasDistances) list_.distances[to] = stage_.distances[lane()][owner];
    }
    __syncwarp();
    next_ += is_due ? size_ : 0;
    size_ = is_due ? 0 : size_;
  }

  Stage& stage_;
  const CsrSpans<T, Device>& list_;
  Offset next_;
  int size_ = 0;
};

/// Calls `take(hits)` for all points near the group, in slot order. A lane's hits are its
/// neighbours and, unless the list is half, itself.
template <class T, int D, class Take>
__device__ void for_each_hits(const BallSearch<Vec<T, D>, Cuda>& search, const Member<T, D>& self,
                              const Take& take) {
  const Excess<T, D> excess(self, search.square);
  const auto half_excess = [&](const Candidate<T, D>& candidate) {
    return candidate.id > self.row ? excess(candidate) : T(1);
  };
  for_each_window(search.tree, search.tree.permutation, self, search.square, max_count,
                  [&](const Window<T, D>& window) {
                    take(search.half ? window.hits(half_excess) : window.hits(excess));
                  });
}

template <class T, int D>
__global__ void __launch_bounds__(32 * group_warps)
    count_group_rows(BallSearch<Vec<T, D>, Cuda> search, Offset* offsets) {
  const Member<T, D> self(search.queries, group_first_slot());
  Index count = self.is_live && !search.half ? -1 : 0;
  for_each_hits(search, self, [&](const Hits<T, D>& hits) { count += hits.count(); });
  if (self.row != no_id) offsets[self.row + 1] = count;
}

template <class T, int D, bool HasDistances>
__global__ void __launch_bounds__(32 * group_warps)
    fill_group_rows(BallSearch<Vec<T, D>, Cuda> search, CsrSpans<T, Device> list) {
  using Writer = RowWriter<T, HasDistances>;
  __shared__ typename Writer::Stage stages[group_warps];
  Member<T, D> self(search.queries, group_first_slot());
  self.is_live = self.is_live && row_fits(list, self.row);
  Writer writer(stages[threadIdx.x / 32], list, self.is_live ? list.offsets[self.row] : 0);
  for_each_hits(search, self, [&](Hits<T, D> hits) {
    while (any_lane(hits.any())) {
      const bool has_hit = hits.any();
      const Candidate<T, D> candidate = hits.take();
      writer.append(has_hit && candidate.id != self.row, self.point, candidate);
    }
  });
  writer.finish();
}

/// Takes over from the thread-a-query form for self queries. Rows come out the same.
template <class T, int D>
void walk_rows(const Cuda& backend, std::size_t rows,
               const WalkRow<BallSearch<Vec<T, D>, Cuda>, T, Device>& job) {
  if (!job.search.queries.are_own() || rows == 0) return for_each(backend, rows, job);
  if (job.list.ids.empty()) {
    return launch_groups(backend, count_group_rows<T, D>, rows, job.search,
                         job.list.offsets.data());
  }
  const auto fill =
      job.list.distances.empty() ? fill_group_rows<T, D, false> : fill_group_rows<T, D, true>;
  launch_groups(backend, fill, rows, job.search, job.list);
}

}  // namespace mortree::detail
