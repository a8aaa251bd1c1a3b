#pragma once

#include <cstddef>

namespace mortree::detail {

/// Throws OutOfMemory if so many bytes are more than the host has, with its swap. A system that
/// always overcommits grants any block, and ends the process that fills it.
void require_host_memory(std::size_t bytes);

}  // namespace mortree::detail
