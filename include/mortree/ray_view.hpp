#pragma once

#include <cstdint>

#include <mortree/detail/wide_tree.hpp>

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
class Geometry {
 public:
  using Scalar = T;

  Geometry() = default;

  template <class Shape>
  MORTREE_HOST_DEVICE Geometry(const RayBvhView<Shape>& view)
      : tree(view.tree), slots_(view.slots), slot_bytes_(sizeof(*view.slots)) {}

  /// Calls `function` with the view that this was made from.
  MORTREE_ANY_CALLBACK
  template <class Function>
  MORTREE_HOST_DEVICE void visit(const Function& function) const {
    if (holds<Triangle<T, 3>>()) return function(as<Triangle<T, 3>>());
    if (holds<Sphere<T, 3>>()) return function(as<Sphere<T, 3>>());
    function(as<Box<T, 3>>());
  }

  template <class Shape>
  MORTREE_HOST_DEVICE bool holds() const {
    return slot_bytes_ == sizeof(detail::WideSlot<Shape>);
  }
  template <class Shape>
  MORTREE_HOST_DEVICE RayBvhView<Shape> as() const {
    return {tree, static_cast<const detail::WideSlot<Shape>*>(slots_)};
  }

  detail::WideTree<T> tree;

 private:
  const void* slots_;
  std::size_t slot_bytes_;  ///< Differs for each kind.
};

inline constexpr std::uint32_t all_visible = 0xFFFFFFFF;

namespace detail {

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
