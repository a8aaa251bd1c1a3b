#pragma once

#include <mortree/detail/neighbors/pair_rules.hpp>

#include "neighbors/edges/pair_cutoffs.hpp"
#include "tree/systems.hpp"

// The *direct* search, for small systems: each point is tested against every other of its system.
//
// Nothing is sorted, wrapped or built. The images of j that can be near i lie in a box of steps.
// Its corner depends on the pair, and its widths only on the system, so a row's *candidates* are
// each j with each offset into that box, in that order. Every test is on the defining distance.
//
// The box is that of `Lattice::steps_near`, with margins that hold for any pair of the system.
namespace mortree::detail {

inline constexpr std::size_t most_direct_points = 32768;

/// A direct list may test this many candidates. One that needs more would fit no memory.
inline constexpr float most_candidates = 0x1p33F;

/// One candidate of a row, or the distance from one to another.
template <int D>
struct RowPosition {
  Index j;
  Steps<D> offset;
};

/// The offsets that each j is tested at.
template <int D>
struct OffsetBox {
  Steps<D> widths;
  Index size;

  MORTREE_HOST_DEVICE static OffsetBox of_home() {
    OffsetBox box{{}, 1};
    for (int axis = 0; axis < D; ++axis) box.widths[axis] = 1;
    return box;
  }

  /// The position that is so many candidates after the first of j = 0.
  MORTREE_HOST_DEVICE RowPosition<D> position(Index candidates) const {
    RowPosition<D> at{candidates, {}};
    if (size == 1) return at;
    MORTREE_UNROLL
    for (int axis = D - 1; axis >= 0; --axis) {
      at.offset[axis] = at.j % widths[axis];
      at.j /= widths[axis];
    }
    return at;
  }

  /// Adds two positions, as numbers whose digits have the widths for their bases.
  MORTREE_HOST_DEVICE void advance(RowPosition<D>& at, const RowPosition<D>& by) const {
    Index carry = 0;
    MORTREE_UNROLL
    for (int axis = D - 1; axis >= 0; --axis) {
      const Index digit = at.offset[axis] + by.offset[axis] + carry;
      carry = digit >= widths[axis] ? 1 : 0;
      at.offset[axis] = digit - carry * widths[axis];
    }
    at.j += by.j + carry;
  }
};

/// What each test reads of a system, few enough for registers.
template <class T, int D>
struct DirectTest {
  Vec<T, D> duals[static_cast<unsigned>(D)], given[static_cast<unsigned>(D)];
  Vec<T, D> reach;
  T squared_cutoff;
  const Lattice<T, D>* reduced;  ///< Null unless the cell is.

  /// The defining way to the image at an offset into the box of steps.
  MORTREE_HOST_DEVICE Separation<T, D> separation(const Vec<T, D>& difference,
                                                  Steps<D> steps) const {
    MORTREE_UNROLL
    for (int axis = 0; axis < D; ++axis)
      steps[axis] += static_cast<Index>(std::ceil(-dot(difference, duals[axis]) - reach[axis]));
    const Steps<D> shift = reduced != nullptr ? reduced->shift_of(steps) : steps;
    return {with_multiples(difference, given, shift), shift};
  }
};

template <class T, int D>
struct DirectSystem {
  Lattice<T, D> lattice;
  Index begin, end;  ///< Its ids. There are none after a fault.
  Vec<T, D> reach;   ///< In cells.
  OffsetBox<D> box;
  T squared_cutoff;
  bool is_bad;

  MORTREE_HOST_DEVICE DirectTest<T, D> test() const {
    DirectTest<T, D> own{{}, {}, reach, squared_cutoff, lattice.is_reduced ? &lattice : nullptr};
    MORTREE_UNROLL
    for (int axis = 0; axis < D; ++axis) {
      own.duals[axis] = lattice.duals[axis];
      own.given[axis] = lattice.given[axis];
    }
    return own;
  }

  /// Sizes the box of steps, for points that differ by up to `extent`.
  MORTREE_HOST_DEVICE Fault find_widths(T cutoff, const Vec<T, D>& extent) {
    reach = lattice.steps_for(cutoff);
    Vec<T, D> cells = lattice.steps_within(extent);
    for (int axis = 0; axis < D; ++axis) {
      if (lattice.is_periodic(axis)) reach[axis] += lattice.slack;
      // The extra cell is for the rounding of this bound.
      cells[axis] += reach[axis] + 1;
    }
    reach += lattice.steps_within(lattice.margins(extent, cells));
    T images = 1;
    for (int axis = 0; axis < D; ++axis) {
      if (!(reach[axis] <= most_steps)) return Fault::too_many_images;
      box.widths[axis] = static_cast<Index>(2 * reach[axis]) + 1;
      images *= static_cast<T>(box.widths[axis]);
    }
    if (images > most_images) return Fault::too_many_images;
    box.size = static_cast<Index>(images);
    return Fault::none;
  }
};

template <class T, int D, class Memory>
struct DirectSearch {
  Systems<T, D, Memory> input;
  PairCutoffs<T> cutoffs;
  bool is_periodic;
  DirectSystem<T, D>* systems;
  Index* system_of;  ///< By id. Null for one system.

