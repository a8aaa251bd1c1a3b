#pragma once

// The CPU's SIMD layer, on the compiler's generic vector types. Only the library's own .cpp files
// compile it, so no caller's flags can change how it rounds.
//
// On x86 the library is built for SSE2, and AVX2 is chosen at run time. A function marked
// MORTREE_SIMD is compiled for AVX2, and may run only if `simd::is_available()`. On aarch64 the
// mark asks for nothing, since NEON is always there. What this file defines has no mark, and
// takes the instruction set of the function that it is inlined into. rays/simd_instructions.hpp
// adds the few operations that need the processor's own instructions.
#ifndef __CUDACC__

#include <cstdint>
#include <cstring>
#include <type_traits>

#include <mortree/detail/core/math.hpp>

#if defined(__x86_64__)
#include <emmintrin.h>
#define MORTREE_HAS_SIMD
#define MORTREE_SIMD MORTREE_OWN_COPY __attribute__((target("avx2,bmi,bmi2,fma,popcnt")))
#elif defined(__AARCH64EL__)
#define MORTREE_HAS_SIMD
#define MORTREE_SIMD MORTREE_OWN_COPY
#endif

namespace mortree::detail::simd {

// These work lane by lane, and treat a NaN and equal values as they do in one number.
using detail::greater;
using detail::lesser;

template <class T, int Bytes>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef T Type __attribute__((vector_size(Bytes), aligned(Bytes)));
};

/// A vector of 16 bytes, which is one register on every processor.
template <class T>
using Half = typename VectorOf<T, 16>::Type;

using Floats4 = Half<float>;
using Ints4 = Half<int>;

/// The lanes of a vector of 32 bytes.
template <class T>
inline constexpr int lane_count = 32 / sizeof(T);

#if defined(__x86_64__)

inline bool is_available() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("fma");
}

/// A vector of 32 bytes.
template <class T>
using Lanes = typename VectorOf<T, 32>::Type;

// Where one side is a constant, GCC would make a comparison and a blend of the templates.
MORTREE_FORCE_INLINE Floats4 lesser(Floats4 a, Floats4 b) { return _mm_min_ps(b, a); }
MORTREE_FORCE_INLINE Floats4 greater(Floats4 a, Floats4 b) { return _mm_max_ps(b, a); }

/// `holds ? a : b` in each lane.
template <class Mask, class Vector>
Vector select(const Mask& holds, const Vector& a, const Vector& b) {
  return holds ? a : b;
}

/// One bit for each lane in which a comparison holds.
template <class Mask>
unsigned lanes_where(const Mask& holds) {
  constexpr bool is_narrow = sizeof(holds[0]) == 4;
  __m128 halves[2] = {};
  std::memcpy(halves, &holds, sizeof(holds));
  const auto signs = [](__m128 half) {
    return static_cast<unsigned>(is_narrow ? _mm_movemask_ps(half)
                                           : _mm_movemask_pd(_mm_castps_pd(half)));
  };
  if constexpr (sizeof(holds) == 16) return signs(halves[0]);
  return signs(halves[0]) | signs(halves[1]) << (is_narrow ? 4 : 2);
}

#else

inline bool is_available() { return true; }

/// A vector of 32 bytes in two registers. GCC has such a type too, but where it is wider than the
/// processor's registers, it compares and selects one lane at a time.
template <class T>
struct Lanes {
  using Mask = Lanes<std::decay_t<decltype((Half<T>{} < Half<T>{})[0])> >;

  Half<T> low, high;

  Lanes() = default;
  Lanes(Half<T> first, Half<T> second) : low(first), high(second) {}
  Lanes(T a, T b, T c, T d, T e, T f, T g, T h) : low{a, b, c, d}, high{e, f, g, h} {}
  /// Implicit, so that a number can be an operand. Taking zero away keeps the sign of a zero.
  Lanes(T all) : low(all - Half<T>{}), high(low) {}

  T& operator[](int lane) { return reinterpret_cast<T*>(this)[lane]; }
  T operator[](int lane) const { return reinterpret_cast<const T*>(this)[lane]; }

  Lanes operator-() const { return {-low, -high}; }
  Lanes operator~() const { return {~low, ~high}; }

#define MORTREE_BY_HALVES(Result, op) \
  friend Result operator op(Lanes a, Lanes b) { return {a.low op b.low, a.high op b.high}; }
  MORTREE_BY_HALVES(Lanes, +)
  MORTREE_BY_HALVES(Lanes, -)
  MORTREE_BY_HALVES(Lanes, *)
  MORTREE_BY_HALVES(Lanes, /)
  MORTREE_BY_HALVES(Lanes, &)
  MORTREE_BY_HALVES(Lanes, |)
  MORTREE_BY_HALVES(Lanes, ^)
  MORTREE_BY_HALVES(Lanes, <<)
  MORTREE_BY_HALVES(Lanes, >>)
  MORTREE_BY_HALVES(Mask, ==)
  MORTREE_BY_HALVES(Mask, !=)
  MORTREE_BY_HALVES(Mask, <)
  MORTREE_BY_HALVES(Mask, >)
  MORTREE_BY_HALVES(Mask, <=)
  MORTREE_BY_HALVES(Mask, >=)
#undef MORTREE_BY_HALVES

