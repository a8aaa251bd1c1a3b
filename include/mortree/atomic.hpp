#pragma once

#include <type_traits>

#include <mortree/detail/core/math.hpp>

// Atomic updates of 32- and 64-bit integers, float and double, for code that runs on both back
// ends. Each returns the old value, and orders no other access. Sums of floats depend on the order
// in which threads arrive.
namespace mortree {
namespace detail {

template <class T>
using Atomic = std::enable_if_t<std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8), T>;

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

/// Stores `value` if the target has the bits of `expected`.
template <class T>
MORTREE_HOST_DEVICE T compare_exchange(T& target, detail::Atomic<T> expected,
                                       detail::Atomic<T> value) {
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
MORTREE_HOST_DEVICE T fetch_add(T& target, detail::Atomic<T> value) {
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
MORTREE_HOST_DEVICE T fetch_min(T& target, detail::Atomic<T> value) {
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
MORTREE_HOST_DEVICE T fetch_max(T& target, detail::Atomic<T> value) {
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

}  // namespace mortree
