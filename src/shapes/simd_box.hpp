#pragma once

#include <mortree/shapes.hpp>

#include "core/simd.hpp"

#ifdef MORTREE_HAS_SIMD
namespace mortree::detail::simd {

MORTREE_SIMD inline Floats4 lanes_of(const Vec3f& v) { return Floats4{v.x, v.y, v.z, v.z}; }

/// A box with a lane for each axis. The fourth lanes mean nothing.
struct SimdBox {
  Floats4 min, max;

  /// Two reads that overlap, so that neither goes past the box.
  MORTREE_SIMD static SimdBox of(const Box3f& box) {
    SimdBox both{};
    memcpy(&both.min, &box, 16);
    memcpy(&both.max, reinterpret_cast<const char*>(&box) + 8, 16);
    return {both.min, picked<1, 2, 3, 3>(both.max)};
  }

  MORTREE_SIMD static SimdBox around(Floats4 a, Floats4 b, Floats4 c) {
    return {lesser(lesser(a, b), c), greater(greater(a, b), c)};
  }

  MORTREE_SIMD void store(Box3f& box) const {
    box = {{min[0], min[1], min[2]}, {max[0], max[1], max[2]}};
  }
};

MORTREE_SIMD inline SimdBox merged(const SimdBox& a, const SimdBox& b) {
  return {lesser(a.min, b.min), greater(a.max, b.max)};
}

}  // namespace mortree::detail::simd
#endif
