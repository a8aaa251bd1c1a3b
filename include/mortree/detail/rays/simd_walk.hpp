#pragma once

#include <cstddef>

#include <mortree/detail/rays/simd_ray.hpp>
#include <mortree/scene.hpp>
#include <mortree/traverse.hpp>

#ifdef MORTREE_HAS_AVX2

namespace mortree::detail::avx2 {

inline constexpr int stack_size = 32;

/// One ray's way through a float tree. Unlike WideWalk it takes children by their distance, and
/// drops those that a hit has since put out of reach. `visit(slot, VectorRay)` returns a Walk, and
/// may lower `tmax`. False if the stack ran out first.
///
/// `flatten` inlines the visits, so that they are compiled for this instruction set too.
template <class View, class Visit>
MORTREE_AVX2 __attribute__((flatten)) bool walk(const View& view, const Ray3f& given, float spread,
                                                const float& tmax, int& steps, const Visit& visit) {
  const Geometry<float> geometry(view);
  VectorRay ray;
  ray.aim(given, geometry.tree.header->bounds, spread);
  if (!ray.is_valid() || geometry.tree.header->node_count == 0) return true;

  Branches stack[stack_size];
  int nearest_keys[stack_size];  // Found on the way down, when nothing waits for them.
  int depth = 0;
  const WideNode<float>* nodes = geometry.tree.nodes;
  Limit limit = ray.limit(tmax);
  for (const WideNode<float>* node = nodes;;) {
    ++steps;
    // Much of the time goes into waiting for memory, so what may come next is asked for now.
    prefetch(nodes + node->first_child, 10);
    prefetch(geometry.slots + geometry.slot_bytes * static_cast<std::size_t>(node->first_slot), 12);
    Branches branches;
    Leaves leaves;
    ray.open(nodes, *node, limit, branches, leaves);
    while (leaves.left != 0) {
      if (visit(leaves.take(), ray) == Walk::stop) return true;
      limit = ray.limit(tmax);
    }

    if (branches.has_any_within(limit)) {
      node = branches.take(branches.nearest());
    } else {
      do {
        if (depth == 0) return true;
      } while (nearest_keys[--depth] > limit.last_key()[0]);
      branches = stack[depth];
      node = branches.take(Words{} + nearest_keys[depth]);
    }
    if (depth == stack_size) return false;
    stack[depth] = branches;
    nearest_keys[depth] = branches.nearest()[0];
    depth += branches.has_any_within(limit) ? 1 : 0;
  }
}

}  // namespace mortree::detail::avx2

#endif
