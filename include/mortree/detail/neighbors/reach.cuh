#pragma once

#include <mortree/detail/core/warp.cuh>
#include <mortree/shapes.hpp>

// What the 32 queries of a warp can reach together, so that one test stands for them all.
//
// The queries are consecutive along the tree's curve, which may jump within a warp. So they are cut
// at their longest step, and each side has a box around its points and the greatest of their radii.
//
// The test needs no margin. Along each axis, the gap from such a box is no greater than the gap
// from any point in it. Rounding never reverses an order, and `length_squared` squares and adds
// both in the same way. So as computed, the box is no farther from anything than any of its points
// is.
namespace mortree::detail {

/// For sizes that are squared radii already.
struct AsGiven {
  template <class T>
  __device__ T operator()(T size) const {
    return size;
  }
};

/// All that is within some distance of two boxes. Each box has a size, which is negative if it
/// reaches nothing. `squared_radius_of(size)` must not fall as the size rises.
template <class T, int D>
struct alignas(16) Region {
  Box<T, D> boxes[2];
  T sizes[2];

  template <class SquaredRadiusOf = AsGiven>
  __device__ bool touches(const Box<T, D>& box,
                          const SquaredRadiusOf& squared_radius_of = {}) const {
    bool is_near = false;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      Vec<T, D> gap{};
      for (int axis = 0; axis < D; ++axis) {
        gap[axis] = greater(T(0), greater(box.min[axis] - boxes[side].max[axis],
                                          boxes[side].min[axis] - box.max[axis]));
      }
      is_near |= length_squared(gap) <= squared_radius_of(sizes[side]);
    }
    return is_near;
  }

  template <class SquaredRadiusOf = AsGiven>
  __device__ bool touches(const Vec<T, D>& point,
                          const SquaredRadiusOf& squared_radius_of = {}) const {
    return (distance_squared(point, boxes[0]) <= squared_radius_of(sizes[0])) |
           (distance_squared(point, boxes[1]) <= squared_radius_of(sizes[1]));
  }
};

/// The region around the lanes' points, each with a size of its own. A lane with a negative size is
/// left out. All lanes make each call together.
template <class T, int D>
class Reach : public Region<T, D> {
 public:
  __device__ Reach(const Vec<T, D>& point, T size) {
    const bool is_live = size >= 0;
    Vec<T, D> before{};
    for (int axis = 0; axis < D; ++axis) before[axis] = __shfl_up_sync(all_lanes, point[axis], 1);
    const bool follows = (__ballot_sync(all_lanes, is_live) << 1 >> lane() & 1) != 0;
    const T step = is_live && follows ? distance_squared(before, point) : 0;
    side_ =
        lane() >= lowest_lane(__ballot_sync(all_lanes, step == greatest_of_lanes(step))) ? 1 : 0;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const Box<T, D> own = is_live && side == side_ ? bounds(point) : Box<T, D>::empty();
      for (int axis = 0; axis < D; ++axis) {
        this->boxes[side].min[axis] = -greatest_of_lanes(-own.min[axis]);
        this->boxes[side].max[axis] = greatest_of_lanes(own.max[axis]);
      }
    }
    narrow(size);
  }

  /// Takes new sizes from the lanes, and keeps the boxes.
  __device__ void narrow(T size) {
#pragma unroll
    for (int side = 0; side < 2; ++side)
      this->sizes[side] = greatest_of_lanes(side == side_ ? size : -1);
  }

 private:
  int side_;  ///< The box that has this lane's point.
};

}  // namespace mortree::detail
