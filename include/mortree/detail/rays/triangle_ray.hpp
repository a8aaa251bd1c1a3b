#pragma once

#include <mortree/detail/rays/wide_tree.hpp>
#include <mortree/shapes.hpp>

namespace mortree::detail {

/// A ray, as the triangles in slots see it. It has the arithmetic of `intersect`, less the clamp to
/// the triangle's box, for which the margins of WideRay stand in.
template <class T>
class TriangleRay {
 public:
  TriangleRay() = default;

  MORTREE_HOST_DEVICE TriangleRay(const Ray<T, 3>& ray, const PreparedRay<T, 3>& prepared)
      : origin_(prepared.rotated(ray.origin)),
        shear_{prepared.shear().x, prepared.shear().y},
        speed_(prepared.along(ray.direction)),
        main_axis_(prepared.main_axis()) {}

  /// Whether the ray's whole line crosses the triangle. If so, `found.depth` is the crossing's t.
  MORTREE_HOST_DEVICE bool crosses(const WideSlot<Triangle<T, 3>>& slot, Crossing<T>& found) const {
    const auto x = slot.rows[axis_after(main_axis_, 1)];
    const auto y = slot.rows[axis_after(main_axis_, 2)];
    const auto z = slot.rows[main_axis_];
    if (!cross_triangle(in_frame({x.a, y.a, z.a}), in_frame({x.b, y.b, z.b}),
                        in_frame({x.c, y.c, z.c}), found)) {
      return false;
    }
    found.depth /= speed_;
    return (slot.rows[0].tag & slot.degenerate) == 0;
  }

 private:
  MORTREE_HOST_DEVICE Vec<T, 3> in_frame(const Vec<T, 3>& corner) const {
    const Vec<T, 3> v = corner - origin_;
    return {v.x - product(shear_.x, v.z), v.y - product(shear_.y, v.z), v.z};
  }

  Vec<T, 3> origin_;  ///< With the main axis last.
  Vec<T, 2> shear_;
  T speed_;  ///< The direction's component on the main axis, with its sign.
  int main_axis_;
};

}  // namespace mortree::detail
