#pragma once

#include <cstdint>

#include <mortree/input.hpp>

namespace mortree::detail {

/// The bounds of a small sample of the points. There must be at least one point. Unlike the true
/// bounds, these take no pass over the points, and a rare outlier does not stretch them.
template <class T, int D, class Memory>
MORTREE_HOST_DEVICE Box<T, D> sampled_bounds(const Points<T, D, Memory>& points) {
  auto box = Box<T, D>::empty();
  MORTREE_UNROLL
  for (std::uint32_t sample = 0; sample < 32; ++sample) {
    // Steps of the golden ratio do not fall in line with the rows of a grid.
    const std::uint64_t share = sample * 0x9E3779B9U;
    const Vec<T, D> point = points[static_cast<Index>(share * points.size() >> 32)];
    box = merged(box, within_limit(point) ? bounds(point) : box);
  }
  return box;
}

}  // namespace mortree::detail
