#pragma once

#include <mortree/atomic.hpp>
#include <mortree/detail/neighbors/ball_rows.hpp>
#include <mortree/detail/neighbors/cell_list_search.hpp>

// Counts the rows of a cell list that has a crowded bin, without a test for each pair.
//
// Bins are about a radius wide, so a row's candidates are only a few times its entries, and filling
// a list never costs much more than its size. But a pile, or a radius that covers everything, may
// have more pairs than any memory holds, and then counting is all the work.
//
// So the slots are cut into tiles, and each aligned block of 2^k tiles gets a *summary*: a box and
// a range of ids. A long run is taken in the largest blocks that a summary settles. Within a bin
// the ids ascend, so the rules on ids, as of a half list, leave only one of its tiles unsettled.
namespace mortree::detail {

inline constexpr Index summary_tile = 128;

template <class T, int D>
struct SlotSummary {
  Box<T, D> box;
  Index least_id, greatest_id;

  MORTREE_HOST_DEVICE static SlotSummary of(const Candidate<T, D>& candidate) {
    return {{candidate.point, candidate.point}, candidate.id, candidate.id};
  }
  MORTREE_HOST_DEVICE SlotSummary with(const SlotSummary& other) const {
    return {merged(box, other.box), lesser(least_id, other.least_id),
            greater(greatest_id, other.greatest_id)};
  }

  MORTREE_HOST_DEVICE bool is_all_listed(const ImageTest<T, D>& test) const {
    return test.spans(least_id) && test.spans(greatest_id) &&
           (test.excluded < least_id || test.excluded > greatest_id) &&
           squared_distance_across(test.image.point, box) <= test.band.low;
  }
  MORTREE_HOST_DEVICE bool is_none_listed(const ImageTest<T, D>& test) const {
    return greatest_id < test.least || !test.spans(greater(least_id, test.least)) ||
           distance_squared(test.image.point, box) > test.band.high;
  }
};

/// Where the block of 2^`level` tiles from `tile` on has its summary: between those of its halves.
MORTREE_HOST_DEVICE inline Index summary_place(Index tile, int level) {
  return 2 * tile + (1 << level) - 1;
}

/// Summarises one tile, and climbs: the second half of a block to be done summarises that block.
template <class T, int D>
struct SummariseTile {
  CellList<T, D> list;
  Index* arrivals;  ///< Zeros, one for each tile. A block has that of its second half's first.

  MORTREE_HOST_DEVICE void operator()(Index tile) const {
    const Candidate<T, D>* own = list.candidates + tile * summary_tile;
    auto summary = SlotSummary<T, D>::of(own[0]);
    for (Index i = 1; i < summary_tile; ++i) summary = summary.with(SlotSummary<T, D>::of(own[i]));
    for (int level = 0;; ++level) {
      list.summaries[summary_place(tile, level)] = summary;
      const Index half = 1 << level;
      const Index other_half = tile ^ half;
      tile &= ~half;
      if (tile + 2 * half > list.size / summary_tile || arrive(&arrivals[tile + half]) == 0) return;
      summary = summary.with(list.summaries[summary_place(other_half, level)]);
    }
  }
};

/// Returns the entries of a run that summaries settle, and calls `test_slots(begin, end)` for the
/// rest of it.
template <class T, int D, class TestSlots>
MORTREE_HOST_DEVICE Index count_whole(const CellList<T, D>& list, const ImageTest<T, D>& test,
                                      Index begin, Index end, const TestSlots& test_slots) {
  Index count = 0;
  const Index end_tile = end / summary_tile;
  Index tile = begin / summary_tile + (begin % summary_tile != 0 ? 1 : 0);
  while (begin < end) {
    Index settled_begin = end, settled_end = end;
    while (tile < end_tile && settled_begin == end) {
      // The largest block that starts here and ends within the run, and then ever smaller ones.
      const auto tiles_left = static_cast<std::uint32_t>(end_tile - tile);
      int level = lowest_bit(static_cast<std::uint32_t>(tile | 1 << highest_bit(tiles_left)));
      for (;; --level) {
        count_work();
        const SlotSummary<T, D> summary = list.summaries[summary_place(tile, level)];
        const bool is_all = summary.is_all_listed(test);
        if (is_all || summary.is_none_listed(test)) {
          settled_begin = tile * summary_tile;
          settled_end = settled_begin + (summary_tile << level);
          count += is_all ? summary_tile << level : 0;
          break;
        }
        if (level == 0) break;
      }
      tile += 1 << level;
    }
    test_slots(begin, settled_begin);
    begin = settled_end;
  }
  return count;
}

}  // namespace mortree::detail
