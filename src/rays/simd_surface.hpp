#pragma once

#include <mortree/detail/rays/simd_walk.hpp>

#include "rays/simd_minors.hpp"
#include "shapes/simd_box.hpp"

#ifdef MORTREE_HAS_SIMD

namespace mortree::detail::simd {

/// `normal_at` and `clearance_of` for a triangle, bit for bit, with a lane for each axis.
MORTREE_SIMD __attribute__((flatten)) inline Surface triangle_surface(
    const WideSlot<Triangle3f>& slot, const Ray3f& ray, float t) {
  const Triangle3f triangle = slot.shape();
  const Floats4 a = lanes_of(triangle.a);
  const Floats4 b = lanes_of(triangle.b);
  const Floats4 c = lanes_of(triangle.c);
  const Floats4 across = cross_minors(b - a, c - a).accurate();
  const Vec3f normal = normalized(Vec3f{across[0], across[1], across[2]});

  const SimdBox box = SimdBox::around(a, b, c);
  const Floats4 size = greatest_of_three(box.max - box.min);
  const Floats4 way = lanes_of(ray.direction) * t;
  const Floats4 weights = magnitude(lanes_of(normal));
  const Floats4 of_point = sum_of_three(weights * magnitude(lanes_of(ray.origin) + way));
  const Floats4 of_tests = (greatest_of_three(magnitude(way)) + size) * sum_of_three(weights);
  return {normal, unit_roundoff<float>() * (3 * of_point[0] + 16 * of_tests[0])};
}

}  // namespace mortree::detail::simd

#endif
