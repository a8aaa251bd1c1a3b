#pragma once

#include <mortree/detail/core/warp.cuh>

// Scans over the lanes of a warp, and the slots that they find for the whole warp to read.
namespace mortree::detail {

/// Joins each lane's value with those of all lower lanes.
template <class Value, class Join>
__device__ Value scan_lanes(Value value, const Join& join) {
#pragma unroll
  for (int step = 1; step < 32; step *= 2) {
    const Value lower = __shfl_up_sync(all_lanes, value, static_cast<unsigned>(step));
    if (lane() >= step) value = join(lower, value);
  }
  return value;
}

template <class Value>
__device__ Value sums_of_lanes(Value value) {
  return scan_lanes(value, [](Value a, Value b) { return a + b; });
}

template <class Value>
__device__ Value of_last_lane(Value value) {
  return __shfl_sync(all_lanes, value, 31);
}

/// A range of slots in each lane, laid end to end.
class LaneSlots {
 public:
  __device__ LaneSlots(Index first, Index size)
      : end_(sums_of_lanes(size)), shift_(first + size - end_) {}

  __device__ Index size() const { return of_last_lane(end_); }

  /// The slot at a position, which is of no use past `size()`. All lanes ask together.
  __device__ Index operator[](Index position) const {
    int owner = 0;
#pragma unroll
    for (int step = 16; step != 0; step /= 2) {
      if (__shfl_sync(all_lanes, end_, owner + step - 1) <= position) owner += step;
    }
    return position + __shfl_sync(all_lanes, shift_, owner);
  }

 private:
  Index end_;    ///< The position after this lane's slots.
  Index shift_;  ///< From a position among them to its slot.
};

}  // namespace mortree::detail
