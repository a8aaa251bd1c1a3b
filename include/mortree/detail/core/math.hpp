#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <mortree/config.hpp>

// Scalar helpers that give the same bits on the host and on the device.
namespace mortree::detail {

template <class T>
MORTREE_HOST_DEVICE constexpr T infinity() {
  return static_cast<T>(HUGE_VAL);
}

template <class To, class From>
MORTREE_HOST_DEVICE To same_bits(const From& from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

/// Half the gap between 1 and the next number.
template <class T>
MORTREE_HOST_DEVICE constexpr T unit_roundoff() {
  return static_cast<T>(sizeof(T) == 4 ? 0x1p-24 : 0x1p-53);
}

/// The lesser of the two. A NaN in `b` is ignored.
template <class T>
MORTREE_HOST_DEVICE T lesser(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) return fminf(a, b);
#endif
  return b < a ? b : a;
}

/// The greater of the two. A NaN in `b` is ignored.
template <class T>
MORTREE_HOST_DEVICE T greater(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) return fmaxf(a, b);
#endif
  return b > a ? b : a;
}

template <class T>
MORTREE_HOST_DEVICE T clamped(T value, T low, T high) {
  return lesser(greater(low, value), high);
}

/// A product that is rounded by itself. Compilers would fuse it into a following sum, and
/// differently on host and device, so that a pair could be in range on only one of them.
template <class T>
MORTREE_HOST_DEVICE T product(T a, T b) {
#if defined(__CUDA_ARCH__)
  if constexpr (std::is_same_v<T, float>) {
    return __fmul_rn(a, b);
  } else {
    return __dmul_rn(a, b);
  }
#elif defined(MORTREE_BUILDING_LIBRARY) || \
    (defined(__x86_64__) && !defined(__FMA__) && !defined(__FMA4__) && !defined(__AVX512F__))
  // Contraction is turned off, or there is no instruction to contract into.
  return a * b;
#elif defined(__x86_64__) || defined(__aarch64__)
  // Adding -0 changes no number, not even a zero, and a sum cannot be fused into another. The
  // compiler must not know that it is -0, or it would go back to the product.
  static const volatile T negative_zero = -T(0);
  return std::fma(a, b, negative_zero);
#else
  const volatile T rounded = a * b;
  return rounded;
#endif
}

/// a b + c, fused where that is faster. Use it only for values that leave room for either rounding.
template <class T>
MORTREE_HOST_DEVICE T multiply_add(T a, T b, T c) {
#ifdef __CUDA_ARCH__
  return std::fma(a, b, c);
#else
  return a * b + c;
#endif
}

/// a b - c d, with the exact sign. Swapping the two products negates it exactly.
template <class T>
MORTREE_HOST_DEVICE T difference_of_products(T a, T b, T c, T d) {
  const T left = product(a, b);
  const T right = product(c, d);
  if (left != right) return left - right;
  return std::fma(a, b, -left) - std::fma(c, d, -right);
}

/// Correctly rounded, also under --use_fast_math.
template <class T>
MORTREE_HOST_DEVICE T root(T square) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, float>) return __fsqrt_rn(square);
#endif
  return std::sqrt(square);
}

/// The largest square whose root is at most `radius`, so that a reported distance, used as a
/// radius, finds its neighbour. Negative for a negative or NaN radius.
template <class T>
MORTREE_HOST_DEVICE T largest_squared_distance(T radius) {
  if (!(radius >= 0)) return -1;
  T square = product(radius, radius);
  if (root(square) > radius) square = std::nextafter(square, T(0));
  // At most three neighbouring squares share a root.
  for (int step = 0; step < 2; ++step) {
    const T next = std::nextafter(square, infinity<T>());
    if (root(next) <= radius) square = next;
  }
  return square;
}

MORTREE_HOST_DEVICE inline int count_ones(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

/// `bits` is not zero.
MORTREE_HOST_DEVICE inline int lowest_bit(std::uint32_t bits) {
#ifdef __CUDA_ARCH__
  return __ffs(static_cast<int>(bits)) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

/// The position of the highest set bit. `bits` is not zero.
template <class Bits>
MORTREE_HOST_DEVICE int highest_bit(Bits bits) {
#ifdef __CUDA_ARCH__
  return sizeof(Bits) == 4 ? 31 - __clz(static_cast<int>(bits))
                           : 63 - __clzll(static_cast<long long>(bits));
#else
  return 63 - __builtin_clzll(bits);
#endif
}

}  // namespace mortree::detail
