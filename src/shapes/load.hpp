#pragma once

#include <cstdint>

#include <mortree/detail/core/fault.hpp>
#include <mortree/detail/tree/tree_storage.hpp>
#include <mortree/input.hpp>

// Reading and checking primitives.
namespace mortree::detail {

template <class T, int D, class... More>
MORTREE_HOST_DEVICE Fault check_points(const Vec<T, D>& point, const More&... more) {
  if ((within_limit(point) && ... && within_limit(more))) return Fault::none;
  const auto is_finite = [](const Vec<T, D>& v) { return v * T(0) == Vec<T, D>{}; };
  return (is_finite(point) && ... && is_finite(more)) ? Fault::too_large : Fault::not_finite;
}

template <class T, int D>
MORTREE_HOST_DEVICE Fault check_primitive(const Vec<T, D>& point) {
  return check_points(point);
}

template <class T, int D>
MORTREE_HOST_DEVICE Fault check_primitive(const Box<T, D>& box) {
  const Fault fault = check_points(box.min, box.max);
  return fault == Fault::none && !is_ordered(box) ? Fault::inverted : fault;
}

template <class T, int D>
MORTREE_HOST_DEVICE Fault check_primitive(const Sphere<T, D>& sphere) {
  return sphere.radius < 0 ? Fault::negative_radius : check_primitive(bounds(sphere));
}

template <class T, int D>
MORTREE_HOST_DEVICE Fault check_primitive(const Triangle<T, D>& triangle) {
  return check_points(triangle.a, triangle.b, triangle.c);
}

/// Reading and checking are apart, so that a thread can have several reads in flight.
template <class Primitive>
struct Loaded {
  Primitive primitive;
  bool is_readable;

  MORTREE_HOST_DEVICE Fault fault() const {
    return is_readable ? check_primitive(primitive) : Fault::vertex_index;
  }
};

template <class Input>
MORTREE_HOST_DEVICE Loaded<typename Input::Primitive> load(const Input& input, Index id) {
  return {input[id], true};
}

template <class T, int D, class Memory>
MORTREE_HOST_DEVICE Loaded<Triangle<T, D>> load(const Triangles<T, D, Memory>& input, Index id) {
  const bool is_indexed = input.corners.axes[0].data != nullptr;
  const Vec3i corners = is_indexed ? input.corners[id] : Vec3i{3 * id, 3 * id + 1, 3 * id + 2};
  const auto vertices = static_cast<std::uint32_t>(input.vertices.size());
  bool exist = true;
  for (int i = 0; i < 3; ++i) exist &= static_cast<std::uint32_t>(corners[i]) < vertices;
  if (!exist) return {{}, false};
  return {{input.vertices[corners.x], input.vertices[corners.y], input.vertices[corners.z]}, true};
}

}  // namespace mortree::detail
