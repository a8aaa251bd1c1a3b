#pragma once

#include <cstddef>
#include <optional>

#include <mortree/backend.hpp>
#include <mortree/detail/shapes/layout.hpp>

namespace mortree {

enum class Combine;

template <class T, class Memory>
class Radius;

namespace detail {

/// What a Radius holds: one number, or the caller's array of them.
template <class T>
struct RadiusStorage {
  T all = 0;
  std::optional<Column<T>> each = {};
  std::size_t count = 0;  ///< The length of `each`.
  Combine combine = {};
};

/// The radii that lie `stride` bytes apart from `first` on.
template <class Memory, class T>
Radius<T, Memory> radii_at(const T* first, std::size_t stride, std::size_t count, Combine combine) {
  Radius<T, Memory> radius(0);
  Access::storage(radius) = {0, column<T>(first, 0, stride), count, combine};
  return radius;
}

}  // namespace detail
}  // namespace mortree
