#pragma once

#include <cstdint>

#include <mortree/config.hpp>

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

MORTREE_HOST_DEVICE inline void atomic_max(std::uint64_t* target, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<unsigned long long*>(target), value);
#else
  std::uint64_t seen = __atomic_load_n(target, __ATOMIC_RELAXED);
  while (seen < value && !__atomic_compare_exchange_n(target, &seen, value, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
#endif
}

}  // namespace mortree::detail
