#pragma once

#include <mortree/ray_bvh.hpp>
#include <mortree/ray_hit.hpp>
#include <mortree/traverse.hpp>

// One ray through a float tree on the CPU, with AVX2 or NEON. The walk is compiled into the
// library, so a caller's flags change neither its speed nor its rounding. It calls back into the
// caller's code, where the filter is, only for what may be a hit.
namespace mortree::detail {

/// Stands for a TriangleRay at a triangle that the walk has already found the ray to cross.
struct KnownCrossing {
  Crossing<float> crossing;

  MORTREE_HOST_DEVICE bool crosses(const WideSlot<Triangle3f>& /*slot*/,
                                   Crossing<float>& found) const {
    found = crossing;
    return true;
  }
};

using SlotFunction = Walk (*)(const void* context, Index slot, const KnownCrossing& known);

bool run_simd_walk(const Geometry<float>& geometry, const Ray3f& ray, float spread,
                   const float& tmax, RaySteps* steps, SlotFunction function, const void* context);

/// With all of a visit inlined, the compiler drops the parts of a hit that a filter does not read.
template <class Visit>
__attribute__((flatten)) Walk call_visit(const void* visit, Index slot,
                                         const KnownCrossing& known) {
  return (*static_cast<const Visit*>(visit))(slot, known);
}

/// Calls `visit(slot, KnownCrossing)` for each triangle that the ray crosses up to `tmax`, or each
/// sphere or box that it comes near. `visit` returns a Walk, and may lower `tmax`. Unless `steps`
/// is null, it gets the nodes, and the triangles that are not visited. `spread` is WideRay's.
///
/// False if this CPU has no such walk, or if the tree turns out to be too deep for it.
template <class Visit>
bool simd_walk(const Geometry<float>& geometry, const Ray3f& ray, float spread, const float& tmax,
               RaySteps* steps, const Visit& visit) {
  return run_simd_walk(geometry, ray, spread, tmax, steps, call_visit<Visit>, &visit);
}

struct Surface {
  Vec3f normal;
  float clearance;
};

/// What `with_surface` adds to a hit at `t` on a triangle, bit for bit and sooner. As it is pure,
/// a caller that uses neither member does not pay for it.
__attribute__((pure)) Surface surface_at(const WideSlot<Triangle3f>& slot, const Ray3f& ray,
                                         float t) noexcept;

}  // namespace mortree::detail
