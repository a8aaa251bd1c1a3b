#pragma once

#include <mortree/detail/neighbors/lane_slots.cuh>

#include "neighbors/edges/edge_job.hpp"

// One row of a list of edges, searched by a whole warp.
//
// Each *round* gives the lanes the row's next 32 candidates, and calls `take(is_listed, pair)` in
// all of them. So the lanes that have a pair write side by side, and in the order of the CPU.
namespace mortree::detail {

/// Counts the pairs that it is given, and with `Fills` writes them too.
template <bool Fills, class T, int D>
struct RoundWriter {
  const EdgeArrays<T, D>& edges;
  Offset next;

  __device__ void operator()(bool is_listed, const Pair<T, D>& pair) {
    const unsigned listing = __ballot_sync(all_lanes, is_listed);
    if (Fills && is_listed) write_edge(edges, next + lanes_below(listing), pair);
    next += __popc(listing);
  }
};

template <class T, int D, class Take>
__device__ void for_each_direct_round(const DirectSearch<T, D, Device>& search, Index i,
                                      Take& take) {
  const DirectSystem<T, D>& system = search.system_of_row(i);
  const Index first = search.first_j(system, i);
  const Index end = system.end;
  if (first >= end) return;
  const Vec<T, D> point = search.input.points[i];
  const DirectTest<T, D> test = system.test();
  const OffsetBox<D> box = search.is_periodic ? system.box : OffsetBox<D>::of_home();
  const RowPosition<D> stride = box.position(32);
  RowPosition<D> at = box.position(lane());
  at.j += first;
#pragma unroll 2
  for (Offset left = Offset{end - first} * box.size; left > 0; left -= 32) {
    Pair<T, D> pair;
    // A lane past the end tests the last point again, so that no lane has to branch.
    const bool is_near = search.lists(test, i, point, {lesser(at.j, end - 1), at.offset}, pair);
    take(is_near && at.j < end, pair);
    box.advance(at, stride);
  }
}

/// The slots that `CellListSearch::for_each_run` visits. Each two lanes find one of the runs, which
/// is two ranges of slots if it wraps around the table.
template <class T, int D>
__device__ LaneSlots slots_near(const CellListSearch<T, D>& search, const Site<T, D>& site,
                                const Image<T, D>& image) {
  const CellList<T, D>& list = search.list;
  const BinGrid grid = *list.grid;
  const Index system =
      site.system != nullptr ? static_cast<Index>(site.system - list.domain.systems) : 0;
  const bool is_whole = takes_one_bin(site.slots());
  BinGrid::Place place = is_whole ? grid.place(system) : grid.place(system, image.point);
  if (!is_whole && image.steps != Steps<D>{}) grid.confine(place, site.extent_from(image));

  const int run = lane() / 2;
  std::uint32_t first = place.bin;
  std::uint32_t last = place.bin;
  const bool has_run =
      is_whole ? run == 0
               : run < (D == 3 ? 9 : 3) &&
                     grid.run(place, run % 3 - 1, D == 3 ? run / 3 - 1 : 0, first, last);
  const bool wraps = last < first;
  const bool is_second = lane() % 2 != 0;
  if (!has_run || (is_second && !wraps)) first = last = 0;
  const Index begin = is_second ? 0 : list.starts[first];
  const Index end = wraps && !is_second ? list.size : list.starts[last + 1];
  return {begin, has_run && (wraps || !is_second) ? end - begin : 0};
}

/// With `NeedsPairs` false, `take` reads only whether each pair is listed.
template <bool NeedsPairs, class T, int D, class Take>
__device__ void for_each_binned_round(const CellListSearch<T, D>& search,
                                      const PairCutoffs<T>& cutoffs, const Ball<T, D>& ball,
                                      Take& take) {
  Steps<D> steps{};
  for (bool has_image = true; has_image; has_image = search.next_image(ball, steps)) {
    const ImageTest<T, D> test = search.template test_for<KeepAll>(ball, steps);
    const LaneSlots slots = slots_near(search, ball.site, test.image);
    const Index size = slots.size();
    for (Offset first = 0; first < size; first += 32) {
      const auto position = static_cast<Index>(lesser<Offset>(first + lane(), size - 1));
      const Index slot = slots[position];
      const Candidate<T, D> other = search.list.candidates[slot];
      const T rough = distance_squared(test.image.point, other.point);
      bool is_listed = first + lane() < size && test.may_list(other, rough);
      Pair<T, D> pair{};
      if (is_listed && (NeedsPairs || rough > test.band.low || cutoffs.vary())) {
        pair = search.pair(ball.site, ball.row, slot, steps);
        is_listed = pair.distance_squared <= search.squared_radius && cutoffs.reach(pair);
      }
      take(is_listed, pair);
    }
  }
}

}  // namespace mortree::detail
