#pragma once

#include <array>
#include <cstring>

#include <mortree/detail/neighbors/lists.hpp>

#include "neighbors/lists/crowded_bins.hpp"
#include "neighbors/packet.hpp"

// The CPU's passes over a cell list, which test one query against a vector of candidates at a time.
//
// A run is a range of slots, so its candidates are read straight from the list's columns, and their
// test gives a bit for each lane. Counting adds those up. Filling looks up the lanes that the bits
// stand for, and appends their slots to a stage with one store. So the only branch that depends on
// the data is the end of a run.
//
// They find the same pairs in the same order as `CellListSearch::run`.
namespace mortree::detail {

/// For each set of 8 bits, the positions of those that are set, lowest first.
inline constexpr auto positions_of_bits = [] {
  std::array<std::array<Index, 8>, 256> table{};
  for (std::size_t bits = 0; bits < table.size(); ++bits) {
    std::size_t count = 0;
    for (Index bit = 0; bit < 8; ++bit) {
      if ((bits >> bit & 1) != 0) table[bits][count++] = bit;
    }
  }
  return table;
}();

template <class Vector, class Element>
Vector load_lanes(const Element* from) {
  Vector lanes;
  std::memcpy(&lanes, from, sizeof(lanes));
  return lanes;
}

struct SlotRun {
  Index begin, end;
};

/// One row of a cell list.
template <class T, int D>
class LaneSearch {
 public:
  using Search = CellListSearch<T, D>;

  LaneSearch(const Search& search, const HostFilter<Search>& filter, const Ball<T, D>& ball)
      : search_(search), filter_(filter), ball_(ball) {}

  Offset count() const {
    Offset found = 0;
    const bool has_summaries = *search_.list.crowded_rows != 0;
    const auto count_run = [&](const ImageTest<T, D>& test, Index begin, Index end) {
      const auto count_slots = [&](Index first, Index last) {
        test_run(test, first, last, [&](Index, unsigned listed) { found += count_ones(listed); });
      };
      if (!has_summaries) return count_slots(begin, end);
      const Index whole = count_whole(search_.list, test, begin, end, count_slots);
      found += whole;
    };
    for_each_run(count_run, [](const Steps<D>&) {});
    return found;
  }

  /// Calls `take(slots, count, steps)` for the row's entries, a few hundred at a time at most.
  template <class Take>
  void for_each_stage(const Take& take) const {
    constexpr int room = 256;
    Index slots[room + 8];
    int size = 0;
    const auto flush = [&](const Steps<D>& steps) {
      take(slots, size, steps);
      size = 0;
    };
    const auto stage_run = [&](const ImageTest<T, D>& test, Index begin, Index end) {
      test_run(test, begin, end, [&](Index first, unsigned listed) {
        simd::Ints8 found;
        std::memcpy(&found, positions_of_bits[listed].data(), sizeof(found));
        found = found + first;
        std::memcpy(slots + size, &found, sizeof(found));
        size += count_ones(listed);
        if (size >= room) flush(test.image.steps);
      });
    };
    for_each_run(stage_run, flush);
  }

 private:
  /// Calls `visit(test, begin, end)` for each run, and `end_image(steps)` after each image.
  template <class Visit, class EndImage>
  void for_each_run(const Visit& visit, const EndImage& end_image) const {
    if (!ball_.is_live) return;
    Steps<D> steps{};
    do {
      ImageTest<T, D> test = search_.template test_for<KeepAll>(ball_, steps);
      if (filter_) test.band.low = -1;
      // Finding all the runs first lets their reads overlap. Each of the nine may wrap.
      SlotRun runs[18 + 1];
      int run_count = 0;
      search_.for_each_run(ball_.site, test.image, true, Alone{}, [&](Index begin, Index end) {
        runs[run_count] = {begin, end};
        run_count += begin < end ? 1 : 0;
      });
      for (int run = 0; run < run_count; ++run) visit(test, runs[run].begin, runs[run].end);
      end_image(steps);
    } while (search_.next_image(ball_, steps));
  }

