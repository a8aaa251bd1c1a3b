#pragma once

#include <mortree/detail/core/fault.hpp>

namespace mortree {

template <class T, int D>
MORTREE_HOST_DEVICE Box<T, D> bounds(const Box<T, D>& box) {
  return box;
}

template <class T, int D>
MORTREE_HOST_DEVICE T distance_squared(const Vec<T, D>& point, const Box<T, D>& box) {
  Vec<T, D> nearest{};
  for (int axis = 0; axis < D; ++axis) {
    nearest[axis] = detail::clamped(point[axis], box.min[axis], box.max[axis]);
  }
  return distance_squared(point, nearest);
}

template <class T, int D>
MORTREE_HOST_DEVICE bool overlaps(const Box<T, D>& box, const Box<T, D>& other) {
  bool overlap = true;
  for (int axis = 0; axis < D; ++axis) {
    overlap &= box.min[axis] <= other.max[axis] && other.min[axis] <= box.max[axis];
  }
  return overlap;
}

namespace detail {

template <class T, int D>
struct ShapeTraits<Box<T, D>> {
  static constexpr PrimitiveKind kind = PrimitiveKind::box;
  static constexpr const char* noun = "box";
};

template <class T, int D>
MORTREE_HOST_DEVICE bool is_ordered(const Box<T, D>& box) {
  bool ordered = true;
  for (int axis = 0; axis < D; ++axis) ordered &= box.min[axis] <= box.max[axis];
  return ordered;
}

template <class T, int D>
MORTREE_HOST_DEVICE Fault check_primitive(const Box<T, D>& box) {
  const Fault fault = check_points(box.min, box.max);
  return fault == Fault::none && !is_ordered(box) ? Fault::inverted : fault;
}

/// The vector from `point` to the nearest point of the solid box.
template <class T, int D>
MORTREE_HOST_DEVICE Vec<T, D> way_to(Vec<T, D> point, const Box<T, D>& box) {
  for (int axis = 0; axis < D; ++axis) {
    point[axis] = clamped(point[axis], box.min[axis], box.max[axis]) - point[axis];
  }
  return point;
}

/// Divides, where `inside` multiplies by an inverse, so that t rounds only twice.
template <class T, int D>
MORTREE_HOST_DEVICE void cross_line(const PreparedRay<T, D>& line, const Box<T, D>& box,
                                    Interval<T>& crossings, Hit<T>& /*hit*/) {
  const Interval<T> range =
      line.slabs(box, [&](T gap, int axis) { return gap / line.ray().direction[axis]; });
  if (range.enter <= range.exit) crossings = range;
}

}  // namespace detail

}  // namespace mortree
