#pragma once

#include <mortree/detail/core/card.hpp>
#include <mortree/detail/core/math.hpp>

// Votes and reductions within a warp, in one-dimensional blocks of whole warps.
namespace mortree::detail {

inline constexpr unsigned all_lanes = 0xFFFFFFFF;

__device__ inline int lane() { return static_cast<int>(threadIdx.x % 32); }
__device__ inline bool any_lane(bool holds) { return __any_sync(all_lanes, holds) != 0; }

/// This warp's number. It goes through a shuffle, so that the compiler knows that branches on what
/// it selects never diverge.
__device__ inline unsigned warp_in_block() { return __shfl_sync(all_lanes, threadIdx.x / 32, 0); }

__device__ inline int lowest_lane(unsigned lanes) { return lowest_bit(lanes); }

/// How many of `lanes` are below `limit`, which is from 0 to 31.
__device__ inline int lanes_below(unsigned lanes, int limit = lane()) {
  return __popc(lanes & ((1U << limit) - 1));
}

template <class T>
__device__ T greatest_of_lanes(T value) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, int>) {
    return __reduce_max_sync(all_lanes, value);
  } else if constexpr (std::is_same_v<T, float>) {
    // With the rest of a negative number's bits flipped, floats are in the order of integers.
    const auto flipped = [](int bits) { return bits ^ (bits >> 31 & 0x7FFFFFFF); };
    return __int_as_float(flipped(__reduce_max_sync(all_lanes, flipped(__float_as_int(value)))));
  } else
#endif
  {
    for (int bit = 1; bit < 32; bit *= 2) {
      value = greater(value, __shfl_xor_sync(all_lanes, value, bit));
    }
    return value;
  }
}

__device__ inline int least_of_lanes(int value) { return ~greatest_of_lanes(~value); }

/// The word that holds the sign.
__device__ inline unsigned high_word(float value) { return __float_as_uint(value); }
__device__ inline unsigned high_word(double value) {
  return static_cast<unsigned>(__double2hiint(value));
}

}  // namespace mortree::detail
