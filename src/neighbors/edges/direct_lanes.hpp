#pragma once

#include <cstring>

#include "neighbors/edges/edge_job.hpp"
#include "neighbors/packet.hpp"

// One row of the direct search on the CPU, which tests a vector of j at a time.
//
// Each lane collects a bit for each offset that is in range, so the candidates come out in their
// order. The lanes round as `DirectSearch::lists` does, which makes their verdicts final for all
// but a point's own images and cutoffs that vary. A reduced cell, or more offsets than a lane has
// bits, takes the candidates one by one; there a good part of them are pairs.
namespace mortree::detail {

template <class T, int D>
class DirectLanes {
 public:
  DirectLanes(const EdgeJob<T, D, Host>& job, Index i)
      : search_(job.direct),
        columns_(job.columns),
        system_(job.direct.system_of_row(i)),
        i_(i),
        point_(job.direct.input.points[i]) {}

  Offset count() const {
    Offset found = 0;
    for_each_pair([&](const Pair<T, D>& /*pair*/) { ++found; },
                  [&](std::uint32_t offsets) {
                    found += count_ones(offsets);
                    return true;
                  });
    return found;
  }

  template <class Emit>
  void for_each_pair(const Emit& emit) const {
    for_each_pair(emit, [](std::uint32_t /*offsets*/) { return false; });
  }

 private:
  static constexpr Index most_offsets = 31;

  /// `takes_whole(offsets)` is offered the bits that are surely pairs, in place of `emit`.
  template <class Emit, class TakesWhole>
  void for_each_pair(const Emit& emit, const TakesWhole& takes_whole) const {
    const auto test = [&](const RowPosition<D>& at) {
      Pair<T, D> pair;
      if (search_.lists(system_, i_, point_, at, pair)) emit(pair);
    };
    RowPosition<D> at{search_.first_j(system_, i_), {}};
    if (at.j >= system_.end) return;
    const RowPosition<D> one = system_.position(1);
    if (system_.lattice.is_reduced || system_.offsets > most_offsets) {
      for (; at.j < system_.end; system_.advance(at, one)) test(at);
      return;
    }

    Steps<D> offsets[most_offsets];
    RowPosition<D> next{};
    for (Index bit = 0; bit < system_.offsets; ++bit, system_.advance(next, one))
      offsets[bit] = next.offset;
    for (Index first = at.j; first < system_.end; first += lane_count<T>) {
      const Masks<T> found = offsets_in_range(first, offsets);
      const unsigned real = (1U << lesser(system_.end - first, lane_count<T>)) - 1;
      for_each_lane(lanes_where(found != 0) & real, [&](int lane) {
        auto bits = static_cast<std::uint32_t>(found[lane]);
        if (first + lane != i_ && !search_.cutoffs.vary() && takes_whole(bits)) return;
        for (; bits != 0; bits &= bits - 1) test({first + lane, offsets[lowest_bit(bits)]});
      });
    }
  }

  Masks<T> offsets_in_range(Index first, const Steps<D>* offsets) const {
    Lanes<T> difference[3] = {};
    for (int axis = 0; axis < D; ++axis) {
      std::memcpy(&difference[axis], columns_.axes[axis] + first, sizeof(Lanes<T>));
      difference[axis] = difference[axis] - point_[axis];
    }
    if (!search_.is_periodic) return is_in_range(difference) & 1;

    const Lattice<T, D>& lattice = system_.lattice;
    Lanes<T> first_steps[3] = {};
    for (int axis = 0; axis < D; ++axis) {
      const Lanes<T> cells =
          sum([&](int along) { return difference[along] * lattice.duals[axis][along]; });
      first_steps[axis] = rounded_up(-cells - system_.reach[axis]);
    }
    Masks<T> found{};
    for (Index bit = 0; bit < system_.offsets; ++bit) {
      Lanes<T> steps[3] = {}, way[3] = {};
      for (int axis = 0; axis < D; ++axis)
        steps[axis] = first_steps[axis] + static_cast<T>(offsets[bit][axis]);
      for (int along = 0; along < D; ++along) {
        way[along] = difference[along] +
                     sum([&](int axis) { return steps[axis] * lattice.given[axis][along]; });
      }
      found |= is_in_range(way) & (1 << bit);
    }
    return found;
  }

  Masks<T> is_in_range(const Lanes<T>* way) const {
    return sum([&](int axis) { return way[axis] * way[axis]; }) <= system_.squared_cutoff;
  }

  template <class Term>
  static Lanes<T> sum(const Term& term) {
    return D == 2 ? term(0) + term(1) : term(0) + term(1) + term(D - 1);
  }

  /// `std::ceil`, for less than 2^22 cells in float. A sum as large as this one has no fraction.
  static Lanes<T> rounded_up(const Lanes<T>& cells) {
    constexpr auto large = static_cast<T>(sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52);
    const Lanes<T> nearest = (cells + large) - large;
    return simd::select(nearest < cells, nearest + T(1), nearest);
  }

  const DirectSearch<T, D, Host>& search_;
  const PointColumns<T, D>& columns_;
  const DirectSystem<T, D>& system_;
  Index i_;
  Vec<T, D> point_;
};

}  // namespace mortree::detail
