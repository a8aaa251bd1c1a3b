#pragma once

#include <mortree/detail/neighbors/list_row.hpp>
#include <mortree/detail/neighbors/warp_queries.cuh>

// Writes the 32 rows of a warp with coalesced stores.
//
// Each lane finds the entries of its own row, and the rows lie far apart. So a lane's entries wait
// in a column of shared memory, and when it has 32, the whole warp writes them side by side. Each
// row keeps the order in which its entries were found.
namespace mortree::detail {

/// With IsBare, an entry is the id to write. Otherwise it is a slot, from which the lane that
/// writes it works out the pair.
template <class Search, bool IsBare>
class RowWriter {
  using T = typename Search::T;
  static constexpr int d = Search::dimensions;

 public:
  /// A warp's shared memory, with a column for each lane. The 33rd spreads a column over all banks.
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

  /// Adds an entry to this lane's row, if `is_real`. All lanes call together.
  __device__ void append(bool is_real, Index entry, const Steps<d>& steps) {
    // The place is written either way and kept only for a real entry, which saves a branch.
    stage_.entries[size_][lane()] = entry;
    if constexpr (!IsBare) stage_.images[size_][lane()] = packed(steps);
    size_ += is_real ? 1 : 0;
    flush(size_ == 32);
  }

  __device__ void finish() { flush(size_ > 0); }

 private:
  /// Writes out the columns of the lanes that say `is_due`, one after another.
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
