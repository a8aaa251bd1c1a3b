#pragma once

#include <mortree/scene.hpp>

// Keeps the calls of <mortree/trace.hpp> and <mortree/rays.hpp> to the types that rays can enter.
namespace mortree::detail {

/// Has `Scalar` only for the view of a RayBvh or a Scene.
template <class View>
struct RayTarget {};
template <class Shape>
struct RayTarget<RayBvhView<Shape>> {
  using Scalar = ScalarOf<Shape>;
};
template <class T>
struct RayTarget<Geometry<T>> {
  using Scalar = T;
};
template <class T>
struct RayTarget<SceneView<T>> {
  using Scalar = T;
};

/// Has `Rays` only for a RayBvh or a Scene on this back end.
template <class Target, class Backend>
struct RayArrayOf {};
template <class Primitive, class Backend>
struct RayArrayOf<RayBvh<Primitive, Backend>, Backend> {
  using Rays = SpanOn<const RayOf<Primitive>, Backend>;
};
template <class T, class Backend>
struct RayArrayOf<Scene<T, Backend>, Backend> {
  using Rays = SpanOn<const Ray<T, 3>, Backend>;
};

}  // namespace mortree::detail
