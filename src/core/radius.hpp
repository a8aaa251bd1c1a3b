#pragma once

#include <sstream>

#include <mortree/detail/core/math.hpp>
#include <mortree/error.hpp>

namespace mortree::detail {

/// The largest squared distance within `radius`. Throws InputError if that is negative or NaN.
template <class T>
T checked_squared_radius(const char* what, T radius) {
  if (radius >= 0) return largest_squared_distance(radius);
  std::ostringstream message;
  message << what << " must be zero or more, not " << radius;
  throw InputError(message.str());
}

}  // namespace mortree::detail