  Lanes& operator+=(Lanes other) { return *this = *this + other; }
  Lanes& operator-=(Lanes other) { return *this = *this - other; }
  Lanes& operator&=(Lanes other) { return *this = *this & other; }
  Lanes& operator|=(Lanes other) { return *this = *this | other; }
};

template <class T>
Lanes<T> select(typename Lanes<T>::Mask holds, Lanes<T> a, Lanes<T> b) {
  return {holds.low ? a.low : b.low, holds.high ? a.high : b.high};
}

template <class T>
Lanes<T> lesser(Lanes<T> a, Lanes<T> b) {
  return {lesser(a.low, b.low), lesser(a.high, b.high)};
}

template <class T>
Lanes<T> greater(Lanes<T> a, Lanes<T> b) {
  return {greater(a.low, b.low), greater(a.high, b.high)};
}

/// The bits that are set in any lane, of which none is past the 32nd.
template <class Integers>
unsigned union_of_lanes(Integers lanes) {
  const auto words = reinterpret_cast<Half<std::uint64_t> >(lanes);
  const std::uint64_t both = words[0] | words[1];
  return static_cast<unsigned>(both | both >> 32);
}

inline unsigned lanes_where(Ints4 holds) { return union_of_lanes(holds & Ints4{1, 2, 4, 8}); }

template <class Integer>
unsigned lanes_where(Lanes<Integer> holds) {
  constexpr int per_half = lane_count<Integer> / 2;
  Half<Integer> bits{};
  for (int lane = 0; lane < per_half; ++lane) bits[lane] = 1 << lane;
  return union_of_lanes((holds.low & bits) | (holds.high & bits << per_half));
}

#endif

using Floats8 = Lanes<float>;
using Ints8 = Lanes<int>;

/// What a comparison gives: integers as wide as T, all ones where it holds.
template <class T>
using Masks = decltype(Lanes<T>{} <= Lanes<T>{});

/// The inverse of `lanes_where`.
template <class T>
Masks<T> mask_of(unsigned lanes) {
  Masks<T> mask{};
  for (int lane = 0; lane < lane_count<T>; ++lane) mask[lane] = (lanes >> lane & 1) != 0 ? -1 : 0;
  return mask;
}

template <class Visit>
void for_each_lane(unsigned lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(lowest_bit(lanes));
}

MORTREE_FORCE_INLINE Floats4 all_four(float value) { return Floats4{value, value, value, value}; }

/// The lanes with these numbers. Those of `second` are 4 to 7.
template <int A, int B, int C, int D, class Four>
MORTREE_FORCE_INLINE Four picked(Four first, Four second) {
#ifdef __clang__
  return __builtin_shufflevector(first, second, A, B, C, D);
#else
  return __builtin_shuffle(first, second, Ints4{A, B, C, D});
#endif
}

template <int A, int B, int C, int D, class Four>
MORTREE_FORCE_INLINE Four picked(Four v) {
  return picked<A, B, C, D>(v, v);
}

MORTREE_FORCE_INLINE Floats4 magnitude(Floats4 v) {
  return reinterpret_cast<Floats4>(reinterpret_cast<Ints4>(v) & 0x7FFFFFFF);
}

// These two take the first three lanes, and give their result in all four.
MORTREE_FORCE_INLINE Floats4 greatest_of_three(Floats4 v) {
  return greater(greater(picked<0, 0, 0, 0>(v), picked<1, 1, 1, 1>(v)), picked<2, 2, 2, 2>(v));
}
MORTREE_FORCE_INLINE Floats4 sum_of_three(Floats4 v) {
  return picked<0, 0, 0, 0>(v) + picked<1, 1, 1, 1>(v) + picked<2, 2, 2, 2>(v);
}

/// Asks for cache lines, which may lie past the end of an array.
MORTREE_FORCE_INLINE void prefetch(const void* from, std::uintptr_t lines) {
  const auto address = reinterpret_cast<std::uintptr_t>(from);
  for (std::uintptr_t line = 0; line < lines; ++line) {
    __builtin_prefetch(
        reinterpret_cast<const void*>(address + 64 * line));  // NOLINT(performance-no-int-to-ptr)
  }
}

}  // namespace mortree::detail::simd

#endif
