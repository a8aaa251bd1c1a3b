#pragma once

#include <mortree/verlet.hpp>

#include "tree/systems.hpp"

// The kernels of a Verlet list's update.
namespace mortree::detail {

template <class T, int D, class Memory>
struct FollowCell {
  PrepareSystem<T, D, Memory> prepare;
  Cell<T, D>* cells;
  const Cell<T, D>* built_cells;
  VerletState* state;
  T cutoff;

  MORTREE_HOST_DEVICE void operator()(Index system) const {
    prepare(system);
    const Cell<T, D> cell = cells[system] = prepare.input.cell_of(system);
    const Lattice<T, D>& lattice = prepare.systems[system].lattice;
    const bool is_good = (lattice.half_height < infinity<T>()) == (cell.periodic != Vec<bool, D>{});
    const bool is_in_reach = lattice.shifts_near({}, lattice.steps_for(cutoff)).is_searchable();
    if (!is_good || !is_in_reach || cell.periodic != built_cells[system].periodic)
      store_relaxed(&state->is_stale, 1);
    // A point's own images are at least twice this far away. The flag stays, since only a rebuild
    // looks at it.
    if (lattice.half_height <= cutoff && load_relaxed(&state->has_small_cell) == 0) {
      store_relaxed(&state->has_small_cell, 1);
      store_relaxed(&state->is_stale, 1);
    }
  }
};

/// A change of cell is a linear map. Undoing it stretches a pair by a bounded factor, and what is
/// left of each point's motion is compared with the skin.
template <class T, int D, class Memory>
struct FollowPoint {
  Points<T, D, Memory> input;
  Vec<T, D>* positions;
  const Vec<T, D>* built_positions;
  System<T, D>* systems;  ///< Null for one system in open space.
  const Index* system_of;
  const Cell<T, D>* built_cells;
  VerletState* state;
  T cutoff, skin;

  MORTREE_HOST_DEVICE void operator()(Index id) const {
    const Vec<T, D> point = positions[id] = input[id];
    Vec<T, D> motion = point - built_positions[id];
    T allowed = skin - 2 * rounding_bound<T>() * lesser(cutoff + skin, 4 * coordinate_limit<T>());
    bool is_placed = within_limit(point);
    if (systems != nullptr && is_placed) {
      const Index system = system_of != nullptr ? system_of[id] : 0;
      auto site = Site<T, D>::in_open_space(point);
      is_placed = site.enter(systems + system);
      if (site.wraps != 0) raise_to(&systems[system].wraps, site.wraps);
      allowed -= unstrain(site, built_cells[system], built_positions[id], motion);
    }
    const bool is_near = is_placed && 2 * root(length_squared(motion)) < allowed;
    if (!is_near) store_relaxed(&state->is_stale, 1);
  }

  /// Takes `motion` into the cell as it was built, less whole cells. Returns what that costs of
  /// the skin.
  MORTREE_HOST_DEVICE T unstrain(const Site<T, D>& site, const Cell<T, D>& built,
                                 const Vec<T, D>& built_position, Vec<T, D>& motion) const {
    const Lattice<T, D>& lattice = site.system->lattice;
    const Vec<T, D> now = lattice.fractions(site.origin.given);
    const Vec<T, D> then = lattice.fractions(built_position);
    T strain = 0;
    Vec<T, D> cells{};
    for (int axis = 0; axis < D; ++axis) {
      if (lattice.lengths[axis] == 0) continue;
      const Vec<T, D> change = built.vectors[axis] - lattice.vectors[axis];
      strain += root(length_squared(change)) * lattice.steps_per_length[axis];
      motion = motion + change * now[axis];
      cells[axis] = std::fabs(now[axis]) + std::fabs(then[axis]) + 2;
    }
    const Vec<T, D> jumps = lattice.fractions(motion);
    for (int axis = 0; axis < D; ++axis) {
      if (lattice.lengths[axis] != 0)
        motion = motion - built.vectors[axis] * std::rint(jumps[axis]);
    }
    return (strain > 0 ? strain * cutoff : 0) + 4 * lattice.margin(site.origin.given, cells);
  }
};

template <class T, int D>
struct KeepBuilt {
  const Vec<T, D>* positions;
  Vec<T, D>* built_positions;
  const Cell<T, D>* cells;
  Cell<T, D>* built_cells;
  std::size_t size, cell_count;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (static_cast<std::size_t>(i) < size) built_positions[i] = positions[i];
    if (static_cast<std::size_t>(i) < cell_count) built_cells[i] = cells[i];
  }
};

struct CloseRebuild {
  VerletState* state;
  const Offset* offsets;
  Index rows;
  const Index* ids;
  Offset capacity;
  bool has_filter;
  bool counts;  ///< As one of an update's.

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    state->total = offsets[rows];
    state->ids = ids;
    state->capacity = capacity;
    state->is_stale = state->total < 0 ? 1 : 0;
    const bool needs_verdicts =
        has_filter && (state->has_small_cell != 0 || state->has_geometric_filter != 0);
    state->searched_rows = state->total >= 0 && (!state->fits() || needs_verdicts) ? rows : 0;
    state->rebuilds += counts ? 1 : 0;
  }
};

struct FindSystemOf {
  const Index* starts;
  Index system_count;
  Index* system_of;

  MORTREE_HOST_DEVICE void operator()(Index id) const {
    system_of[id] = system_at(starts, system_count, id);
  }
};

}  // namespace mortree::detail
