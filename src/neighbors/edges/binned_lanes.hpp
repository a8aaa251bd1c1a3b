#pragma once

#include <algorithm>
#include <vector>

#include "neighbors/edges/edge_job.hpp"
#include "neighbors/lists/cell_list_lanes.hpp"

// The edges of a cell list's rows on the CPU, one row after another.
//
// A row's slots are found first, and then written, an image at a time. To give them the order of
// the direct search, each j sets a bit, and goes to the place that the bits below it add up to.
namespace mortree::detail {

template <class T, int D>
class BinnedLanes {
 public:
  BinnedLanes(const CellListSearch<T, D>& search, const PairCutoffs<T>& cutoffs,
              const EdgeArrays<T, D>& edges)
      : search_(search), cutoffs_(cutoffs), edges_(edges) {}

  /// With `is_by_id`, returns false if the row has an id twice, which bits cannot put in order.
  bool find(const Ball<T, D>& ball, bool is_by_id) {
    slots_.clear();
    images_.clear();
    const auto take = [&](const Index* slots, int count, const Steps<D>& steps) {
      if (!cutoffs_.vary()) slots_.insert(slots_.end(), slots, slots + count);
      for (int at = 0; cutoffs_.vary() && at < count; ++at) {
        if (cutoffs_.reach(search_.pair(ball.site, ball.row, slots[at], steps)))
          slots_.push_back(slots[at]);
      }
      images_.push_back({steps, slots_.size()});
    };
    LaneSearch<T, D>(search_, no_filter_, ball).for_each_stage(take);
    return !is_by_id || rank_ids(ball.site.slots());
  }

  Offset count() const { return static_cast<Offset>(slots_.size()); }

  void write(const Ball<T, D>& ball, Offset start, bool is_by_id) const {
    // No store can change these copies.
    const EdgeArrays<T, D> edges = edges_;
    const Candidate<T, D>* candidates = search_.list.candidates;
    const Vec<T, D> point = ball.site.origin.given;
    const Index i = ball.row;
    std::size_t at = 0;
    const auto place = [&](Index j) {
      return start + (is_by_id ? rank_of(j) : static_cast<Offset>(at));
    };
    for (const auto [steps, end] : images_) {
      for (; at < end && ball.site.meets_wraps; ++at) {
        const Pair<T, D> pair = search_.pair(ball.site, i, slots_[at], steps);
        write_edge(edges, place(pair.j), pair);
      }
      // Where no point was wrapped, all of an image have one shift.
      const Separation<T, D> across = ball.site.separation({point, {}}, steps);
      for (; at < end; ++at) {
        const Candidate<T, D> other = candidates[slots_[at]];
        const Vec<T, D> way = (other.point - point) + across.displacement;
        write_edge(edges, place(other.id), {i, other.id, length_squared(way), way, across.shift});
      }
    }
  }

 private:
  struct ImageEnd {
    Steps<D> steps;
    std::size_t end;
  };

  /// 32 ids, and how many of the row's are among them or lower.
  struct IdWord {
    std::uint32_t bits;
    Index up_to;
  };

  bool rank_ids(const SlotRange& system) {
    IdWord* first = words_ + system.begin / 32;
    IdWord* end = words_ + (lesser(system.end, search_.list.size) - 1) / 32 + 1;
    std::fill(first, end, IdWord{});
    for (const Index slot : slots_) {
      const auto j = static_cast<std::uint32_t>(search_.list.candidates[slot].id);
      words_[j / 32].bits |= 1U << j % 32;
    }
    Index ids = 0;
    for (; first != end; ++first) first->up_to = ids += count_ones(first->bits);
    return ids == count();
  }

  Offset rank_of(Index id) const {
    const auto j = static_cast<std::uint32_t>(id);
    return words_[j / 32].up_to - count_ones(words_[j / 32].bits >> j % 32);
  }

  const CellListSearch<T, D>& search_;
  const PairCutoffs<T>& cutoffs_;
  const EdgeArrays<T, D>& edges_;
  HostFilter<CellListSearch<T, D>> no_filter_;
  std::vector<Index> slots_;
  std::vector<ImageEnd> images_;
  IdWord words_[most_direct_points / 32];
};

}  // namespace mortree::detail
