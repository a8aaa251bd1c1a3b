#pragma once

#include <cstdint>

#include <mortree/atomic.hpp>

namespace mortree::detail {

/// Adds one and returns the old value. Writes made before one arrival are visible after the next.
MORTREE_HOST_DEVICE inline Index arrive(Index* counter) {
#ifdef __CUDA_ARCH__
  __threadfence();
  const Index before = atomicAdd(counter, 1);
  __threadfence();
  return before;
#else
  return __atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL);
#endif
}

MORTREE_HOST_DEVICE inline void store_relaxed(Index* target, Index value) {
#ifdef __CUDA_ARCH__
  *static_cast<volatile Index*>(target) = value;
#else
  __atomic_store_n(target, value, __ATOMIC_RELAXED);
#endif
}

MORTREE_HOST_DEVICE inline void set_bits(std::uint32_t* target, std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  atomicOr(target, bits);
#else
  __atomic_fetch_or(target, bits, __ATOMIC_RELAXED);
#endif
}

/// Looks before it writes, since many threads may aim at one target.
MORTREE_HOST_DEVICE inline void atomic_min(Index* target, Index value) {
  if (value < load_relaxed(target)) fetch_min(*target, value);
}

MORTREE_HOST_DEVICE inline void atomic_max(std::uint64_t* target, std::uint64_t value) {
  fetch_max(*target, value);
}

MORTREE_HOST_DEVICE inline void atomic_max(Index* target, Index value) {
  if (value <= load_relaxed(target)) return;
#ifdef __CUDA_ARCH__
  // At first every thread gets here. One lane speaks for all with the same target and value.
  const unsigned lanes = __activemask();
  const unsigned alike = __match_any_sync(lanes, reinterpret_cast<std::uintptr_t>(target)) &
                         __match_any_sync(lanes, value);
  if ((alike & ((1U << threadIdx.x % 32) - 1)) != 0) return;
#endif
  fetch_max(*target, value);
}

}  // namespace mortree::detail
