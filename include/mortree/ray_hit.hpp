#pragma once

#include <cmath>
#include <cstdint>

#include <mortree/instance.hpp>
#include <mortree/shapes.hpp>

// What a ray into a RayBvh or a Scene finds, and the options that say what it can see.
namespace mortree {

/// Where a ray crosses a surface. On a triangle, that is (1 - u - v) a + u b + v c.
template <class T>
struct SurfaceHit {
  Index instance = no_id;  ///< `no_id` outside a scene.
  Index id = no_id;        ///< The primitive's id in its tree; `no_id` for a miss.
  T t = static_cast<T>(HUGE_VAL);
  T u = 0;
  T v = 0;
  /// The unit normal in the ray's space: along (b - a) x (c - a), or outwards, whichever side was
  /// hit. A transform that mirrors keeps it on the same side of the surface.
  Vec<T, 3> normal = {};
  T clearance = 0;  ///< How far rounding may have put origin + t direction off the surface.

  MORTREE_HOST_DEVICE explicit operator bool() const { return id != no_id; }
};

/// Where a ray that leaves a hit along `direction` can start, with tmin = 0, without hitting the
/// same spot again: just off the surface, on the side that it goes to.
template <class T>
MORTREE_HOST_DEVICE Vec<T, 3> safe_origin(const Ray<T, 3>& ray, const SurfaceHit<T>& hit,
                                          const Vec<T, 3>& direction) {
  const T offset = dot(direction, hit.normal) < 0 ? -hit.clearance : hit.clearance;
  return ray.origin + (ray.direction * hit.t + hit.normal * offset);
}

/// How many nodes and primitives a query tested.
struct RaySteps {
  int nodes = 0;
  int primitives = 0;
};

// What stands in RayOptions for no filter, and for the primitives' own test.
struct NoFilter {};
struct NoTest {};

/// What a ray can see: `RayOptions{}.with_mask(1).with_filter(is_opaque)`.
template <class Filter = NoFilter, class Test = NoTest>
struct RayOptions {
  std::uint32_t mask = all_visible;
  RaySteps* steps = nullptr;
  Filter filter = {};
  Test test = {};

  /// The ray sees the instances whose mask shares a bit with this one.
  MORTREE_HOST_DEVICE RayOptions with_mask(std::uint32_t bits) const {
    return {bits, steps, filter, test};
  }

  /// Adds the query's work to `counts`. Not for batch calls.
  MORTREE_HOST_DEVICE RayOptions with_steps(RaySteps& counts) const {
    return {mask, &counts, filter, test};
  }

  /// `keeps(hit)` says whether a SurfaceHit counts. It is asked in no set order, perhaps
  /// repeatedly.
  MORTREE_ANY_CALLBACK
  template <class Keeps>
  MORTREE_HOST_DEVICE RayOptions<Keeps, Test> with_filter(const Keeps& keeps) const {
    return {mask, steps, keeps, test};
  }

  /// Makes boxes stand for the caller's own primitives. `first_hit(ray, instance, id)` gets the ray
  /// in the primitive's space, and returns a SurfaceHit with the least t in [tmin, tmax], a normal
  /// and any u and v, or `SurfaceHit{}`. The hit must lie within the box.
  MORTREE_ANY_CALLBACK
  template <class FirstHit>
  MORTREE_HOST_DEVICE RayOptions<Filter, FirstHit> with_test(const FirstHit& first_hit) const {
    return {mask, steps, filter, first_hit};
  }
};

}  // namespace mortree
