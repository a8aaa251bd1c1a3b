#pragma once

#include <mortree/detail/core/periodic_limits.hpp>
#include <mortree/shapes.hpp>

// Whole numbers of periodic cells, which name the images that a search visits.
namespace mortree::detail {

/// Whole cells along each axis. No steps at all are *home*.
template <int D>
using Steps = Vec<Index, D>;

/// The steps as signed digits in base 1024, which holds `most_steps` each way. Packed steps compare
/// as the steps do lexicographically, and home is zero.
template <int D>
MORTREE_HOST_DEVICE Index packed(const Steps<D>& steps) {
  Index code = 0;
  for (int axis = 0; axis < D; ++axis) code = code * 1024 + steps[axis];
  return code;
}

template <int D>
MORTREE_HOST_DEVICE Steps<D> unpacked(Index code) {
  Steps<D> steps{};
  for (int axis = D - 1; axis >= 0; --axis) {
    steps[axis] = ((code + 512) & 1023) - 512;
    code = (code - steps[axis]) / 1024;
  }
  return steps;
}

/// The sign of the first count that is not zero.
template <int D>
MORTREE_HOST_DEVICE Index leading_sign(const Steps<D>& steps) {
  Index sign = 0;
  for (int axis = D - 1; axis >= 0; --axis) {
    if (steps[axis] != 0) sign = steps[axis] > 0 ? 1 : -1;
  }
  return sign;
}

/// A closed box of steps. By default it holds only home.
template <int D>
struct StepRange {
  Steps<D> first, last;

  MORTREE_HOST_DEVICE bool contains(const Steps<D>& steps) const {
    bool is_inside = true;
    for (int axis = 0; axis < D; ++axis) {
      is_inside &= first[axis] <= steps[axis] && steps[axis] <= last[axis];
    }
    return is_inside;
  }

  MORTREE_HOST_DEVICE StepRange merged(StepRange other) const {
    for (int axis = 0; axis < D; ++axis) {
      other.first[axis] = lesser(first[axis], other.first[axis]);
      other.last[axis] = greater(last[axis], other.last[axis]);
    }
    return other;
  }

  /// The number of images, in a type that cannot overflow.
  MORTREE_HOST_DEVICE float size() const {
    float count = 1;
    for (int axis = 0; axis < D; ++axis) count *= static_cast<float>(last[axis] - first[axis] + 1);
    return count;
  }

  /// Whether the range is within the limits of a search.
  MORTREE_HOST_DEVICE bool is_searchable() const {
    bool is_near = true;
    for (int axis = 0; axis < D; ++axis) {
      is_near &= -most_steps <= first[axis] && last[axis] <= most_steps;
    }
    return is_near && size() <= most_images;
  }

  /// Moves `steps` on lexicographically. Returns false after the last.
  MORTREE_HOST_DEVICE bool advance(Steps<D>& steps) const {
    MORTREE_UNROLL
    for (int axis = D - 1; axis >= 0; --axis) {
      if (++steps[axis] <= last[axis]) return true;
      steps[axis] = first[axis];
    }
    return false;
  }

  /// What `advance` moves on to, found with no branch.
  MORTREE_HOST_DEVICE Steps<D> after(Steps<D> steps) const {
    Index carry = 1;
    MORTREE_UNROLL
    for (int axis = D - 1; axis >= 0; --axis) {
      const Index next = steps[axis] + carry;
      carry = next > last[axis] ? 1 : 0;
      steps[axis] = carry != 0 ? first[axis] : next;
    }
    return steps;
  }

  /// As `advance`, for a tour that takes home first. The range must contain home.
  MORTREE_HOST_DEVICE bool advance_from_home(Steps<D>& steps) const {
    if (steps == Steps<D>{}) {
      steps = first;
    } else if (!advance(steps)) {
      return false;
    }
    return steps != Steps<D>{} || advance(steps);
  }
};

}  // namespace mortree::detail
