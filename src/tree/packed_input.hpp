#pragma once

#include <mortree/detail/shapes/simd_box.hpp>

#include "shapes/load.hpp"

// Reads 3D float input a vector at a time, on a CPU with AVX2. That takes points whose coordinates
// follow one another, as they nearly always do.
#ifdef MORTREE_HAS_AVX2

namespace mortree::detail::avx2 {

template <class T>
bool is_packed(const Points<T, 3, Host>& points) {
  const auto start = [&](int axis) {
    return reinterpret_cast<std::uintptr_t>(points.axes[axis].data);
  };
  return start(1) == start(0) + sizeof(T) && start(2) == start(1) + sizeof(T) &&
         points.axes[1].stride == points.axes[0].stride &&
         points.axes[2].stride == points.axes[0].stride;
}

template <class T>
const T* packed_address(const Points<T, 3, Host>& points, Index i) {
  return reinterpret_cast<const T*>(points.axes[0].data +
                                    static_cast<std::size_t>(i) * points.axes[0].stride);
}

/// Reads nothing past the point. The last lane is zero.
MORTREE_AVX2 inline HalfFloats packed_point(const Points<float, 3, Host>& points, Index i) {
  using Pairs = double __attribute__((vector_size(16)));
  const float* from = packed_address(points, i);
  double pair = 0;
  memcpy(&pair, from, sizeof(pair));
  auto lanes = reinterpret_cast<HalfFloats>(Pairs{pair, 0});
  lanes[2] = from[2];
  return lanes;
}

using Mesh = Triangles<float, 3, Host>;
using BoxList = Boxes<float, 3, Host>;

inline bool is_packed(const Mesh& mesh) {
  return is_packed(mesh.vertices) && is_packed(mesh.corners);
}
inline bool is_packed(const BoxList& boxes) { return is_packed(boxes.min) && is_packed(boxes.max); }

/// Each `bound` clears lanes of `is_sound` for a fault that the bounds of it all would not show.
MORTREE_AVX2 inline VectorBox bound(const Mesh& mesh, Index id, HalfWords& is_sound) {
  const Index* corners = packed_address(mesh.corners, id);
  const auto corner = [&](int i) { return static_cast<std::uint32_t>(corners[i]); };
  HalfFloats a = all_four(infinity<float>());
  HalfFloats b = a;
  HalfFloats c = a;
  if (greater(corner(0), greater(corner(1), corner(2))) < mesh.vertices.size()) {
    a = packed_point(mesh.vertices, corners[0]);
    b = packed_point(mesh.vertices, corners[1]);
    c = packed_point(mesh.vertices, corners[2]);
  }
  is_sound &= a + b + c < infinity<float>();
  return VectorBox::around(a, b, c);
}

MORTREE_AVX2 inline VectorBox bound(const BoxList& boxes, Index id, HalfWords& is_sound) {
  const VectorBox box{packed_point(boxes.min, id), packed_point(boxes.max, id)};
  is_sound &= box.min <= box.max;
  return box;
}

/// Calls `visit(id, VectorBox)` for a range that is not empty, and sets `whole` to their union.
/// False if the input is not packed or has a fault, which is left for the plain code to name.
template <class Input, class Visit>
MORTREE_AVX2 bool bound_each(const Input& given, Index begin, Index end, Box3f& whole,
                             const Visit& visit) {
  if (!is_packed(given)) return false;
  const Input input = given;  // A copy cannot alias the output.
  VectorBox all = VectorBox::of(Box3f::empty());
  HalfWords is_sound = ~HalfWords{};
  for (Index id = begin; id < end; ++id) {
    const VectorBox box = bound(input, id, is_sound);
    visit(id, box);
    all = merged(all, box);
  }
  all.store(whole);
  return bits_of(is_sound) == 15 && check_primitive(whole) == Fault::none;
}

}  // namespace mortree::detail::avx2

#endif
