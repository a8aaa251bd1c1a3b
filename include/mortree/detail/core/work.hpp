#pragma once

#include <cstdint>

#include <mortree/config.hpp>

// Counts the work of searches, so that tests can find an input that is slow without timing it. Only
// tests/work compiles the CPU's searches with MORTREE_COUNT_WORK. Anywhere else this is nothing.
namespace mortree::detail {

#ifdef MORTREE_COUNT_WORK
inline thread_local std::uint64_t counted_work = 0;

/// The test defines it. It may throw, to stop a call that has taken too many steps.
void end_counted_item();
#endif

/// A step is one test of a node, a primitive or a periodic image, by one query or one packet.
MORTREE_HOST_DEVICE inline void count_work([[maybe_unused]] std::int64_t steps = 1) {
#ifdef MORTREE_COUNT_WORK
  counted_work += static_cast<std::uint64_t>(steps);
#endif
}

/// Follows each item of a loop on the CPU, so that a test can tell which was the heaviest.
MORTREE_OWN_COPY inline void end_item() {
#ifdef MORTREE_COUNT_WORK
  end_counted_item();
#endif
}

}  // namespace mortree::detail
