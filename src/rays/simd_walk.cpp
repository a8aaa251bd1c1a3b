#include <cstddef>

#include <mortree/detail/rays/geometry.hpp>
#include <mortree/detail/rays/placement.hpp>
#include <mortree/detail/rays/ray_surface.hpp>
#include <mortree/detail/rays/simd_walk.hpp>

#include "rays/simd_ray.hpp"
#include "rays/simd_surface.hpp"

// One ray's way through a float tree. A step tests all eight children of a node, visits the slots
// that are met, and goes on to the nearest child that is a node. The others wait in one entry of
// the stack, each with its distance. Unlike WideWalk, this walk can therefore drop those that a hit
// has since put out of reach, without opening them. It has no way back up without the stack, so it
// gives up on a tree that is too deep.
namespace mortree::detail {

#ifdef MORTREE_HAS_SIMD
namespace simd {
namespace {

/// The arguments of `run_simd_walk` that say what to do with a slot.
struct SlotVisitor {
  SlotFunction function;
  const void* context;
};

template <bool IsMesh>
MORTREE_SIMD __attribute__((flatten)) bool walk(const Geometry<float>& geometry, const Ray3f& given,
                                                float spread, const float& tmax, RaySteps& steps,
                                                SlotVisitor visitor) {
  SimdRay ray;
  ray.aim(given, geometry.tree.header->bounds, spread);
  if (!ray.is_valid() || geometry.tree.header->node_count == 0) return true;

  constexpr int stack_size = 32;
  Branches stack[stack_size];
  int nearest_keys[stack_size];  // Found on the way down, when nothing waits for them.
  int depth = 0;
  const WideNode<float>* nodes = geometry.tree.nodes;
  const char* slots = geometry.slots;
  const std::size_t slot_bytes = IsMesh ? sizeof(WideSlot<Triangle3f>) : geometry.slot_bytes;
  Limit limit = ray.limit(tmax);
  for (const WideNode<float>* node = nodes;;) {
    ++steps.nodes;
    // Much of the time goes into waiting for memory, so what may come next is asked for now.
    prefetch(nodes + node->first_child, 10);
    prefetch(slots + slot_bytes * static_cast<std::size_t>(node->first_slot), 12);
    Branches branches;
    Leaves leaves;
    ray.open(geometry.tree, *node, limit, branches, leaves);
    while (leaves.left != 0) {
      const Index slot = leaves.take();
      Crossing<float> found{};
      if constexpr (IsMesh) {
        const auto& triangle = reinterpret_cast<const WideSlot<Triangle3f>*>(slots)[slot];
        if (!ray.crosses(triangle, found) || found.depth > tmax) {
          ++steps.primitives;
          continue;
        }
      }
      if (visitor.function(visitor.context, slot, {found}) == Walk::stop) return true;
      limit = ray.limit(tmax);
    }

    if (branches.has_any_within(limit)) {
      node = branches.take(branches.nearest());
    } else {
      do {
        if (depth == 0) return true;
      } while (nearest_keys[--depth] > limit.last_key()[0]);
      branches = stack[depth];
      node = branches.take(Ints8{} + nearest_keys[depth]);
    }
    if (depth == stack_size) return false;
    stack[depth] = branches;
    nearest_keys[depth] = branches.nearest()[0];
    depth += branches.has_any_within(limit) ? 1 : 0;
  }
}

}  // namespace
}  // namespace simd

bool run_simd_walk(const Geometry<float>& geometry, const Ray3f& ray, float spread,
                   const float& tmax, RaySteps* steps, SlotFunction function, const void* context) {
  if (!simd::is_available()) return false;
  RaySteps unwanted;
  RaySteps& counts = steps != nullptr ? *steps : unwanted;
  return holds<Triangle3f>(geometry)
             ? simd::walk<true>(geometry, ray, spread, tmax, counts, {function, context})
             : simd::walk<false>(geometry, ray, spread, tmax, counts, {function, context});
}
#else
bool run_simd_walk(const Geometry<float>&, const Ray3f&, float, const float&, RaySteps*,
                   SlotFunction, const void*) {
  return false;
}
#endif

Surface surface_at(const WideSlot<Triangle3f>& slot, const Ray3f& ray, float t) noexcept {
#ifdef MORTREE_HAS_SIMD
  if (simd::is_available()) return simd::triangle_surface(slot, ray, t);
#endif
  const SurfaceHit<float> hit = with_surface(SurfaceHit<float>{no_id, no_id, t}, slot.shape(), ray);
  return {hit.normal, hit.clearance};
}

}  // namespace mortree::detail
