#pragma once

#include <mortree/detail/neighbors/lane_slots.cuh>
#include <mortree/detail/neighbors/warp_queries.cuh>
#include <mortree/detail/tree/long_rows.hpp>

// When a warp gives up its shared walk, and leaves each of its rows to a warp of its own.
//
// A step of a shared walk reads up to 32 slots, and tests them against every lane. That is several
// times cheaper than 32 warps, provided that most lanes want most of those slots, and that the
// device has other warps to run. After each lap of 64 steps, the warp asks whether both still hold.
// An ordinary walk ends within its first lap.
namespace mortree::detail {

/// All lanes make each call together. With IsFiltered, few entries do not mean an idle lane.
template <bool CountsWhole, bool IsFiltered>
class WarpBudget {
 public:
  static constexpr bool counts_whole = CountsWhole;

  /// The caller adds to this lane's `entries`. A lane with `enough` has no more use for the walk.
  __device__ WarpBudget(const Company& company, Offset& entries, Offset enough = endless)
      : company_(company), entries_(entries), enough_(enough) {
    entries_ = 0;
    laps() = 0;
  }

  /// Whether a ball has so many images that even a tour which skips them all would take long.
  template <class BallType>
  __device__ bool has_too_many_images(const BallType& ball) const {
    return company_.laps != nullptr && ball.images.size() > 4096;
  }

  __device__ bool wants_more() const { return enough_ == endless || entries_ < enough_; }

  /// Whether any of the active lanes does.
  __device__ bool wants_more_of(bool is_active) const {
    return enough_ == endless || any_lane(is_active && entries_ < enough_);
  }

  /// Returns whether the walk may go on.
  __device__ bool spend(Index steps) {
    steps_left_ -= steps;
    return steps_left_ > 0 || allows_lap();
  }

  /// A node that is counted whole costs the steps that the filling pass will take over its slots.
  __device__ void add_whole(Index own_entries, Index slots) {
    entries_ += own_entries;
    steps_left_ -= slots / 32;
  }

 private:
  static constexpr Index lap = 64;

  /// Seldom read, so not worth a register.
  __device__ static Index& laps() {
    __shared__ Index of_threads[32 * query_block_warps];
    return of_threads[threadIdx.x];
  }

  __device__ bool allows_lap() {
    const Index added = 1 - steps_left_ / lap;
    steps_left_ = lap;
    const Index done = laps() = lesser(laps() + added, max_count / 2);
    if (company_.laps == nullptr) return true;

    const auto own = static_cast<float>(wants_more() ? entries_ : 0);
    const float most = greatest_of_lanes(own);
    const float all = of_last_lane(sums_of_lanes(own));
    // To start 32 rows again costs up to about 16 laps, the more with several images, and each
    // 2,000 of their entries one more. A lane that is far ahead of the rest is likely to stay so.
    if (most > 8192 && all < 4 * most) return false;
    if (!IsFiltered && static_cast<float>(done) > 16 + all / 2000) return false;
    return done == 1 || !any_lane(lane() == 0 && !company_.allows(done, added));
  }

  const Company& company_;
  Offset& entries_;
  Offset enough_;
  Index steps_left_ = lap;
};

}  // namespace mortree::detail
