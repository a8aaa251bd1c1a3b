#pragma once

#include <cstring>

#include "neighbors/edges/edge_job.hpp"
#include "neighbors/lists/cell_list_lanes.hpp"

// One row of the direct search on the CPU, which tests a vector of j at a time.
//
// Each lane collects a bit for each offset that is in range. A *stage* keeps those for a few
// hundred j, which are then written in a loop with no branch that depends on the data. The lanes
// round as `DirectSearch::lists` does, which makes their verdicts final for all but a point's own
// images and cutoffs that vary. A reduced cell, or more offsets than a lane has bits, takes the
// candidates one by one; there a good part of them are pairs.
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

  /// Counts the row from `next` on, and with `Fills` writes it. Returns where it ends.
  template <bool Fills>
  Offset run(const EdgeArrays<T, D>& edges, Offset next) {
    const DirectTest<T, D> exact = system_.test();
    const auto test = [&](const RowPosition<D>& at) {
      Pair<T, D> pair;
      if (!search_.lists(exact, i_, point_, at, pair)) return;
      if (Fills) write_edge(edges, next, pair);
      ++next;
    };
    RowPosition<D> at{search_.first_j(system_, i_), {}};
    if (at.j >= system_.end) return next;
    const RowPosition<D> one = system_.box.position(1);
    if (system_.lattice.is_reduced || system_.box.size > most_offsets) {
      for (; at.j < system_.end; system_.box.advance(at, one)) test(at);
      return next;
    }

    RowPosition<D> each{};
    for (Index bit = 0; bit < system_.box.size; ++bit, system_.box.advance(each, one))
      offsets_[bit] = each.offset;
    is_rectangular_ = search_.is_periodic && is_diagonal(system_.lattice.given) &&
                      is_diagonal(system_.lattice.duals);
    const bool are_final = !search_.cutoffs.vary();
    for (Index first = at.j; first < system_.end; first += stage_length) {
      const Index staged = stage(first, lesser(system_.end - first, stage_length));
      Index place = 0;
      auto bits = static_cast<std::uint32_t>(staged > 0 ? bits_[places_[0]] : 0);
      while (place < staged) {
        const Index own = places_[place];
        if (!are_final || first + own == i_) {
          test({first + own, offsets_[lowest_bit(bits)]});
        } else if (Fills) {
          write_edge(edges, next++, pair_at(first, own, offsets_[lowest_bit(bits)]));
        } else {
          next += count_ones(std::exchange(bits, 0));
        }
        bits &= bits - 1;
        const auto following = static_cast<std::uint32_t>(bits_[places_[place + 1]]);
        const std::uint32_t moves_on = bits == 0 ? 1 : 0;
        place += static_cast<Index>(moves_on);
        bits |= following * moves_on;
      }
    }
    return next;
  }

 private:
  static constexpr Index most_offsets = 31;
  static constexpr Index stage_length = 256;

  /// A vector in each lane. In 2D, z is not read.
  struct Ways {
    Lanes<T> x, y, z;

    Ways operator+(const Ways& other) const { return {x + other.x, y + other.y, z + other.z}; }
  };

  template <class Vectors>
  static bool is_diagonal(const Vectors& vectors) {
    for (int row = 0; row < D; ++row) {
      for (int axis = 0; axis < D; ++axis) {
        if (axis != row && vectors[row][axis] != 0) return false;
      }
    }
    return true;
  }

  /// Tests so many j from `first` on. Returns how many of them have an image in range.
  Index stage(Index first, Index length) {
    Index staged = 0;
    for (Index place = 0; place < length; place += lane_count<T>) {
      const Masks<T> found = offsets_in_range(first + place, place);
      store(bits_ + place, found);
      const unsigned real = (1U << lesser(length - place, lane_count<T>)) - 1;
      const unsigned lanes = lanes_where(found != 0) & real;
      store(places_ + staged, load_lanes<simd::Ints8>(positions_of_bits[lanes].data()) + place);
      staged += count_ones(lanes);
    }
    places_[staged] = 0;
    return staged;
  }

  Masks<T> offsets_in_range(Index first, Index place) {
    const Lattice<T, D>& lattice = system_.lattice;
    const auto gap = [&](int axis) {
      return axis < D ? load_lanes<Lanes<T>>(columns_.axes[axis % D] + first) - point_[axis]
                      : Lanes<T>{};
    };
    const Ways difference{gap(0), gap(1), gap(2)};
    if (is_rectangular_) return offsets_in_rectangle(difference, place);
    if (!search_.is_periodic) return is_in_range(difference) & 1;

    const auto first_steps = [&](int axis) {
      const Vec<T, D>& dual = lattice.duals[axis];
      Lanes<T> cells = difference.x * dual.x + difference.y * dual.y;
      if constexpr (D == 3) cells = cells + difference.z * dual.z;
      const Lanes<T> steps = rounded_up(-cells - system_.reach[axis]);
      store(first_steps_[axis] + place, steps);
      return steps;
    };
    const auto multiple = [&](int axis, const Lanes<T>& steps) {
      const Vec<T, D>& vector = lattice.given[axis];
      return Ways{steps * vector.x, steps * vector.y, steps * vector[D - 1]};
    };
    const Lanes<T> first_a = first_steps(0), first_b = first_steps(1);
    const Lanes<T> first_c = D == 3 ? first_steps(D - 1) : Lanes<T>{};
    Masks<T> found{};
    Masks<T> bit = found + 1;
    const auto test = [&](const Ways& shift) {
      found |= is_in_range(difference + shift) & bit;
      bit += bit;
    };
    if (system_.box.size == 1) {
      const Ways ab = multiple(0, first_a) + multiple(1, first_b);
      test(D == 3 ? ab + multiple(D - 1, first_c) : ab);
      return found;
    }
    for (Index a = 0; a < system_.box.widths.x; ++a) {
      for (Index b = 0; b < system_.box.widths.y; ++b) {
        const Ways ab =
            multiple(0, first_a + static_cast<T>(a)) + multiple(1, first_b + static_cast<T>(b));
        if (D == 2) test(ab);
        for (Index c = 0; D == 3 && c < system_.box.widths[D - 1]; ++c)
          test(ab + multiple(D - 1, first_c + static_cast<T>(c)));
      }
    }
    return found;
  }

  /// The same for a rectangular cell. It leaves out only terms of zero, so it rounds alike.
  Masks<T> offsets_in_rectangle(const Ways& difference, Index place) {
    const Lattice<T, D>& lattice = system_.lattice;
    // Gives the squared gap along one axis, as a function of the offset.
    const auto along = [&](int axis, const Lanes<T>& gap) {
      const Lanes<T> first = rounded_up(-(gap * lattice.duals[axis][axis]) - system_.reach[axis]);
      store(first_steps_[axis] + place, first);
      return [=, side = lattice.given[axis][axis]](Index offset) {
        const Lanes<T> way = gap + (offset == 0 ? first : first + static_cast<T>(offset)) * side;
        return way * way;
      };
    };
    const auto x = along(0, difference.x), y = along(1, difference.y);
    const auto z = D == 3 ? along(D - 1, difference.z) : y;
    const T most = system_.squared_cutoff;
    if (system_.box.size == 1) return ((D == 3 ? x(0) + y(0) + z(0) : x(0) + y(0)) <= most) & 1;

    Masks<T> found{};
    Masks<T> bit = found + 1;
    for (Index a = 0; a < system_.box.widths.x; ++a) {
      for (Index b = 0; b < system_.box.widths.y; ++b) {
        const Lanes<T> in_plane = x(a) + y(b);
        for (Index c = 0; c < (D == 3 ? system_.box.widths[D - 1] : 1); ++c, bit += bit)
          found |= ((D == 3 ? in_plane + z(c) : in_plane) <= most) & bit;
      }
    }
    return found;
  }

  Pair<T, D> pair_at(Index first, Index place, const Steps<D>& offset) const {
    Vec<T, D> way{};
    Steps<D> shift{};
    for (int axis = 0; axis < D; ++axis) {
      way[axis] = columns_.axes[axis][first + place] - point_[axis];
      if (search_.is_periodic)
        shift[axis] = static_cast<Index>(first_steps_[axis][place]) + offset[axis];
    }
    if (search_.is_periodic) way = with_multiples(way, system_.lattice.given, shift);
    return {i_, first + place, length_squared(way), way, shift};
  }

  Masks<T> is_in_range(const Ways& way) const {
    const Lanes<T> in_plane = way.x * way.x + way.y * way.y;
    return (D == 3 ? in_plane + way.z * way.z : in_plane) <= system_.squared_cutoff;
  }

  /// `std::ceil`, for less than 2^22 cells in float. A sum as large as this one has no fraction.
  static Lanes<T> rounded_up(const Lanes<T>& cells) {
    constexpr auto large = static_cast<T>(sizeof(T) == 4 ? 0x1.8p23 : 0x1.8p52);
    const Lanes<T> nearest = (cells + large) - large;
    return simd::select(nearest < cells, nearest + T(1), nearest);
  }

  template <class Element, class Vector>
  static void store(Element* to, const Vector& lanes) {
    std::memcpy(to, &lanes, sizeof(lanes));
  }

  const DirectSearch<T, D, Host>& search_;
  PointColumns<T, D> columns_;
  const DirectSystem<T, D>& system_;
  Index i_;
  Vec<T, D> point_;
  bool is_rectangular_ = false;
  Steps<D> offsets_[most_offsets];
  // The stage, by place. `places_` lists those that have any bits.
  typename CandidateColumns<T, D>::Id bits_[stage_length];
  T first_steps_[static_cast<unsigned>(D)][stage_length];
  Index places_[stage_length + 8];
};

}  // namespace mortree::detail
