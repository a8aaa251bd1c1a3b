#pragma once

#include <mortree/detail/core/simd.hpp>
#include <mortree/shapes.hpp>

#ifdef MORTREE_HAS_AVX2
namespace mortree::detail::avx2 {

MORTREE_AVX2 inline HalfFloats lanes_of(const Vec3f& v) { return HalfFloats{v.x, v.y, v.z, v.z}; }

/// The last lanes mean nothing.
struct VectorBox {
  HalfFloats min, max;

  MORTREE_AVX2 static VectorBox of(const Box3f& box) {
    VectorBox both{};
    memcpy(&both.min, &box, 16);
    memcpy(&both.max, reinterpret_cast<const char*>(&box) + 8, 16);
    return {both.min, picked<1, 2, 3, 3>(both.max)};
  }

  MORTREE_AVX2 static VectorBox around(HalfFloats a, HalfFloats b, HalfFloats c) {
    return {low(low(a, b), c), high(high(a, b), c)};
  }

  MORTREE_AVX2 void store(Box3f& box) const {
    box = {{min[0], min[1], min[2]}, {max[0], max[1], max[2]}};
  }
};

MORTREE_AVX2 inline VectorBox merged(const VectorBox& a, const VectorBox& b) {
  return {low(a.min, b.min), high(a.max, b.max)};
}

}  // namespace mortree::detail::avx2
#endif