  /// Sets up one system. A team of `team_size` threads calls this together, and `greatest(value)`
  /// reduces over it. A system of more than `largest` points is left to another search. Returns the
  /// word of its fault.
  MORTREE_ANY_CALLBACK
  template <class Greatest>
  MORTREE_HOST_DEVICE std::uint64_t prepare(Index index, Index largest, int member, int team_size,
                                            const Greatest& greatest) const {
    const auto size = static_cast<Index>(input.size());
    DirectSystem<T, D> system{};
    system.end = size;
    std::uint64_t word = cutoffs.vary() ? cutoffs.survey->fault.word : 0;
    if (!input.starts.empty()) {
      system.begin = clamped(input.starts[index], 0, size);
      system.end = clamped(input.starts[index + 1], system.begin, size);
      if (!has_good_range(input.starts.data(), input.system_count(), index, size))
        word = greater(word, fault_word(Fault::bad_starts, index));
    }
    const bool has_own_cell = input.cells.size() > 1;
    if (system.end - system.begin > largest) system.end = system.begin;
    if (is_periodic && (system.begin < system.end || has_own_cell)) {
      const Fault fault = make_lattice(input.cell_of(index), system.lattice);
      word = greater(word, fault_word(fault, has_own_cell ? index : 0));
    }

    Box<T, D> box = Box<T, D>::empty();
    for (Offset id = system.begin + member; id < system.end; id += team_size) {
      const Vec<T, D> point = input.points[static_cast<Index>(id)];
      box = merged(box, bounds(point));
      word = greater(word, fault_word(check_point(system.lattice, point), static_cast<Index>(id)));
      if (system_of != nullptr) system_of[id] = index;
    }
    word = greatest(word);
    if (word == 0 && system.begin < system.end) {
      Vec<T, D> extent{};
      for (int axis = 0; axis < D; ++axis)
        extent[axis] = greatest(box.max[axis]) + greatest(-box.min[axis]);
      word = fault_word(system.find_widths(cutoffs.greatest(), extent));
      // Each row of the list has an equal share of the limit.
      const float candidates =
          static_cast<float>(system.end - system.begin) * static_cast<float>(system.box.size);
      if (largest == max_count && candidates * static_cast<float>(size) > most_candidates)
        word = fault_word(Fault::too_many_pairs, index);
    }
    system.squared_cutoff = cutoffs.greatest_squared();
    system.is_bad = word != 0;
    if (system.is_bad) system.end = system.begin;
    if (member == 0) systems[index] = system;
    return word;
  }

  /// After bad starts, `system_of` may be unwritten, and the system may not hold the row.
  MORTREE_HOST_DEVICE const DirectSystem<T, D>& system_of_row(Index i) const {
    const auto last = static_cast<Index>(input.system_count()) - 1;
    return systems[system_of != nullptr ? clamped(system_of[i], 0, last) : 0];
  }

  MORTREE_HOST_DEVICE Index first_j(const DirectSystem<T, D>& system, Index i) const {
    if (i < system.begin || i >= system.end) return system.end;
    return cutoffs.half ? i : system.begin;
  }

  /// Makes the pair of a candidate of row i, which lies at `point`. Returns whether it is listed.
  MORTREE_HOST_DEVICE bool lists(const DirectTest<T, D>& test, Index i, const Vec<T, D>& point,
                                 const RowPosition<D>& at, Pair<T, D>& pair) const {
    Separation<T, D> way{input.points[at.j] - point, {}};
    if (is_periodic) way = test.separation(way.displacement, at.offset);
    pair = {i, at.j, length_squared(way.displacement), way.displacement, way.shift};
    if (!(pair.distance_squared <= test.squared_cutoff)) return false;
    const PairRule rule{true, cutoffs.half};
    return (at.j != i || rule.allows(i, i, leading_sign(way.shift))) && cutoffs.reach(pair);
  }

 private:
  MORTREE_HOST_DEVICE Fault check_point(const Lattice<T, D>& lattice,
                                        const Vec<T, D>& point) const {
    const Fault fault = check_primitive(point);
    if (fault != Fault::none || !is_periodic) return fault;
    const Vec<T, D> cells = lattice.fractions(point);
    bool is_near = true;
    for (int axis = 0; axis < D; ++axis) is_near &= std::fabs(cells[axis]) <= lattice.most_cells;
    return is_near ? Fault::none : Fault::far_from_cell;
  }
};

}  // namespace mortree::detail
