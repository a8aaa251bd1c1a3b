#pragma once

#include <cstdint>
#include <type_traits>

#include <mortree/detail/core/math.hpp>

// The bodies of <mortree/atomic.hpp>, and the further atomics that the library needs.
namespace mortree {

namespace detail {

/// The types that CUDA's atomics take.
template <class T>
using AtomicBits = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
template <class T>
using AtomicInteger =
    std::conditional_t<std::is_signed_v<T>, std::make_signed_t<AtomicBits<T>>, AtomicBits<T>>;

template <class T>
MORTREE_HOST_DEVICE T load_relaxed(const T* source) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile T*>(source);
#else
  T value;
  __atomic_load(source, &value, __ATOMIC_RELAXED);
  return value;
#endif
}

}  // namespace detail

template <class T>
MORTREE_HOST_DEVICE T compare_exchange(T& target, AtomicValue<T> expected, AtomicValue<T> value) {
#ifdef __CUDA_ARCH__
  using Bits = detail::AtomicBits<T>;
  return detail::same_bits<T>(atomicCAS(reinterpret_cast<Bits*>(&target),
                                        detail::same_bits<Bits>(expected),
                                        detail::same_bits<Bits>(value)));
#else
  __atomic_compare_exchange(&target, &expected, &value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
#endif
}

namespace detail {

/// Replaces the target with `change(target)`.
template <class T, class Change>
MORTREE_HOST_DEVICE T fetch_change(T& target, const Change& change) {
  using Bits = AtomicBits<T>;
  for (T seen = load_relaxed(&target);;) {
    const T wanted = change(seen);
    if (same_bits<Bits>(wanted) == same_bits<Bits>(seen)) return seen;
    const T found = compare_exchange(target, seen, wanted);
    if (same_bits<Bits>(found) == same_bits<Bits>(seen)) return seen;
    seen = found;
  }
}

}  // namespace detail

template <class T>
MORTREE_HOST_DEVICE T fetch_add(T& target, AtomicValue<T> value) {
#ifdef __CUDA_ARCH__
  using Native = std::conditional_t<std::is_integral_v<T>, detail::AtomicBits<T>, T>;
  return static_cast<T>(atomicAdd(reinterpret_cast<Native*>(&target), static_cast<Native>(value)));
#else
  if constexpr (std::is_integral_v<T>) {
    return __atomic_fetch_add(&target, value, __ATOMIC_RELAXED);
  } else {
    return detail::fetch_change(target, [=](T old) { return old + value; });
  }
#endif
}

template <class T>
MORTREE_HOST_DEVICE T fetch_min(T& target, AtomicValue<T> value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_integral_v<T>) {
    using Native = detail::AtomicInteger<T>;
    return static_cast<T>(atomicMin(reinterpret_cast<Native*>(&target), Native{value}));
  } else
#endif
  {
    return detail::fetch_change(target, [=](T old) { return value < old ? value : old; });
  }
}

template <class T>
MORTREE_HOST_DEVICE T fetch_max(T& target, AtomicValue<T> value) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_integral_v<T>) {
    using Native = detail::AtomicInteger<T>;
    return static_cast<T>(atomicMax(reinterpret_cast<Native*>(&target), Native{value}));
  } else
#endif
  {
    return detail::fetch_change(target, [=](T old) { return value > old ? value : old; });
  }
}

namespace detail {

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

// `lower_to`, `raise_to` and `raise_flag` look before they write, since many threads may aim at one
// target.

MORTREE_HOST_DEVICE inline void lower_to(Index* target, Index value) {
  if (value < load_relaxed(target)) fetch_min(*target, value);
}

MORTREE_HOST_DEVICE inline void raise_to(Index* target, Index value) {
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

MORTREE_HOST_DEVICE inline void raise_to(std::uint64_t* target, std::uint64_t value) {
  if (value > load_relaxed(target)) fetch_max(*target, value);
}

/// True for the one thread that finds the flag still down.
MORTREE_HOST_DEVICE inline bool raise_flag(Index& flag) {
  return load_relaxed(&flag) == 0 && fetch_max(flag, 1) == 0;
}

}  // namespace detail

}  // namespace mortree
