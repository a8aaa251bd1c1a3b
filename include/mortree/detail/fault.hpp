#pragma once

#include <cstdint>

#include <mortree/detail/atomic.hpp>

// Bad input that is only seen on the device, where nothing can be thrown.
namespace mortree::detail {

enum class Fault : std::uint8_t {
  none,
  not_finite,
  too_large,
  inverted,
  negative_radius,
  vertex_index,
  unsorted,
  live_count,
  nothing_to_refit,
  far_from_cell,
  bad_radius,
  too_many_images,
  bad_starts,
  changed_starts,
  cell_not_finite,
  cell_singular,
  cell_skewed,
};

/// Zero for no fault. The greatest word has the lowest id, whichever thread saw its fault first.
MORTREE_HOST_DEVICE inline std::uint64_t fault_word(Fault fault, Index id = 0) {
  if (fault == Fault::none) return 0;
  return static_cast<std::uint64_t>(max_count - id) << 8 | static_cast<std::uint8_t>(fault);
}

MORTREE_HOST_DEVICE inline void report(std::uint64_t* word, Fault fault, Index id = 0) {
  if (fault != Fault::none) atomic_max(word, fault_word(fault, id));
}

}  // namespace mortree::detail
