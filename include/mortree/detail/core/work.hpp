#pragma once

#include <cstdint>

#include <mortree/config.hpp>

// Counts the work of searches, so that tests can find an input that is slow without timing it. Only
// tests/work compiles the CPU's searches with MORTREE_COUNT_WORK. Anywhere else this is nothing.
namespace mortree::detail {

#ifdef MORTREE_COUNT_WORK
inline thread_local std::uint64_t counted_work = 0;
#endif

/// A step is one test of a node, a primitive or a periodic image, by one query or one packet.
MORTREE_HOST_DEVICE inline void count_work([[maybe_unused]] std::int64_t steps = 1) {
#ifdef MORTREE_COUNT_WORK
  counted_work += static_cast<std::uint64_t>(steps);
#endif
}

}  // namespace mortree::detail
