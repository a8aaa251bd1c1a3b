#pragma once

#include "core/simd.hpp"

// What rays need and generic vectors cannot say, or say only slowly: once for AVX2, and once for
// NEON. The processors' headers take half a second to compile, so only rays include this.
#ifdef MORTREE_HAS_SIMD

#if defined(__x86_64__)
#include <immintrin.h>
#else
#include <arm_neon.h>

#include <mortree/detail/shapes/bit_spreading.hpp>
#endif

namespace mortree::detail::simd {

using Shorts8 = Half<short>;

#if defined(__x86_64__)

// The same bits as the other type.
MORTREE_SIMD inline Ints8 as_ints(Floats8 v) { return reinterpret_cast<Ints8>(v); }
MORTREE_SIMD inline Floats8 as_floats(Ints8 v) { return reinterpret_cast<Floats8>(v); }

/// The same values as floats.
MORTREE_SIMD inline Floats8 to_floats(Ints8 v) { return __builtin_convertvector(v, Floats8); }

// Clang refuses to pass 32 bytes from a function for AVX2 to one that is not, such as the template.
MORTREE_SIMD inline Ints8 lesser(Ints8 a, Ints8 b) { return b < a ? b : a; }
MORTREE_SIMD inline Ints8 greater(Ints8 a, Ints8 b) { return b > a ? b : a; }

/// a b + c, rounded once.
MORTREE_SIMD inline Floats4 multiply_add(Floats4 a, Floats4 b, Floats4 c) {
  return _mm_fmadd_ps(a, b, c);
}
MORTREE_SIMD inline Floats8 multiply_add(Floats8 a, Floats8 b, Floats8 c) {
  return _mm256_fmadd_ps(a, b, c);
}

/// `v` in both halves.
MORTREE_SIMD inline Floats8 twice(Floats4 v) { return _mm256_set_m128(v, v); }

/// Sixteen bytes from memory, in both halves.
MORTREE_SIMD inline Floats8 load_twice(const void* from) {
  return _mm256_broadcast_ps(static_cast<const __m128*>(from));
}

/// One lane of a vector whose halves are equal, in every lane.
template <int Lane>
MORTREE_SIMD Floats8 spread_out(Floats8 v) {
  return _mm256_permute_ps(v, Lane * 0x55);
}

/// The lanes of `v` that `numbers` names.
MORTREE_SIMD inline Floats4 picked(Floats4 v, Ints4 numbers) {
  return _mm_permutevar_ps(v, reinterpret_cast<__m128i>(numbers));
}

/// Each byte of `numbers` names one of the sixteen at `from`, or from 0x80 up, a zero.
MORTREE_SIMD inline Ints8 picked_bytes(const void* from, Ints8 numbers) {
  return reinterpret_cast<Ints8>(_mm256_shuffle_epi8(reinterpret_cast<__m256i>(load_twice(from)),
                                                     reinterpret_cast<__m256i>(numbers)));
}

/// One bit for each lane that is negative, as a comparison that holds is.
MORTREE_SIMD inline std::uint32_t signs_of(Ints8 v) {
  return static_cast<std::uint32_t>(_mm256_movemask_ps(as_floats(v)));
}

/// The least lane, in every lane.
MORTREE_SIMD inline Ints8 least_lane(Ints8 v) {
  const auto lanes = [&]() MORTREE_SIMD { return reinterpret_cast<__m256i>(v); };
  v = lesser(v, reinterpret_cast<Ints8>(_mm256_shuffle_epi32(lanes(), 0xB1)));
  v = lesser(v, reinterpret_cast<Ints8>(_mm256_shuffle_epi32(lanes(), 0x4E)));
  return lesser(v, reinterpret_cast<Ints8>(_mm256_permute2f128_si256(lanes(), lanes(), 1)));
}

/// The lane that is least when read without a sign, in every lane.
MORTREE_SIMD inline Shorts8 least_unsigned_lane(Shorts8 v) {
  return Shorts8{} + reinterpret_cast<Shorts8>(_mm_minpos_epu16(reinterpret_cast<__m128i>(v)))[0];
}

/// Moves bit i of sixteen to bit 2i.
MORTREE_SIMD inline std::uint32_t spaced_out(std::uint32_t bits) {
  return _pdep_u32(bits, 0x55555555);
}

#else

MORTREE_SIMD inline Ints8 as_ints(Floats8 v) {
  return {reinterpret_cast<Ints4>(v.low), reinterpret_cast<Ints4>(v.high)};
}
MORTREE_SIMD inline Floats8 as_floats(Ints8 v) {
  return {reinterpret_cast<Floats4>(v.low), reinterpret_cast<Floats4>(v.high)};
}

MORTREE_SIMD inline Floats8 to_floats(Ints8 v) {
  return {vcvtq_f32_s32(v.low), vcvtq_f32_s32(v.high)};
}

MORTREE_SIMD inline Floats4 multiply_add(Floats4 a, Floats4 b, Floats4 c) {
  return vfmaq_f32(c, a, b);
}
MORTREE_SIMD inline Floats8 multiply_add(Floats8 a, Floats8 b, Floats8 c) {
  return {multiply_add(a.low, b.low, c.low), multiply_add(a.high, b.high, c.high)};
}

MORTREE_SIMD inline Floats8 twice(Floats4 v) { return {v, v}; }

MORTREE_SIMD inline Floats8 load_twice(const void* from) {
  Floats4 half;
  std::memcpy(&half, from, sizeof(half));
  return twice(half);
}

template <int Lane>
MORTREE_SIMD Floats8 spread_out(Floats8 v) {
  return twice(picked<Lane, Lane, Lane, Lane>(v.low));
}

MORTREE_SIMD inline Floats4 picked(Floats4 v, Ints4 numbers) {
  return Floats4{v[numbers[0]], v[numbers[1]], v[numbers[2]], v[numbers[3]]};
}

MORTREE_SIMD inline Ints8 picked_bytes(const void* from, Ints8 numbers) {
  const uint8x16_t bytes = vld1q_u8(static_cast<const std::uint8_t*>(from));
  return {vreinterpretq_s32_u8(vqtbl1q_u8(bytes, vreinterpretq_u8_s32(numbers.low))),
          vreinterpretq_s32_u8(vqtbl1q_u8(bytes, vreinterpretq_u8_s32(numbers.high)))};
}

MORTREE_SIMD inline std::uint32_t signs_of(Ints8 v) { return lanes_where(v < 0); }

MORTREE_SIMD inline Ints8 least_lane(Ints8 v) { return vminvq_s32(vminq_s32(v.low, v.high)); }

MORTREE_SIMD inline Shorts8 least_unsigned_lane(Shorts8 v) {
  return vreinterpretq_s16_u16(vdupq_n_u16(vminvq_u16(vreinterpretq_u16_s16(v))));
}

MORTREE_SIMD inline std::uint32_t spaced_out(std::uint32_t bits) {
  return static_cast<std::uint32_t>(spread_bits<2>(bits & 0xFFFF));
}

#endif

}  // namespace mortree::detail::simd

#endif
