#pragma once

#include <algorithm>

#include <mortree/backend.hpp>
#include <mortree/detail/tree/long_rows.hpp>

// The budgets of a list's walks, and the scratch for the rows that pass them.
namespace mortree::detail {

/// What decides how a list treats its long rows.
struct ListShape {
  std::size_t rows;
  std::size_t primitives;
  bool has_images;
  bool shares_walks;
  bool is_capped;
};

/// The part of LongRows that the host chooses. With no room for parts, no walk has a budget.
struct RowBudget {
  std::size_t part_room = 0;
  Index steps = max_count;
};

/// Threads take rows as they come free, which evens out all but a few long ones.
inline RowBudget budget_for(const Cpu& backend, const ListShape& shape) {
  constexpr Index steps = 16384;
  const auto tasks = 64 * static_cast<std::size_t>(backend.threads());
  const bool may_pass = shape.has_images || 2 * shape.primitives > steps;
  if (shape.shares_walks || shape.rows >= 32 * tasks || !may_pass) return {};
  return {tasks, steps};
}

#ifdef MORTREE_HAS_CUDA
/// A step of a shared walk reads up to 32 slots. That is the cheapest way to search for as long as
/// the device has other warps to run, so the more there are, the longer each may take.
///
/// Parts grow with the tree. Then the longest part has 8 slots for each split row, whatever the
/// size of the tree, and takes about as long as the device does for all those rows.
inline RowBudget budget_for(const Cuda& /*backend*/, const ListShape& shape) {
  constexpr std::size_t lone_steps = 1024;
  if (!shape.has_images && shape.primitives <= lone_steps) return {};
  const std::size_t shared_steps = std::clamp<std::size_t>(shape.rows / 2048, 256, 1024);
  return {std::max<std::size_t>(shape.primitives / 8, 8192),
          static_cast<Index>(shape.shares_walks ? shared_steps : lone_steps)};
}
#endif

/// Takes 9 bytes a row and one a primitive, which is less than a build leaves in the stage's layer.
/// A capture that has no such scratch goes without budgets. The caller holds the lock.
template <class Backend>
LongRows take_long_rows(const Backend& backend, Scratch layer, const ListShape& shape) {
  constexpr bool has_warps = !std::is_same_v<Backend, Cpu>;
  const RowBudget budget = budget_for(backend, shape);
  const bool has_queues = budget.part_room > 0;
  const auto lay_out = [&](Arena& arena) {
    LongRows long_rows{arena.take<RowMark>(shape.rows)};
    if (!has_queues) return long_rows;
    long_rows.split = {arena.take<Index>(2), arena.take<Index>(shape.rows)};
    long_rows.set_aside = {nullptr, has_warps ? arena.take<Index>(shape.rows) : long_rows.split.items};
    long_rows.part_counts = arena.take<Offset>(budget.part_room);
    long_rows.part_room = static_cast<Index>(budget.part_room);
    long_rows.budget = budget.steps;
    return long_rows;
  };
  if (!shape.is_capped && (!has_queues || !can_have(backend, layer, measured_bytes(lay_out)))) {
    return {};
  }
  LongRows long_rows = laid_out_scratch(backend, layer, lay_out);
  if (has_queues) {
    long_rows.set_aside.size = long_rows.split.size + (has_warps ? 1 : 0);
    zero_bytes(backend, long_rows.split.size, 2 * sizeof(Index));
  }
  return long_rows;
}

}  // namespace mortree::detail
