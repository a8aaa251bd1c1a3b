#pragma once

#include "shapes/load.hpp"
#include "shapes/simd_box.hpp"

// Reads 3D float input in SIMD, a point at a time. The points must be packed: the coordinates of
// each follow one another, as they nearly always do.
namespace mortree::detail {

/// Where the first coordinate of point `i` lies. If the points are packed, its others follow.
template <class T, int D>
const T* address_of(const Points<T, D, Host>& points, Index i) {
  return reinterpret_cast<const T*>(points.axes[0].data +
                                    static_cast<std::size_t>(i) * points.axes[0].stride);
}

}  // namespace mortree::detail

#ifdef MORTREE_HAS_SIMD

namespace mortree::detail::simd {

template <class T>
bool is_packed(const Points<T, 3, Host>& points) {
  const auto start = [&](int axis) {
    return reinterpret_cast<std::uintptr_t>(points.axes[axis].data);
  };
  return start(1) == start(0) + sizeof(T) && start(2) == start(1) + sizeof(T) &&
         points.axes[1].stride == points.axes[0].stride &&
         points.axes[2].stride == points.axes[0].stride;
}

/// Reads nothing past the point. The last lane is zero.
MORTREE_SIMD inline Floats4 packed_point(const Points<float, 3, Host>& points, Index i) {
  const float* from = address_of(points, i);
  double pair = 0;
  memcpy(&pair, from, sizeof(pair));
  auto lanes = reinterpret_cast<Floats4>(Half<double>{pair, 0});
  lanes[2] = from[2];
  return lanes;
}

using Mesh = Triangles<float, 3, Host>;
using BoxList = Boxes<float, 3, Host>;

inline bool is_packed(const Mesh& mesh) {
  return is_packed(mesh.vertices) && is_packed(mesh.corners);
}
inline bool is_packed(const BoxList& boxes) { return is_packed(boxes.min) && is_packed(boxes.max); }

/// A primitive's box. Each `bound` clears lanes of `is_sound` for a fault, such as a NaN, that the
/// union of all the boxes would not show.
MORTREE_SIMD inline SimdBox bound(const Mesh& mesh, Index id, Ints4& is_sound) {
  const Index* corners = address_of(mesh.corners, id);
  const auto corner = [&](int i) { return static_cast<std::uint32_t>(corners[i]); };
  Floats4 a = all_four(infinity<float>());
  Floats4 b = a;
  Floats4 c = a;
  if (greater(corner(0), greater(corner(1), corner(2))) < mesh.vertices.size()) {
    a = packed_point(mesh.vertices, corners[0]);
    b = packed_point(mesh.vertices, corners[1]);
    c = packed_point(mesh.vertices, corners[2]);
  }
  is_sound &= a + b + c < infinity<float>();
  return SimdBox::around(a, b, c);
}

MORTREE_SIMD inline SimdBox bound(const BoxList& boxes, Index id, Ints4& is_sound) {
  const SimdBox box{packed_point(boxes.min, id), packed_point(boxes.max, id)};
  is_sound &= box.min <= box.max;
  return box;
}

/// Calls `visit(id, SimdBox)` for a range that is not empty, and sets `whole` to their union.
/// False if the input is not packed or has a fault, which is left for the plain code to name.
template <class Input, class Visit>
MORTREE_SIMD bool bound_each(const Input& given, Index begin, Index end, Box3f& whole,
                             const Visit& visit) {
  if (!is_packed(given)) return false;
  const Input input = given;  // A copy cannot alias the output.
  SimdBox all = SimdBox::of(Box3f::empty());
  Ints4 is_sound = ~Ints4{};
  for (Index id = begin; id < end; ++id) {
    const SimdBox box = bound(input, id, is_sound);
    visit(id, box);
    all = merged(all, box);
  }
  all.store(whole);
  return lanes_where(is_sound) == 15 && check_primitive(whole) == Fault::none;
}

}  // namespace mortree::detail::simd

#endif
