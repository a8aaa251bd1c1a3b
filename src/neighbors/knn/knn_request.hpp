#pragma once

#include <string>

#include <mortree/knn.hpp>

#include "core/radius.hpp"

namespace mortree::detail {

/// Checks what every search for the k nearest is given. Returns the squared `max_distance`.
template <class T, class Memory>
T check_knn_request(std::size_t queries, int k, Span<Index, Memory> ids, Span<T, Memory> distances,
                    const KnnOptions& options) {
  if (k < 0) throw InputError("k is negative: " + std::to_string(k));
  const T squared_radius =
      checked_squared_radius("max_distance", static_cast<T>(options.max_distance));
  const std::size_t entries = queries * static_cast<std::size_t>(k);
  require_size("the array of ids (k for each query)", ids.size(), entries);
  require_size("the array of distances (k for each query)", distances.size(), entries);
  return squared_radius;
}

}  // namespace mortree::detail
