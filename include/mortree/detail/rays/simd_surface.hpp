#pragma once

#include <mortree/detail/rays/wide_tree.hpp>
#include <mortree/detail/shapes/simd_box.hpp>
#include <mortree/ray_hit.hpp>

#ifdef MORTREE_HAS_AVX2

namespace mortree::detail::avx2 {

/// The normal and then the clearance that `with_surface` gives a hit on a triangle, bit for bit.
/// As it is pure, a caller that uses neither need not pay for them.
MORTREE_AVX2 __attribute__((pure)) inline HalfFloats surface_at(const WideSlot<Triangle3f>& slot,
                                                                const Ray3f& ray, float t) {
  const Triangle3f triangle = slot.shape();
  const HalfFloats a = lanes_of(triangle.a);
  const HalfFloats b = lanes_of(triangle.b);
  const HalfFloats c = lanes_of(triangle.c);
  const HalfFloats across = cross_minors(b - a, c - a).accurate();
  const HalfFloats largest = highest_of_three(magnitude(across));
  HalfFloats normal{};
  if (largest[0] > 0) {
    const HalfFloats scaled = quotient(across, largest);
    normal = scaled * (1 / root(sum_of_three(rounded_product(scaled, scaled))[0]));
  }

  const VectorBox box = VectorBox::around(a, b, c);
  const HalfFloats size = highest_of_three(box.max - box.min);
  const HalfFloats way = rounded_product(lanes_of(ray.direction), all_four(t));
  const HalfFloats weights = magnitude(normal);
  const HalfFloats of_point =
      sum_of_three(rounded_product(weights, magnitude(lanes_of(ray.origin) + way)));
  const HalfFloats of_tests = (highest_of_three(magnitude(way)) + size) * sum_of_three(weights);
  normal[3] = unit_roundoff<float>() * (3 * of_point[0] + 16 * of_tests[0]);
  return normal;
}

inline void add_surface(SurfaceHit<float>& hit, const WideSlot<Triangle3f>& slot,
                        const Ray3f& ray) {
  const HalfFloats surface = surface_at(slot, ray, hit.t);
  hit.normal = {surface[0], surface[1], surface[2]};
  hit.clearance = surface[3];
}

}  // namespace mortree::detail::avx2

#endif
