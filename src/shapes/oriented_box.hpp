#pragma once

#include <cmath>

#include <mortree/shapes.hpp>

// Boxes that are turned to fit what they hold (after Gottschalk, Lin and Manocha 1996, "OBBTree").
// A long slanted triangle fills almost none of its upright box, and half of one of these.
//
// A box's first axis runs along its longest contents, and its second the way that they spread most
// across that. A parent is fitted around its children's boxes, so a tree of them takes one climb.
//
// The invariant is exact: for each point p of the contents and each axis as it is stored,
// |axis . (p - center)| is at most that axis's `half`. Below, eps is the unit roundoff.
namespace mortree::detail {

template <class T>
MORTREE_HOST_DEVICE T sum_of_magnitudes(const Vec<T, 3>& v) {
  return std::fabs(v.x) + std::fabs(v.y) + std::fabs(v.z);
}

/// More than a few products can lose to underflow, even where denormals are flushed to zero.
template <class T>
MORTREE_HOST_DEVICE constexpr T underflow_margin() {
  return static_cast<T>(sizeof(T) == 4 ? 0x1p-120 : 0x1p-1000);
}

template <class T>
MORTREE_HOST_DEVICE Box<T, 3> widened(const Box<T, 3>& box, T margin) {
  const Vec<T, 3> margins{margin, margin, margin};
  return {box.min - margins, box.max + margins};
}

/// `v` at unit length, or `fallback` if it is too short to have a direction.
template <class T>
MORTREE_HOST_DEVICE Vec<T, 3> direction_or(const Vec<T, 3>& v, const Vec<T, 3>& fallback) {
  const T size = sum_of_magnitudes(v);
  if (!(size > underflow_margin<T>())) return fallback;
  const Vec<T, 3> scaled = v * (1 / size);
  return scaled * (1 / root(dot(scaled, scaled)));
}

/// Three axes at right angles. Their squared lengths are within 20 eps of one, and their products
/// within 8 eps of zero, so the frame changes no squared length by more than 36 eps of it.
template <class T>
struct Frame {
  Vec<T, 3> axes[3];

  MORTREE_HOST_DEVICE static Frame upright() { return {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}}; }

  /// The frame whose first axis is `along`. `spread(add)` calls `add(vector)` with vectors of about
  /// unit length or less, and the second axis is their principal direction across the first.
  template <class Spread>
  MORTREE_HOST_DEVICE static Frame fitted(const Vec<T, 3>& along, const Spread& spread) {
    const Vec<T, 3> first = direction_or(along, {1, 0, 0});
    const Vec<T, 3> u =
        normalized(std::fabs(first.x) > std::fabs(first.z) ? Vec<T, 3>{-first.y, first.x, 0}
                                                           : Vec<T, 3>{0, -first.z, first.y});
    const Vec<T, 3> v = cross(first, u);
    T excess = 0, mixed = 0;
    spread([&](const Vec<T, 3>& vector) {
      const T on_u = dot(vector, u), on_v = dot(vector, v);
      excess += (on_u * on_u - on_v * on_v) / 2;
      mixed += on_u * on_v;
    });
    // (excess, mixed) points at twice the principal angle.
    const Vec<T, 3> twice = direction_or<T>({excess, mixed, 0}, {1, 0, 0});
    const Vec<T, 3> second = normalized(twice.x >= 0 ? u * (1 + twice.x) + v * twice.y
                                                     : u * twice.y + v * (1 - twice.x));
    return {{first, second, cross(first, second)}};
  }

  MORTREE_HOST_DEVICE Vec<T, 3> operator()(const Vec<T, 3>& v) const {
    return {dot(axes[0], v), dot(axes[1], v), dot(axes[2], v)};
  }
};

template <class T>
struct OrientedBox {
  Frame<T> frame;
  Vec<T, 3> center, half;

  /// No point of the box is farther than this from its centre.
  MORTREE_HOST_DEVICE T reach() const { return half.x + half.y + half.z; }

  /// The ranges that this box covers on the axes of `other`, measured from `origin`.
  MORTREE_HOST_DEVICE Box<T, 3> seen_in(const Frame<T>& other, const Vec<T, 3>& origin) const {
    const Vec<T, 3> middle = other(center - origin);
    Vec<T, 3> radius{};
    MORTREE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const Vec<T, 3> cosines = frame(other.axes[axis]);
      radius[axis] = std::fabs(cosines.x) * half.x + std::fabs(cosines.y) * half.y +
                     std::fabs(cosines.z) * half.z;
    }
    return {middle - radius, middle + radius};
  }
};

/// What the rounding of ranges in a frame may have lost, whether they come from points or from
/// `seen_in`. With S the sum of their greatest magnitudes, no offset or half diagonal is longer
/// than S. An offset and its product with an axis round by 4 eps S, a radius by 8, and a box's
/// skewed frame adds 36. Moving the ranges to another origin within them takes 10, which makes 58.
template <class T>
MORTREE_HOST_DEVICE T range_margin(const Box<T, 3>& ranges) {
  T size = 0;
  for (int axis = 0; axis < 3; ++axis) size += greater(-ranges.min[axis], ranges.max[axis]);
  return 64 * unit_roundoff<T>() * size + underflow_margin<T>();
}

