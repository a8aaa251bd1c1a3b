#pragma once

#include <mortree/shapes.hpp>

namespace mortree::detail {

/// The squared distance to a box's farthest corner. Rounding is monotone, so no point in the box is
/// farther as `distance_squared` computes it.
template <class T, int D>
MORTREE_HOST_DEVICE T squared_distance_to_corner(const Vec<T, D>& point, const Box<T, D>& box) {
  Vec<T, D> way{};
  for (int axis = 0; axis < D; ++axis) {
    way[axis] = greater(box.max[axis] - point[axis], point[axis] - box.min[axis]);
  }
  return length_squared(way);
}

}  // namespace mortree::detail
