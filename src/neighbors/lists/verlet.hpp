#pragma once

#include "core/launch_if.hpp"
#include "core/radius.hpp"
#include "neighbors/lists/verlet_steps.hpp"
#include "shapes/instantiate.hpp"

// The host's side of a Verlet list (Verlet 1967).
//
// A rebuild lists, through a cell list, each id whose nearest image is within the cutoff plus the
// skin. Those candidates include every pair within the cutoff until the list is *stale*, which
// verlet_steps.hpp defines.
//
// An update copies the input and asks whether the list is stale. A rebuild reads only those copies,
// so it is the same launches every time, behind one condition. In a graph that is a conditional
// node. On a stream the host waits for the answer, and can then also grow the list to fit.
namespace mortree::detail {

/// The capacity for so many candidates, with room for more as the points move.
inline std::size_t with_headroom(Offset pairs) {
  return static_cast<std::size_t>(pairs + pairs / 4) + 1024;
}

template <class T, int D, class Backend>
VerletCore<T, D, Backend>::VerletCore(const Backend& backend, const Input& input, T cutoff, T skin,
                                      const VerletOptions& options,
                                      VerletFilter<T, D, Backend> filter)
    : cutoff_(cutoff),
      skin_(skin),
      half_(options.half),
      is_periodic_(input.is_periodic()),
      filter_(std::move(filter)),
      faults_(backend, FaultSubject{"point", sizeof(T)}),
      cell_list_{faults_.record()} {
  const ProfileRange range("VerletList");
  checked_squared_radius("the cutoff", cutoff);
  checked_squared_radius("the skin", skin);
  check_systems(input);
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
  if (input.is_batch()) {
    cleared(starts_, input.starts.size());
    cleared(system_of_, size);
    copy_bytes(backend, starts_.data(), input.starts.data(), starts_.size() * sizeof(Index));
    for_each(backend, size,
             FindSystemOf{starts_.data(), static_cast<Index>(systems), system_of_.data()});
  }
  follow(backend, input, false);
  rebuild_with_room(backend, /*counts=*/false);
  check(backend);
  if (ids_.size() == 0) reserve(backend, with_headroom(0));
  judge_with_room(backend);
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
      input, {nullptr, nullptr, input.size()}, systems_.data(), faults_.record(), keeps_starts};
  for_each(backend, systems_.size(),
           FollowCell<T, D, Memory>{prepare, cells_.data(), built_cells_.data(), state, cutoff_});
  for_each(backend, input.size(),
           FollowPoint<T, D, Memory>{input.points, positions_.data(), built_positions_.data(),
                                     is_periodic_ ? systems_.data() : nullptr, system_of_.data(),
                                     built_cells_.data(), state, cutoff_, skin_});
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::rebuild(const Backend& backend, bool counts) {
  const std::size_t size = positions_.size();
  const bool has_filter = filter_.judge != nullptr;
  for_each(backend, greater(size, cells_.size()),
           KeepBuilt<T, D>{positions_.data(), built_positions_.data(), cells_.data(),
                           built_cells_.data(), size, cells_.size()});
  const CloseRebuild close{state_.data(),
                           offsets_.data(),
                           static_cast<Index>(size),
                           ids_.data(),
                           static_cast<Offset>(ids_.size()),
                           has_filter,
                           counts};
  try {
    static_cast<void>(run_cell_list(
        backend, own_input(), cutoff_ + skin_, {half_}, ListTarget<T, D, Backend>({offsets_, ids_}),
        has_filter ? filter_.for_rebuilds(state_.data(), cutoff_) : nullptr, &cell_list_));
  } catch (...) {
    // On the CPU, bad input or the filter has thrown, and the list is half written.
    if constexpr (std::is_same_v<Backend, Cpu>) {
      offsets_.data()[size] = -1;
      close(0);
    }
    throw;
  }
  for_each(backend, 1, close);
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::rebuild_with_room(const Backend& backend, bool counts) {
  rebuild(backend, counts);
  const VerletState state = download(backend, state_.data());
  if (state.fits()) return;
  grow_ids(backend, with_headroom(state.total));
  rebuild(backend, /*counts=*/false);
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::judge(const Backend& backend) {
  if (filter_.judge) filter_.judge(backend, view().rows);
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::judge_with_room(const Backend& backend) {
  if (!filter_.judge || download(backend, state_.data()).searched_rows == 0) return;
  judge(backend);
  const VerletState state = download(backend, state_.data());
  if (state.most_verdicts <= Offset{32} * state.verdict_words) return;
  // A word for each 24 verdicts leaves room for a third more.
  grow_verdicts(backend, static_cast<std::size_t>(state.most_verdicts / 24) + 1);
  judge(backend);
}

/// The ids are lost, so the caller must rebuild and judge.
template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::grow_ids(const Backend& backend, std::size_t capacity) {
  // Growing by half bounds the outgrown arrays by twice the newest.
  Buffer<Index, Backend> larger(backend, greater(capacity, is_in_graph_ ? ids_.size() * 3 / 2 : 0));
  // A graph cannot grow the verdicts, so it has room for 512 pairs a row, or 16 times the mean.
  if (filter_.judge && !std::is_same_v<Backend, Cpu>) {
    grow_verdicts(backend, greater<std::size_t>(
                               16, capacity / 2 / greater<std::size_t>(1, positions_.size())));
  }
  if (is_in_graph_) outgrown_ids_.push_back(std::move(ids_));
  is_in_graph_ = false;
  ids_ = std::move(larger);
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::grow_verdicts(const Backend& backend, std::size_t words) {
  VerletState state = download(backend, state_.data());
  words = lesser<std::size_t>(words, max_count / 32);
  if (words <= static_cast<std::size_t>(state.verdict_words)) return;
  Buffer<std::uint32_t, Backend> larger(backend, words * positions_.size());
  state.verdicts = larger.data();
  state.verdict_words = static_cast<Index>(words);
  upload_bytes(backend, state_.data(), &state, sizeof(state));
  verdicts_ = std::move(larger);
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::update(const Backend& backend, const Input& input) {
  static_cast<void>(view());  // Throws if the list was moved from.
  require_size("the input of an update", input.size(), positions_.size());
  check_systems(input);
  if (input.is_periodic() != is_periodic_ || input.starts.size() != starts_.size()) {
    throw InputError(
        "an update needs the kind of input that the list was built from: periodic or not, and "
        "with as many systems");
  }
  const auto lock = lock_scratch(backend);
  faults_.route_to(backend);
  follow(backend, input, true);
  if (is_capturing(backend)) {
    is_in_graph_ = true;
    launch_if(backend, &state_.data()->is_stale,
              [&](const Backend& branch) { rebuild(branch, /*counts=*/true); });
    return judge(backend);
  }
  // A stream has no conditions, and a wait costs far less than a rebuild's launches.
  const VerletState state = download(backend, state_.data());
  if (state.is_stale != 0 || !state.fits()) rebuild_with_room(backend, state.is_stale != 0);
  judge_with_room(backend);
  if constexpr (std::is_same_v<Backend, Cpu>) faults_.throw_own();
}

template <class T, int D, class Backend>
void VerletCore<T, D, Backend>::reserve(const Backend& backend, std::size_t capacity) {
  static_cast<void>(view());  // Throws if the list was moved from.
  if (capacity <= ids_.size()) return;
  const auto lock = lock_scratch(backend);
  faults_.route_to(backend);
  wait(backend);
  grow_ids(backend, capacity);
  rebuild(backend, /*counts=*/false);
  judge_with_room(backend);
  wait(backend);
}

template <class T, int D, class Backend>
VerletState VerletCore<T, D, Backend>::check(const Backend& backend) const {
  const VerletState state = download(backend, view().rows.state);
  faults_.throw_any(backend);
  return state;
}

template <class T, int D, class Backend>
VerletView<T, D> VerletCore<T, D, Backend>::view() const {
  if (state_.size() == 0) throw InputError("the list was moved from");
  Domain<T, D> domain;
  if (is_periodic_) {
    domain = {systems_.data(), system_of_.data(), nullptr, static_cast<Index>(systems_.size())};
  }
  const T reach = cutoff_ + skin_;
  const CellListSearch<T, D> cell_list{
      cell_list_.list, reach, largest_squared_distance(reach), {true, half_}, true};
  return {
      offsets_.data(),
      {ids_.data(), state_.data(), faults_.record()},
      static_cast<Offset>(ids_.size()),
      static_cast<Index>(positions_.size()),
      positions_.data(),
      cutoff_,
      half_,
      {state_.data(), faults_.record(), offsets_.data(), positions_.data(), built_positions_.data(),
       domain, cutoff_, largest_squared_distance(cutoff_), cell_list, filter_.judge != nullptr}};
}

#define MORTREE_INSTANTIATE_VERLET(Backend, Shape, T, D) template class VerletCore<T, D, Backend>;

}  // namespace mortree::detail
