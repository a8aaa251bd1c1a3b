#pragma once

#include <cstdint>

#include <mortree/config.hpp>

// Vectors for a CPU with AVX2, which is found at run time. They are written with the compiler's
// built-ins, since <immintrin.h> would slow down every file that includes the library. Older
// releases of nvcc have not been tried on them.
#if defined(__x86_64__) && defined(__GNUC__) && !defined(__CUDA_ARCH__) && \
    (!defined(__NVCC__) || __CUDACC_VER_MAJOR__ >= 13)
#define MORTREE_HAS_AVX2
#define MORTREE_AVX2 MORTREE_OWN_COPY __attribute__((target("avx2,bmi,bmi2,popcnt")))

namespace mortree::detail::avx2 {

inline bool is_available() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("fma");
}

using Floats = float __attribute__((vector_size(32)));
using Words = int __attribute__((vector_size(32)));
using Bytes = char __attribute__((vector_size(32)));
using HalfFloats = float __attribute__((vector_size(16)));
using HalfWords = int __attribute__((vector_size(16)));

/// Asks for cache lines, which may lie past the end of an array.
__attribute__((always_inline)) inline void prefetch(const void* from, std::uintptr_t lines) {
  const auto address = reinterpret_cast<std::uintptr_t>(from);
  for (std::uintptr_t line = 0; line < lines; ++line) {
    __builtin_prefetch(
        reinterpret_cast<const void*>(address + 64 * line));  // NOLINT(performance-no-int-to-ptr)
  }
}

template <class Vector>
MORTREE_AVX2 Vector twice(const void* sixteen_bytes) {
  Vector both;
  asm("vbroadcastf128 %1, %0" : "=x"(both) : "m"(*static_cast<const char(*)[16]>(sixteen_bytes)));
  return both;
}

MORTREE_AVX2 inline Floats twice(HalfFloats v) {
  Floats both;
  asm("vinsertf128 $1, %1, %t1, %0" : "=x"(both) : "x"(v));
  return both;
}

MORTREE_AVX2 inline HalfFloats all_four(float value) {
  return HalfFloats{value, value, value, value};
}

template <int A, int B, int C, int D>
MORTREE_AVX2 HalfFloats picked(HalfFloats v) {
  return __builtin_ia32_vpermilps(v, A | B << 2 | C << 4 | D << 6);
}

/// Each half's lane of this number, all over that half.
template <int Lane>
MORTREE_AVX2 Floats spread_out(Floats v) {
  return __builtin_ia32_vpermilps256(v, Lane * 0x55);
}

MORTREE_AVX2 inline HalfFloats magnitude(HalfFloats v) {
  return reinterpret_cast<HalfFloats>(reinterpret_cast<HalfWords>(v) & 0x7FFFFFFF);
}

// These treat a NaN and equal values as `lesser` and `greater` do.
MORTREE_AVX2 inline HalfFloats low(HalfFloats a, HalfFloats b) {
  return __builtin_ia32_minps(b, a);
}
MORTREE_AVX2 inline HalfFloats high(HalfFloats a, HalfFloats b) {
  return __builtin_ia32_maxps(b, a);
}
MORTREE_AVX2 inline Words low(Words a, Words b) { return b < a ? b : a; }
MORTREE_AVX2 inline Words high(Words a, Words b) { return b > a ? b : a; }

/// Of the first three lanes, in all four.
MORTREE_AVX2 inline HalfFloats highest_of_three(HalfFloats v) {
  return high(high(picked<0, 0, 0, 0>(v), picked<1, 1, 1, 1>(v)), picked<2, 2, 2, 2>(v));
}
MORTREE_AVX2 inline HalfFloats sum_of_three(HalfFloats v) {
  return picked<0, 0, 0, 0>(v) + picked<1, 1, 1, 1>(v) + picked<2, 2, 2, 2>(v);
}

/// A bit for each lane in which a comparison holds.
MORTREE_AVX2 inline std::uint32_t bits_of(HalfWords holds) {
  return static_cast<std::uint32_t>(__builtin_ia32_movmskps(reinterpret_cast<HalfFloats>(holds)));
}
MORTREE_AVX2 inline std::uint32_t bits_of(Words holds) {
  return static_cast<std::uint32_t>(__builtin_ia32_movmskps256(reinterpret_cast<Floats>(holds)));
}

/// Of all the lanes, in all of them.
MORTREE_AVX2 inline Words lowest(Words v) {
  v = low(v, __builtin_ia32_pshufd256(v, 0xB1));
  v = low(v, __builtin_ia32_pshufd256(v, 0x4E));
  return low(v, __builtin_ia32_vperm2f128_si256(v, v, 1));
}

/// In assembly, since a compiler that knew of the instruction could also fuse a triangle's test.
template <class Vector>
MORTREE_AVX2 Vector multiply_add(Vector a, Vector b, Vector c) {
  asm("vfmadd231ps %2, %1, %0" : "+x"(c) : "x"(a), "x"(b));
  return c;
}

/// Correctly rounded, where -ffast-math would estimate it, and make a NaN of a division by zero.
MORTREE_AVX2 inline HalfFloats quotient(HalfFloats a, HalfFloats b) {
  HalfFloats result;
  asm("vdivps %2, %1, %0" : "=x"(result) : "x"(a), "x"(b));
  return result;
}

/// As `product`: never fused, whatever the caller's flags.
MORTREE_AVX2 inline HalfFloats rounded_product(HalfFloats a, HalfFloats b) {
  HalfFloats rounded = a * b;
  asm("" : "+x"(rounded));
  return rounded;
}

/// a b - c d, in each lane.
class Minors {
 public:
  MORTREE_AVX2 Minors(HalfFloats a, HalfFloats b, HalfFloats c, HalfFloats d)
      : a_(a), b_(b), c_(c), d_(d), left_(rounded_product(a, b)), right_(rounded_product(c, d)) {}

  /// Zero, or with the right sign.
  MORTREE_AVX2 HalfFloats rough() const { return left_ - right_; }
  MORTREE_AVX2 HalfFloats accurate() const { return rough() + errors(); }
  /// Whether `difference_of_products` is zero in every lane.
  MORTREE_AVX2 bool are_zero() const {
    return bits_of(left_ != right_) == 0 && bits_of(errors() != 0) == 0;
  }

 private:
  MORTREE_AVX2 HalfFloats errors() const {
    return multiply_add(a_, b_, -left_) - multiply_add(c_, d_, -right_);
  }

  HalfFloats a_, b_, c_, d_, left_, right_;
};

/// The cross product.
MORTREE_AVX2 inline Minors cross_minors(HalfFloats u, HalfFloats v) {
  return {picked<1, 2, 0, 0>(u), picked<2, 0, 1, 1>(v), picked<2, 0, 1, 1>(u),
          picked<1, 2, 0, 0>(v)};
}

}  // namespace mortree::detail::avx2

#endif
