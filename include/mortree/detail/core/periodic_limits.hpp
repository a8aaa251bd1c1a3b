#pragma once

#include <mortree/config.hpp>

// The limits of a periodic search, which the messages of faults name.
namespace mortree::detail {

/// A search may reach this many cells along an axis, and this many in all.
inline constexpr Index most_steps = 511;
inline constexpr Index most_images = 1 << 20;

/// How many cells from the origin a point may lie. Farther out, rounding blurs whole cells.
template <class T>
inline constexpr Index most_wraps = sizeof(T) == 4 ? 1 << 16 : 1 << 22;

}  // namespace mortree::detail