  /// Calls `take(first, listed)`, where bit k says that slot `first + k` is a neighbour.
  template <class Take>
  void test_run(const ImageTest<T, D>& test, Index begin, Offset end, const Take& take) const {
    const CandidateColumns<T, D> columns = search_.list.columns;
    const Vec<T, D> point = test.image.point;
    const Band<T> band = test.band;
    const Index least = test.least;
    const Index excluded = test.excluded;
    const Index id_end = ball_.site.slots().end;
    for (Offset first = begin; first < end; first += lane_count<T>) {
      count_work();
      const auto squared_gaps = [&](int axis) {
        const Lanes<T> gaps = load_lanes<Lanes<T>>(columns.axes[axis] + first) - point[axis];
        return gaps * gaps;
      };
      Lanes<T> rough = squared_gaps(0) + squared_gaps(1);
      if constexpr (D == 3) rough = rough + squared_gaps(2);
      const auto ids = load_lanes<Masks<T>>(columns.ids + first);
      unsigned listed =
          lanes_where((rough <= band.high) & (ids >= least) & (ids < id_end) & (ids != excluded));
      listed &= (1U << lesser<Offset>(end - first, lane_count<T>)) - 1;
      const unsigned doubtful = band.low != band.high ? listed & lanes_where(rough > band.low) : 0;
      if (doubtful != 0) {
        listed = confirmed(test.image.steps, static_cast<Index>(first), listed, doubtful);
      }
      take(static_cast<Index>(first), listed);
    }
  }

  __attribute__((noinline)) unsigned confirmed(const Steps<D>& steps, Index first, unsigned listed,
                                               unsigned doubtful) const {
    return search_.confirmed(ball_, steps, first, listed, doubtful,
                             [&](const Pair<T, D>& pair) { return !filter_ || filter_(pair); });
  }

  const Search& search_;
  const HostFilter<Search>& filter_;
  const Ball<T, D>& ball_;
};

template <class T, int D>
Offset row_length(const CellListSearch<T, D>& search, std::size_t item, Offset /*enough*/,
                  const ListPass<T, D, Host>& /*pass*/) {
  return LaneSearch<T, D>(search, {}, search.ball(item)).count();
}

/// Rows lie in the order of the ids, far from each other. This asks for the offsets of a later
/// item, and for the entries of a nearer one, whose offsets have come by now. Unless it is inlined
/// first, GCC finds that it has no effect, and drops the call.
template <class T, int D>
MORTREE_FORCE_INLINE void prefetch_rows(const CellList<T, D>& list,
                                        const ListPass<T, D, Host>& pass, std::size_t item) {
  if (item + 8 >= static_cast<std::size_t>(list.size)) return;
  const auto offsets_of = [&](std::size_t later) {
    const Index slot = list.order != nullptr ? list.order[later] : static_cast<Index>(later);
    return pass.list.offsets.data() + list.candidates[slot].id;
  };
  simd::prefetch(offsets_of(item + 8) + 1, 1);
  if (!pass.fills()) return;
  simd::prefetch(offsets_of(item + 8), 1);
  const Offset* row = offsets_of(item + 3);
  if (!pass.holds(row[0])) return;
  const Offset lines = lesser<Offset>((row[0] % 16 + row[1] - row[0]) / 16 + 1, 8);
  simd::prefetch(pass.list.ids.data() + row[0], static_cast<std::uintptr_t>(lines));
}

template <class T, int D, class Search>
void run_host_pass(const Cpu& backend, const CellListSearch<T, D>& search,
                   const HostFilter<Search>& filter, const PassFor<Search, Cpu>& pass) {
  const auto for_each_row = [&](const auto& work) {
    for_each_chunk(backend, search.size(), /*grain=*/16, [&](std::size_t begin, std::size_t end) {
      const auto run_rows = [&](std::size_t item) {
        for (; item < end; ++item) {
          prefetch_rows(search.list, pass, item);
          Ball<T, D> ball = search.ball(item);
          work(ball, LaneSearch<T, D>(search, filter, ball));
        }
      };
      run_in_simd(run_rows, begin);
    });
  };
  if (!pass.fills()) {
    return for_each_row(
        [&](Ball<T, D>& ball, const auto& lanes) { pass.write_count(ball.row, lanes.count()); });
  }
  if (pass.has_only_ids() && pass.ranked == nullptr && !filter) {
    return for_each_row([&](Ball<T, D>& ball, const auto& lanes) {
      Index* next = pass.list.ids.data() + pass.start(ball);
      const auto* ids = search.list.columns.ids;
      lanes.for_each_stage([&](const Index* slots, int count, const Steps<D>&) {
        for (int i = 0; i < count; ++i) *next++ = static_cast<Index>(ids[slots[i]]);
      });
    });
  }
  for_each_row([&](Ball<T, D>& ball, const auto& lanes) {
    auto row = pass.open(ball);
    lanes.for_each_stage([&](const Index* slots, int count, const Steps<D>& steps) {
      for (int i = 0; i < count; ++i) {
        row.add(slots[i], steps, search.pair(ball.site, ball.row, slots[i], steps));
      }
    });
    row.close(search, ball);
  });
}

}  // namespace mortree::detail
