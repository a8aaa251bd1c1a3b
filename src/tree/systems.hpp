#pragma once

#include <string>

#include <mortree/systems.hpp>

#include "tree/choose_origin.hpp"
#include "tree/keys.hpp"
#include "tree/make_lattice.hpp"

// The kernels that trees, cell lists and Verlet lists all run on periodic points and batches.
//
// PrepareSystem derives each system's lattice, slots and origin. PlacePoint then wraps each point
// into its cell, and the index is built from the wrapped points. Once their order is known,
// KeepGiven stores the coordinates as given beside them, since those define the distances. A system
// in which no point had to be wrapped needs no such copy, and its searches take the short way at
// home.
namespace mortree::detail {

/// Throws for the bad input that the host can see, before anything is overwritten.
template <class T, int D, class Memory>
void check_systems(const Systems<T, D, Memory>& input) {
  if (input.cells.size() > 1) {
    require_size("the array of cells (one, or one for each system)", input.cells.size(),
                 input.system_count());
  }
  if (!input.cells.empty()) return;
  Lattice<T, D> lattice;
  const Fault fault = make_lattice(input.cell, lattice);
  if (fault != Fault::none) throw_fault(fault_word(fault), {"point", sizeof(T)});
}

/// Whether one system's range is in order, and the ranges together cover `count` items.
MORTREE_HOST_DEVICE inline bool has_good_range(const Index* starts, std::size_t system_count,
                                               Index system, Index count) {
  const bool is_last = static_cast<std::size_t>(system) + 1 == system_count;
  return (system > 0 || starts[0] == 0) && starts[system] <= starts[system + 1] &&
         (!is_last || starts[system + 1] == count);
}

/// Sets up one system from its cell and its starts, and reports what is wrong with them.
template <class T, int D, class Memory>
struct PrepareSystem {
  Systems<T, D, Memory> input;
  Request request;
  System<T, D>* systems;
  FaultRecord* fault;
  bool keeps_slots;  ///< In a refit or an update, which keep the starts and the origin.

  MORTREE_HOST_DEVICE void operator()(Index index) const {
    if (request.is_skipped()) return;
    System<T, D>& system = systems[index];
    report(fault, make_lattice(input.cell_of(index), system.lattice),
           input.cells.size() > 1 ? index : 0);

    SlotRange slots;
    if (!input.starts.empty()) slots = {input.starts[index], input.starts[index + 1], 0, 0};
    if (keeps_slots) {
      const bool is_same = slots.begin == system.slots.begin && slots.end == system.slots.end;
      if (!is_same) report(fault, Fault::changed_starts, index);
      return system.vacate();
    }
    system.slots = slots;
    choose_origin(input.points, clamped(slots.begin, 0, request.live()),
                  clamped(slots.end, 0, request.live()), system);
    system.vacate();
    if (!input.starts.empty() &&
        !has_good_range(input.starts.data(), input.system_count(), index, request.live())) {
      report(fault, Fault::bad_starts, index);
    }
  }
};

/// Brings a point into its system by `enter()`, and notes it there.
template <class T, int D, class Enter>
MORTREE_HOST_DEVICE void settle(const Site<T, D>& site, System<T, D>& system, Index id,
                                FaultRecord* fault, const Enter& enter) {
  // A bad coordinate is passed on, for the usual check to name.
  if (!within_limit(site.point)) return;
  if (!enter()) return report(fault, Fault::far_from_cell, id);
  system.note(site.origin.given, site.origin.wraps);
}

/// Gives each point its system, and wraps it into that system's cell.
template <class T, int D, class Memory>
struct PlacePoint {
  Points<T, D, Memory> input;
  const Index* starts;  ///< Null unless `system_of` is to be written.
  Index system_count;
  Request request;
  System<T, D>* systems;
  Index* system_of;
  Vec<T, D>* wrapped;  ///< By id. Null if there is no cell.
  FaultRecord* fault;

  /// Returns the point's site, which has no system if there was nothing to wrap.
  MORTREE_HOST_DEVICE Site<T, D> operator()(Index id) const {
    if (id >= request.live()) return {};
    if (starts != nullptr) system_of[id] = system_at(starts, system_count, id);
    if (wrapped == nullptr) return {};
    auto site = Site<T, D>::in_open_space(input[id]);
    System<T, D>* system = systems + (system_of != nullptr ? system_of[id] : 0);
    settle(site, *system, id, fault, [&] { return site.enter(system); });
    wrapped[id] = site.point;
    return site;
  }
};

/// Keeps the coordinates as given, in the systems where they differ from the wrapped ones.
template <class T, int D, class Memory>
struct KeepGiven {
  Points<T, D, Memory> input;
  const System<T, D>* systems;
  const Index* system_of;
  Unwrapped<T, D>* unwrapped;

  /// Whether no slot has anything to keep. A caller that would have to read a slot's id asks first.
  MORTREE_HOST_DEVICE bool keeps_nothing() const {
    return system_of == nullptr && systems->has_wraps == 0;
  }

  MORTREE_HOST_DEVICE void operator()(Index slot, Index id) const {
    const System<T, D>* system = systems + (system_of != nullptr ? system_of[id] : 0);
    if (system->has_wraps == 0) return;
    auto site = Site<T, D>::in_open_space(input[id]);
    site.enter(system);
    unwrapped[slot] = site.origin;
  }
};

}  // namespace mortree::detail