/// The box that has these ranges, measured from `origin`.
template <class T>
MORTREE_HOST_DEVICE OrientedBox<T> box_of_ranges(const Frame<T>& frame, const Vec<T, 3>& origin,
                                                 const Box<T, 3>& ranges) {
  const Vec<T, 3> middle = (ranges.min + ranges.max) * T(0.5);
  OrientedBox<T> box{frame, {}, {}};
  const Vec<T, 3> step =
      frame.axes[0] * middle.x + frame.axes[1] * middle.y + frame.axes[2] * middle.z;
  // The clamps keep a deep tree's boxes finite, and lose nothing that is within the limit.
  const T limit = coordinate_limit<T>();
  for (int axis = 0; axis < 3; ++axis) {
    box.center[axis] = clamped(origin[axis] + step[axis], -limit, limit);
  }
  // Far from zero the centre rounds by a share of the box, so the halves start from where it fell.
  const Vec<T, 3> fell = frame(box.center - origin);
  const T margin = range_margin(ranges);
  for (int axis = 0; axis < 3; ++axis) {
    const T half = greater(ranges.max[axis] - fell[axis], fell[axis] - ranges.min[axis]);
    box.half[axis] = lesser(4 * limit, half + margin);
  }
  return box;
}

template <class T>
MORTREE_HOST_DEVICE Vec<T, 3> longest_edge(const Triangle<T, 3>& triangle) {
  const Vec<T, 3> ab = triangle.b - triangle.a, ac = triangle.c - triangle.a;
  const Vec<T, 3> bc = triangle.c - triangle.b;
  const Vec<T, 3> longer = dot(ab, ab) >= dot(ac, ac) ? ab : ac;
  return dot(longer, longer) >= dot(bc, bc) ? longer : bc;
}

/// The frame of a triangle's longest edge and its normal.
template <class T>
MORTREE_HOST_DEVICE Frame<T> frame_of(const Triangle<T, 3>& triangle) {
  const Vec<T, 3> ab = triangle.b - triangle.a, ac = triangle.c - triangle.a;
  const T per_size = 1 / (sum_of_magnitudes(ab) + sum_of_magnitudes(ac) + underflow_margin<T>());
  return Frame<T>::fitted(longest_edge(triangle), [&](const auto& add) {
    add(ab * per_size);
    add(ac * per_size);
  });
}

/// The box around `count` triangles, which is at least one. It runs along their longest edge.
template <class T>
MORTREE_HOST_DEVICE OrientedBox<T> oriented_bounds(const Triangle<T, 3>* triangles, int count) {
  const Vec<T, 3> origin = triangles[0].a;
  const auto for_each_offset = [&](const auto& function) {
    for (int i = 0; i < count; ++i) {
      function(triangles[i].a - origin);
      function(triangles[i].b - origin);
      function(triangles[i].c - origin);
    }
  };
  Vec<T, 3> along{}, mean{};
  for (int i = 0; i < count; ++i) {
    const Vec<T, 3> edge = longest_edge(triangles[i]);
    if (dot(edge, edge) > dot(along, along)) along = edge;
  }
  T size = underflow_margin<T>();
  for_each_offset([&](const Vec<T, 3>& offset) {
    size = greater(size, sum_of_magnitudes(offset));
    mean += offset * (1 / static_cast<T>(3 * count));
  });
  const Frame<T> frame = Frame<T>::fitted(along, [&](const auto& add) {
    for_each_offset([&](const Vec<T, 3>& offset) { add((offset - mean) * (1 / size)); });
  });
  Box<T, 3> ranges{};
  for_each_offset([&](const Vec<T, 3>& offset) { ranges = merged(ranges, bounds(frame(offset))); });
  return box_of_ranges(frame, origin, ranges);
}

/// The box around `count` boxes, which is at least one. A box around turned boxes grows at each
/// level of a tree, which `uprights` stops: unless it is null, it has more bounds for each of them.
template <class T>
MORTREE_HOST_DEVICE OrientedBox<T> oriented_bounds(const OrientedBox<T>* boxes, int count,
                                                   const Box<T, 3>* uprights = nullptr) {
  const Vec<T, 3> origin = boxes[0].center;
  T size = underflow_margin<T>();
  Vec<T, 3> mean{};
  for (int i = 0; i < count; ++i) {
    size = greater(size, boxes[i].reach() + sum_of_magnitudes(boxes[i].center - origin));
    mean += (boxes[i].center - origin) * (1 / static_cast<T>(count));
  }
  const T per_size = 1 / size;
  Vec<T, 3> along{};
  for (int i = 0; i < count; ++i) {
    const T length = boxes[i].half.x * per_size;
    const Vec<T, 3> own = boxes[i].frame.axes[0] * (length * length);
    along += dot(along, own) < 0 ? -own : own;
  }
  const Frame<T> frame = Frame<T>::fitted(along, [&](const auto& add) {
    for (int i = 0; i < count; ++i) {
      add((boxes[i].center - origin - mean) * per_size);
      MORTREE_UNROLL
      for (int axis = 0; axis < 3; ++axis) {
        add(boxes[i].frame.axes[axis] * (boxes[i].half[axis] * per_size / 2));
      }
    }
  });
  auto ranges = Box<T, 3>::empty();
  for (int i = 0; i < count; ++i) {
    Box<T, 3> own = boxes[i].seen_in(frame, origin);
    if (uprights != nullptr) {
      const Vec<T, 3> low = uprights[i].min - origin, high = uprights[i].max - origin;
      const OrientedBox<T> upright{Frame<T>::upright(), (low + high) * T(0.5),
                                   (high - low) * T(0.5)};
      const Box<T, 3> other = upright.seen_in(frame, {});
      // Either may be the larger by far, and so round by more than the result's margin.
      const T margin = range_margin(merged(own, other));
      for (int axis = 0; axis < 3; ++axis) {
        own.min[axis] = greater(own.min[axis], other.min[axis]) - margin;
        own.max[axis] = lesser(own.max[axis], other.max[axis]) + margin;
      }
    }
    ranges = merged(ranges, own);
  }
  return box_of_ranges(frame, origin, ranges);
}

}  // namespace mortree::detail
