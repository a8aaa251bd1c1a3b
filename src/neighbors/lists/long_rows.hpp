#pragma once

#include <algorithm>

#include <mortree/backend.hpp>
#include <mortree/detail/tree/long_rows.hpp>

// The budgets of a list's walks, and the scratch for the rows that pass them.
namespace mortree::detail {

/// On the CPU, a shorter row would not repay being split among the threads.
inline constexpr Index long_host_row = 16384;

/// What decides how a list treats its long rows.
struct ListShape {
  std::size_t rows;
  std::size_t primitives;
  bool has_images;
  bool is_capped;
};

/// The budgets of LongRows, with no memory yet. With no room for parts, no walk has a budget.
///
/// Threads take rows as they come free, which evens out all but a few very long ones.
inline LongRows budgets_for(const Cpu& backend, const ListShape& shape) {
  LongRows long_rows;
  const bool may_pass = shape.has_images || shape.primitives > long_host_row / 2;
  if (backend.threads() == 1 || !may_pass) return long_rows;
  long_rows.part_room = 64 * backend.threads();
  // Among many rows, a walk may take the share of the work that a thread takes at a time.
  const Offset share = 256 * static_cast<Offset>(shape.rows) / long_rows.part_room;
  long_rows.lone_steps = greater(share, Offset{long_host_row});
  return long_rows;
}

#ifdef MORTREE_HAS_CUDA
/// The more rows there are, the longer a walk may take before the device is left waiting for it. A
/// few lone walks would leave it idle from the start, so each of those rows goes to a warp at once.
///
/// Parts grow with the tree. Then the longest part has 8 slots for each split row, whatever the
/// size of the tree, and takes about as long as the device does for all those rows.
inline LongRows budgets_for(const Cuda& backend, const ListShape& shape) {
  LongRows long_rows;
  if (!shape.has_images && shape.primitives <= 256) return long_rows;
  const Index multiprocessors = Access::multiprocessors(backend);
  const auto rows = static_cast<Index>(shape.rows);
  long_rows.part_room = std::max(static_cast<Index>(shape.primitives / 8), 8192);
  long_rows.lone_steps =
      rows <= 32 * multiprocessors ? 0 : std::clamp(2 * (rows / 4 / multiprocessors), 1024, 16384);
  long_rows.company = {nullptr, 8 * multiprocessors,
                       std::clamp(rows / 2048 / multiprocessors, 3, 16)};
  return long_rows;
}
#endif

/// Takes 9 bytes a row and one a primitive, which is less than a build leaves in the stage's layer.
/// A capture that has no such scratch goes without budgets. The caller holds the lock.
template <class Backend>
LongRows take_long_rows(const Backend& backend, Scratch layer, const ListShape& shape) {
  constexpr bool has_warps = !std::is_same_v<Backend, Cpu>;
  const LongRows budgets = budgets_for(backend, shape);
  const bool has_queues = budgets.part_room > 0;
  RowCounters* counters = nullptr;
  const auto lay_out = [&](Arena& arena) {
    LongRows long_rows = budgets;
    long_rows.marks = arena.take<RowMark>(shape.rows);
    if (!has_queues) return long_rows;
    counters = arena.take<RowCounters>(1);
    long_rows.split.items = arena.take<Index>(shape.rows);
    long_rows.set_aside.items = has_warps ? arena.take<Index>(shape.rows) : long_rows.split.items;
    long_rows.part_counts = arena.take<Offset>(static_cast<std::size_t>(budgets.part_room));
    return long_rows;
  };
  if (!shape.is_capped && (!has_queues || !can_have(backend, layer, measured_bytes(lay_out)))) {
    return {};
  }
  LongRows long_rows = laid_out_scratch(backend, layer, lay_out);
  if (!has_queues) return long_rows;
  zero_bytes(backend, counters, sizeof(RowCounters));
  long_rows.split.size = &counters->split;
  long_rows.set_aside.size = has_warps ? &counters->set_aside : &counters->split;
  long_rows.company.laps = &counters->laps;
  return long_rows;
}

}  // namespace mortree::detail
