#pragma once

#include <cstddef>
#include <limits>

#include <mortree/atomic.hpp>
#include <mortree/detail/core/math.hpp>

// The rows of a list that are too long for the walk that starts them.
//
// The counting pass gives each walk a budget. A row that passes it is *set aside*, and is searched
// again from its start by a whole warp. If it passes that budget too, it is *split*: cut into parts
// that any warp of the device, or any thread of the CPU, counts by itself. The filling pass takes
// each row the same way, and starts a part where the counts of the earlier ones end. So a row has
// the same entries in the same order whichever way it goes, and the host need not know which.
namespace mortree::detail {

inline constexpr Offset endless = std::numeric_limits<Offset>::max();

/// What a search returns in place of a count once it has passed its budget.
inline constexpr Offset over_budget = -1;

/// Items in no particular order.
struct ItemQueue {
  Index* size;
  Index* items;

  MORTREE_HOST_DEVICE void push(Index item) const { items[fetch_add(*size, 1)] = item; }
};

/// Tells a long walk on the GPU whether it is one of many. If it is, the device is busy, and the
/// walk is still the cheapest way on. If it is not, the device would soon be waiting for it alone.
///
/// Walks count their work in *laps*, and add those to one total. Which of them stop depends on
/// their timing, but no answer does.
struct Company {
  Offset* laps = nullptr;  ///< Null if no walk can be stopped.
  Index size = 0;          ///< So many walks keep the device busy.
  Index free_laps = 0;     ///< What any walk may take.

  /// Whether a walk may go on that has done `own` laps, and `added` of them since it last asked.
  MORTREE_HOST_DEVICE bool allows(Index own, Index added) const {
    return Offset{own - free_laps} * size <= fetch_add(*laps, Offset{added});
  }
};

/// The sizes of the queues and the total of the laps, side by side so that one call zeroes them.
struct RowCounters {
  Offset laps;
  Index set_aside, split;
};

/// Where the counting pass left an item's row.
enum class RowMark : unsigned char { in_place, set_aside, split };

/// With null pointers, no row is set aside.
struct LongRows {
  RowMark* marks = nullptr;  ///< By item.
  ItemQueue set_aside = {};  ///< On the CPU, which has no warps, the same queue as `split`.
  ItemQueue split = {};
  Offset* part_counts = nullptr;  ///< By place in `split`, and then by part.
  Index part_room = 0;
  Offset lone_steps = endless;  ///< The budget of a lone walk.
  Company company = {};         ///< For the budget of a warp's shared walk.

  MORTREE_HOST_DEVICE bool has_queues() const { return split.size != nullptr; }

  MORTREE_HOST_DEVICE bool is_in_place(std::size_t item) const {
    return marks == nullptr || marks[item] == RowMark::in_place;
  }

  /// The parts of each split row. They share the room evenly, and a row of one part needs none.
  /// The limit is there because a part adds up the counts of all before it.
  MORTREE_HOST_DEVICE Index parts() const {
    constexpr Index most_parts = 8192;
    return greater(1, lesser(most_parts, part_room / greater(*split.size, 1)));
  }
};

}  // namespace mortree::detail
