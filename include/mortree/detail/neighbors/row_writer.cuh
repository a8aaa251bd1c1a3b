#pragma once

#include <mortree/detail/neighbors/list_row.hpp>
#include <mortree/detail/neighbors/warp_queries.cuh>

namespace mortree::detail {

/// Each lane's next entries wait in shared memory until the warp can write 32 of them at once.
/// Bare entries are ids. Others are slots, and the whole warp works out what else to write.
template <class Search, bool IsBare>
class RowWriter {
  using T = typename Search::T;
  static constexpr int d = Search::dimensions;

 public:
  /// The extra column spreads one row over all banks.
  struct Stage {
    Index entries[32][33];
    Index images[IsBare ? 1 : 32][33];
    Site<T, d> sites[IsBare ? 1 : 32];
  };

  /// Kills a ball whose row does not fit.
  __device__ RowWriter(Stage& stage, const Search& search, const PassFor<Search, Cuda>& pass,
                       Ball<T, d>& ball)
      : stage_(stage), search_(search), pass_(pass), next_(pass.start(ball)) {
    if constexpr (!IsBare) stage_.sites[lane()] = ball.site;
  }

  /// All lanes call together.
  __device__ void append(bool is_real, Index entry, const Steps<d>& steps) {
    // The place is written either way and kept only for a real entry, which saves a branch.
    stage_.entries[size_][lane()] = entry;
    if constexpr (!IsBare) stage_.images[size_][lane()] = packed(steps);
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
      const Index entry = stage_.entries[lane()][owner];
      if constexpr (IsBare) {
        if (pass_.holds(to)) pass_.list.ids[to] = entry;
      } else {
        const Steps<d> steps = unpacked<d>(stage_.images[lane()][owner]);
        pass_.write(to, search_.pair(stage_.sites[owner], no_id, entry, steps));
      }
    }
    __syncwarp();
    next_ += is_due ? size_ : 0;
    size_ = is_due ? 0 : size_;
  }

  Stage& stage_;
  const Search& search_;
  const PassFor<Search, Cuda>& pass_;
  Offset next_;
  int size_ = 0;
};

}  // namespace mortree::detail
