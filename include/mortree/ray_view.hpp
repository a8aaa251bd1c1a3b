#pragma once

#include <cstdint>

#include <mortree/detail/wide_tree.hpp>
#include <mortree/instance.hpp>

namespace mortree {

/// A RayBvh as a kernel sees it: plain pointers into the back end's memory. It stays valid across
/// refits, rebuilds within the capacity, and moves of its tree.
template <class Shape>
struct RayBvhView {
  using Primitive = Shape;
  using Scalar = typename Shape::Scalar;

  detail::WideTree<Scalar> tree;
  const detail::WideSlot<Shape>* slots;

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

  Geometry() = default;

  template <class Shape>
  MORTREE_HOST_DEVICE Geometry(const RayBvhView<Shape>& view)
      : tree(view.tree),
        slots(reinterpret_cast<const char*>(view.slots)),
        slot_bytes(sizeof(*view.slots)) {}
};

namespace detail {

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

}  // namespace detail

/// A Scene as a kernel sees it. It stays valid across rebuilds within the capacity, and moves.
template <class T>
struct SceneView {
  using Scalar = T;

  RayBvhView<Box<T, 3>> top;
  const detail::Placement<T>* placements;  ///< By instance.
  const Geometry<T>* geometries;
  /// The bits of a double: how far the worst transform's rounding moves a ray, per unit of length.
  const std::uint64_t* spread;

  /// Around all the instances; all zero if there are none.
  MORTREE_HOST_DEVICE Box<T, 3> bounds() const { return top.bounds(); }
};

}  // namespace mortree
