#pragma once

#include <mortree/verlet.hpp>

#include "backend/launch_cache.hpp"
#include "build/systems.hpp"
#include "instantiate.hpp"
#include "query/radius.hpp"

// An update copies the input and asks whether the list is stale. A rebuild reads only those copies,
// so it is the same launches every time, behind one condition.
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
      state->is_stale = 1;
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
      if (site.wraps != 0) atomic_max(&systems[system].wraps, site.wraps);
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
  const Offset* total;
  Offset capacity;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    if (*total < 0) state->fault = greater(state->fault, static_cast<std::uint64_t>(-*total));
    state->most_needed = greater(state->most_needed, *total);
    state->is_stale = *total < 0 || *total > capacity ? 1 : 0;
    ++state->rebuilds;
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

inline std::size_t with_headroom(Offset pairs) {
  return static_cast<std::size_t>(pairs + pairs / 4) + 1024;
}

template <class T, int D, class Backend>
VerletCore<T, D, Backend>::VerletCore(const Backend& backend, const Input& input, T cutoff, T skin,
                                      const VerletOptions& options, Filtered filtered)
    : cutoff_(cutoff),
      skin_(skin),
      half_(options.half),
      is_periodic_(input.is_periodic()),
      filtered_(std::move(filtered)) {
  checked_square("the cutoff", cutoff);
  checked_square("the skin", skin);
  const auto size = static_cast<std::size_t>(checked_count(input.size(), "points"));
  const auto cleared = [&](auto& buffer, std::size_t count) {
    buffer = {backend, count};
    zero_bytes(backend, buffer.data(), count * sizeof(*buffer.data()));
  };
  const std::size_t systems = input.is_batch() || is_periodic_ ? input.system_count() : 0;
  const auto lock = lock_scratch(backend);
  cleared(state_, 1);
  cleared(positions_, size);
  cleared(built_positions_, size);
  cleared(cells_, systems);
  cleared(built_cells_, systems);
  cleared(systems_, systems);
  cleared(offsets_, size + 1);

  // Counting also checks the input.
  const Offset pairs = run_cell_list(backend, input, cutoff_ + skin_, {half_},
                                     ListTarget<T, D, Backend>({offsets_}), filtered_, true)
                           .needed(backend);
  if (input.is_batch()) {
    cleared(starts_, input.starts.size());
    cleared(system_of_, size);
    copy_bytes(backend, starts_.data(), input.starts.data(), starts_.size() * sizeof(Index));
    for_each(backend, size,
             FindSystemOf{starts_.data(), static_cast<Index>(systems), system_of_.data()});
  }
  follow(backend, input, false);
  reserve(backend, with_headroom(pairs));
}

template <class T, int D, class Backend>
typename VerletCore<T, D, Backend>::Input VerletCore<T, D, Backend>::own_input() const {
  Input input(points(positions_));
  input.starts = starts_;
  if (is_periodic_) input.cells = cells_;
  return input;
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::follow(const Backend& backend, const Input& input,
                                       bool keeps_starts) {
  using Memory = typename Backend::Memory;
  VerletState* state = state_.data();
  const PrepareSystem<T, D, Memory> prepare{
      input, {nullptr, nullptr, input.size()}, systems_.data(), &state->fault, keeps_starts};
  for_each(backend, systems_.size(),
           FollowCell<T, D, Memory>{prepare, cells_.data(), built_cells_.data(), state, cutoff_});
  for_each(backend, input.size(),
           FollowPoint<T, D, Memory>{input.points, positions_.data(), built_positions_.data(),
                                     is_periodic_ ? systems_.data() : nullptr, system_of_.data(),
                                     built_cells_.data(), state, cutoff_, skin_});
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::rebuild(const Backend& backend) {
  const std::size_t size = positions_.size();
  for_each(backend, greater(size, cells_.size()),
           KeepBuilt<T, D>{positions_.data(), built_positions_.data(), cells_.data(),
                           built_cells_.data(), size, cells_.size()});
  static_cast<void>(run_cell_list(backend, own_input(), cutoff_ + skin_, {half_},
                                  ListTarget<T, D, Backend>({offsets_, ids_}), filtered_, true));
  for_each(backend, 1,
           CloseRebuild{state_.data(), offsets_.data() + size, static_cast<Offset>(ids_.size())});
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::rebuild_if_stale(const Backend& backend) {
  launch_or_replay(backend, launches_, {}, [&](const Backend& on) {
    launch_if(on, &state_.data()->is_stale, [&](const Backend& inner) { rebuild(inner); });
  });
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::update(const Backend& backend, const Input& input) {
  static_cast<void>(view());
  require_size("the input of an update", input.size(), positions_.size());
  check_systems(input);
  if (input.is_periodic() != is_periodic_ || input.starts.size() != starts_.size()) {
    throw InputError(
        "an update needs the kind of input that the list was built from: periodic or not, and "
        "with as many systems");
  }
  const auto lock = lock_scratch(backend);
  // The CPU has thrown the last update's fault already.
  if constexpr (std::is_same_v<Backend, Cpu>) state_.data()->fault = 0;
  follow(backend, input, true);
  rebuild_if_stale(backend);
  if constexpr (std::is_same_v<Backend, Cpu>) {
    const Offset needed = offsets_.data()[positions_.size()];
    if (needed > static_cast<Offset>(ids_.size())) reserve(backend, with_headroom(needed));
    check(backend);
  }
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::reserve(const Backend& backend, std::size_t capacity) {
  static_cast<void>(view());
  if (capacity <= ids_.size()) return;
  const auto lock = lock_scratch(backend);
  VerletState state = download(backend, state_.data());
  ids_ = {backend, capacity};
  launches_ = {};
  // This rebuild is not an update's, so it does not count.
  state = {1, state.rebuilds - 1, 0, state.fault};
  upload_bytes(backend, state_.data(), &state, sizeof(state));
  rebuild_if_stale(backend);
  backend.synchronize();
}

template <class T, int D, class Backend>
VerletState VerletCore<T, D, Backend>::check(const Backend& backend) const {
  const Offset capacity = view().capacity;
  const VerletState state = download(backend, state_.data());
  if (state.fault == 0 && state.most_needed <= capacity) return state;
  const VerletState reported{state.is_stale, state.rebuilds, 0, 0};
  upload_bytes(backend, state_.data(), &reported, sizeof(reported));
  if (state.fault != 0) throw_fault(state.fault, {0, 0, sizeof(T), "point"});
  throw BufferTooSmall(state.most_needed, capacity);
}

template <class T, int D, class Backend>
VerletView<T, D> VerletCore<T, D, Backend>::view() const {
  if (state_.size() == 0) throw InputError("the list was moved from");
  Domain<T, D> domain;
  if (is_periodic_) {
    domain = {systems_.data(), system_of_.data(), nullptr, static_cast<Index>(systems_.size())};
  }
  return {offsets_.data(),
          ids_.data(),
          static_cast<Offset>(ids_.size()),
          static_cast<Index>(positions_.size()),
          positions_.data(),
          domain,
          cutoff_,
          largest_square(cutoff_),
          half_};
}

#define MORTREE_INSTANTIATE_VERLET(Backend, Shape, T, D) template class VerletCore<T, D, Backend>;

}  // namespace mortree::detail
