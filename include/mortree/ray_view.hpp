#pragma once

#include <cstdint>

#include <mortree/detail/core/fault.hpp>
#include <mortree/detail/rays/wide_tree.hpp>
#include <mortree/instance.hpp>

namespace mortree {
namespace detail {

template <class T>
struct RayAnchor;

}  // namespace detail

/// A RayBvh as a kernel sees it: plain pointers into the back end's memory. It stays valid across
/// refits, rebuilds within the capacity, and moves of its tree.
template <class Shape>
struct RayBvhView {
  using Primitive = Shape;
  using Scalar = typename Shape::Scalar;

  detail::WideTree<Scalar> tree;
  const detail::WideSlot<Shape>* slots;
  detail::RayAnchor<Scalar>* anchor = nullptr;

  /// Of all the primitives; all zero if there are none.
  MORTREE_HOST_DEVICE Box<Scalar, 3> bounds() const { return tree.header->bounds; }
};

/// The view of a RayBvh over any kind of primitive: what an instance shows.
template <class T>
struct Geometry {
  using Scalar = T;

  detail::WideTree<T> tree;
  const char* slots;
  std::size_t slot_bytes;  ///< Differs for each kind, and so tells which it is.
  detail::RayAnchor<T>* anchor;

  Geometry() = default;

  template <class Shape>
  MORTREE_HOST_DEVICE Geometry(const RayBvhView<Shape>& view)
      : tree(view.tree),
        slots(reinterpret_cast<const char*>(view.slots)),
        slot_bytes(sizeof(*view.slots)),
        anchor(view.anchor) {}
};

namespace detail {

/// On the host, and with a tree for life. Through it, a scene finds a tree that has grown.
template <class T>
struct RayAnchor : std::enable_shared_from_this<RayAnchor<T>> {
  Geometry<T> geometry{};
  std::unique_ptr<Borrowers> borrowers;  ///< Of the memory that `geometry` points into.
};

template <class Shape>
MORTREE_HOST_DEVICE bool holds(const Geometry<ScalarOf<Shape>>& geometry) {
  return geometry.slot_bytes == sizeof(WideSlot<Shape>);
}

template <class Shape>
MORTREE_HOST_DEVICE RayBvhView<Shape> view_as(const Geometry<ScalarOf<Shape>>& geometry) {
  return {geometry.tree, reinterpret_cast<const WideSlot<Shape>*>(geometry.slots)};
}

/// Calls `function` with one slot, as the type that it has.
template <class Shape, class Function>
MORTREE_HOST_DEVICE void with_slot(const RayBvhView<Shape>& view, Index slot,
                                   const Function& function) {
  function(view.slots[slot]);
}
template <class T, class Function>
MORTREE_HOST_DEVICE void with_slot(const Geometry<T>& geometry, Index slot,
                                   const Function& function) {
  if (holds<Triangle<T, 3>>(geometry))
    return function(view_as<Triangle<T, 3>>(geometry).slots[slot]);
  if (holds<Sphere<T, 3>>(geometry)) return function(view_as<Sphere<T, 3>>(geometry).slots[slot]);
  function(view_as<Box<T, 3>>(geometry).slots[slot]);
}

/// An instance, as a ray needs it.
template <class T>
struct alignas(16) Placement {
  Vec<T, 3> inverse[3];  ///< The rows of the inverse of the transform's linear part.
  Vec<T, 3> translation;
  Index geometry;
  std::uint32_t mask;

  MORTREE_HOST_DEVICE Vec<T, 3> to_object(const Vec<T, 3>& v) const {
    const auto row = [&](const Vec<T, 3>& r) {
      return product(r.x, v.x) + product(r.y, v.y) + product(r.z, v.z);
    };
    return {row(inverse[0]), row(inverse[1]), row(inverse[2])};
  }

  /// A point has the same t on both rays.
  MORTREE_HOST_DEVICE Ray<T, 3> to_object(const Ray<T, 3>& ray) const {
    return {to_object(ray.origin - translation), to_object(ray.direction), ray.tmin, ray.tmax};
  }
};

/// Whether a scene was rebuilt after the last change to each of its trees.
struct SceneTies {
  const Generation* followed;  ///< For each geometry.
  Index geometry_count;
  /// The changes to all ray trees in this memory, and their number when the scene was last found
  /// current. While the two agree, a ray need not look at every geometry.
  const Generation* changes;
  Generation* verified;
  FaultRecord* faults;

  template <class T>
  MORTREE_HOST_DEVICE bool hold(const Geometry<T>* geometries) const {
#ifdef __CUDA_ARCH__
    if (*changes == *verified)
      return true;  // Through the cache: earlier kernels wrote what counts.
#endif
    const Generation now = load_relaxed(changes);
    if (now == load_relaxed(verified)) return true;
    for (Index k = 0; k < geometry_count; ++k) {
      if (geometries[k].tree.header->generation == followed[k]) continue;
      refuse(faults, Fault::stale_scene);
      return false;
    }
    fetch_max(*verified, now);
    return true;
  }
};

}  // namespace detail

/// A Scene as a kernel sees it. It stays valid across rebuilds within the capacity, and moves,
/// until one of its trees grows.
template <class T>
struct SceneView {
  using Scalar = T;

  RayBvhView<Box<T, 3>> top;
  const detail::Placement<T>* placements;  ///< By instance.
  const Geometry<T>* geometries;
  /// The bits of a double: how far the worst transform's rounding moves a ray, per unit of length.
  const std::uint64_t* spread;
  detail::SceneTies ties;

  /// Around all the instances; all zero if there are none.
  MORTREE_HOST_DEVICE Box<T, 3> bounds() const { return top.bounds(); }
};

}  // namespace mortree
