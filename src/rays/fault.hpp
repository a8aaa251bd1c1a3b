#pragma once

#include "build/fault.hpp"

namespace mortree::detail {

/// These come after every Fault, so that they outrank the one that the instance's box then causes.
enum class InstanceFault : std::uint8_t { not_finite = 128, singular, too_large, no_geometry };

MORTREE_HOST_DEVICE inline std::uint64_t fault_word(InstanceFault fault, Index instance) {
  return fault_word(static_cast<Fault>(fault), instance);
}

/// Throws InputError for either kind of fault.
[[noreturn]] void throw_ray_fault(std::uint64_t word, const char* noun, std::size_t scalar_bytes);

}  // namespace mortree::detail
