#pragma once

#include <mortree/detail/math.hpp>

// For one-dimensional blocks of whole warps.
namespace mortree::detail {

inline constexpr unsigned all_lanes = 0xFFFFFFFF;

__device__ inline int lane() { return static_cast<int>(threadIdx.x % 32); }
__device__ inline bool any_lane(bool holds) { return __any_sync(all_lanes, holds) != 0; }

__device__ inline int lowest_lane(unsigned lanes) { return __ffs(static_cast<int>(lanes)) - 1; }

template <class T>
__device__ T greatest_of_lanes(T value) {
  for (int bit = 1; bit < 32; bit *= 2)
    value = greater(value, __shfl_xor_sync(all_lanes, value, bit));
  return value;
}

}  // namespace mortree::detail
