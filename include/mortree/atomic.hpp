#pragma once

#include <type_traits>

#include <mortree/config.hpp>

// Atomic updates for code that runs on both back ends. Each returns the target's old value, and
// orders no other access. Sums of floats depend on the order in which threads arrive.
namespace mortree {

/// A 32- or 64-bit integer, a float or a double.
template <class T>
using AtomicValue =
    std::enable_if_t<std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8), T>;

template <class T>
MORTREE_HOST_DEVICE T fetch_add(T& target, AtomicValue<T> value);

template <class T>
MORTREE_HOST_DEVICE T fetch_min(T& target, AtomicValue<T> value);

template <class T>
MORTREE_HOST_DEVICE T fetch_max(T& target, AtomicValue<T> value);

/// Stores `value` if the target has the bits of `expected`.
template <class T>
MORTREE_HOST_DEVICE T compare_exchange(T& target, AtomicValue<T> expected, AtomicValue<T> value);

}  // namespace mortree

#include <mortree/detail/core/atomic.inl>
