#include "io/mtree/systems.hpp"

#include "shapes/instantiate.hpp"
#include "tree/make_lattice.hpp"
#include "tree/system_nodes.hpp"

namespace mortree::io::detail {
namespace {

/// The system of each id. Fails unless every system's slots hold its own ids.
std::vector<Index> assign_systems(const std::vector<Index>& starts,
                                  const std::vector<Index>& permutation) {
  if (starts.front() != 0 || static_cast<std::size_t>(starts.back()) != permutation.size() ||
      !std::is_sorted(starts.begin(), starts.end())) {
    fail_invalid("the starts of the systems do not rise from 0 to the number of points");
  }
  std::vector<Index> system_of(permutation.size());
  for (std::size_t system = 0; system + 1 < starts.size(); ++system) {
    for (Index slot = starts[system]; slot < starts[system + 1]; ++slot) {
      const Index id = permutation[static_cast<std::size_t>(slot)];
      if (id < starts[system] || id >= starts[system + 1]) {
        fail_invalid("slot ", slot, " has a point of another system");
      }
      system_of[static_cast<std::size_t>(id)] = static_cast<Index>(system);
    }
  }
  return system_of;
}

/// Each system's slots, with the nodes that a build gives it. A file's tree may be of any depth,
/// and a descent from its root for each system would take quadratic time. So each descent starts at
/// the lowest of the previous system's root and its ancestors that holds this system too.
std::vector<core::SlotRange> find_slot_ranges(const std::vector<Index>& starts,
                                              const std::vector<RadixNode>& links) {
  const auto end_of = [&](Index node) { return links.data()[links.data()[node].skip].first; };
  const Index count = starts.back();
  std::vector<core::SlotRange> ranges(starts.size() - 1, {0, 0, 0, 0});
  std::vector<Index> path{0};
  for (std::size_t i = 0; count > 0 && i < ranges.size(); ++i) {
    ranges[i] = {starts[i], starts[i + 1]};
    // An empty system belongs with the slot at which it starts, or with the last.
    const Index end = std::max(starts[i + 1], std::min(starts[i], count - 1) + 1);
    while (end_of(path.back()) < end) path.pop_back();
    core::find_system_nodes(links.data(), path.back(), ranges[i],
                            [&](Index node) { path.push_back(node); });
  }
  return ranges;
}

}  // namespace

template <class T, int D>
std::vector<Vec<T, D>> held_points(const HostSystems<T, D>& systems,
                                   std::vector<Vec<T, D>> by_slot) {
  for (const auto& [slot, held] : systems.moved) by_slot.data()[slot] = held;
  for (std::size_t i = 0; systems.origins.empty() && i < systems.cells.size(); ++i) {
    core::System<T, D> system{};
    core::make_lattice(systems.cells[i], system.lattice);
    const bool is_batch = !systems.starts.empty();
    const Index end = is_batch ? systems.starts[i + 1] : static_cast<Index>(by_slot.size());
    for (Index slot = is_batch ? systems.starts[i] : 0; slot < end; ++slot) {
      auto site = core::Site<T, D>::in_open_space(by_slot.data()[slot]);
      site.enter(&system);
      by_slot.data()[slot] = site.point;
    }
  }
  return by_slot;
}

template <class T, int D, class Backend>
HostSystems<T, D> download_systems(const Backend& backend,
                                   const core::DomainStorage<T, D, Backend>& domain,
                                   const Topology& topology, std::vector<Vec<T, D>>& by_slot) {
  const auto count = static_cast<std::size_t>(domain.system_count);
  HostSystems<T, D> result{std::vector<Index>(domain.is_batch ? count + 1 : 0),
                           std::vector<Cell<T, D>>(domain.is_periodic ? count : 0, {{}, {}}),
                           {},
                           {}};
  // An empty tree's systems may never have been set.
  if (by_slot.empty() || (!domain.is_batch && !domain.is_periodic)) return result;

  const auto systems = to_host(backend, domain.systems.span().subspan(0, count));
  const std::vector<Vec<T, D>> held = by_slot;
  std::vector<Vec<T, D>> origins;
  std::vector<core::Unwrapped<T, D>> unwrapped;
  for (std::size_t i = 0; i < count; ++i) {
    const core::System<T, D>& system = systems[i];
    if (domain.is_batch) result.starts[i + 1] = system.slots.end;
    if (!domain.is_periodic) continue;
    for (int axis = 0; axis < D; ++axis) {
      result.cells[i].vectors[axis] = system.lattice.given[axis];
      result.cells[i].periodic[axis] = system.lattice.is_periodic(axis);
    }
    origins.push_back(system.origin);
    if (system.has_wraps != 0 && unwrapped.empty()) {
      unwrapped = to_host(backend, domain.unwrapped.span().subspan(0, by_slot.size()));
    }
    const std::size_t end = std::min(static_cast<std::size_t>(system.slots.end), by_slot.size());
    for (auto slot = static_cast<std::size_t>(system.slots.begin); slot < end; ++slot) {
      Vec<T, D>& point = by_slot[slot];
      if (system.has_wraps != 0) point = unwrapped[slot].given;
      if (core::within_limit(point) && !core::Site<T, D>::in_open_space(point).enter(&system)) {
        fail_with_fault(after_failed_refit, core::Fault::far_from_cell,
                        static_cast<std::size_t>(topology.permutation[slot]),
                        primitive_type<Vec<T, D>>);
      }
    }
  }
  if (origins == decltype(origins)(origins.size()) && held_points(result, by_slot) == held)
    return result;
  result.origins = std::move(origins);
  for (std::size_t slot = 0; slot < held.size(); ++slot) {
    if (held[slot] != by_slot[slot]) result.moved.push_back({static_cast<Index>(slot), held[slot]});
  }
  return result;
}

template <class T, int D>
void encode_systems(const HostSystems<T, D>& systems, Sections& sections) {
  if (!systems.starts.empty()) sections["STRT"] = encode_array<Index>(systems.starts);
  for (const Cell<T, D>& cell : systems.cells) put_cell(sections["CELL"], cell);
  if (systems.origins.empty()) return;
  std::string& bytes = sections["wrap"] = encode_array<T>(systems.origins);
  for (const auto& [slot, held] : systems.moved) {
    put<U32>(bytes, slot);
    for (int axis = 0; axis < D; ++axis) put<T>(bytes, held[axis]);
  }
}

template <class T, int D>
HostSystems<T, D> decode_systems(Contents& file) {
  const std::size_t count = file.info.systems;
  HostSystems<T, D> systems;
  if (file.info.is_batch) {
    systems.starts = decode_array<Index>(file.sections.read("STRT", count + 1, sizeof(Index)));
  }
  if (file.info.is_periodic) {
    for (Fields fields(file.sections.read("CELL", count, cell_bytes<T, D>)); !fields.is_at_end();) {
      systems.cells.push_back(take_cell<T, D>(fields));
    }
  }
  if (!file.info.is_periodic || !file.sections.has("wrap")) return systems;
  Fields fields(file.sections.read("wrap"));
  while (systems.origins.size() < count) {
    systems.origins.push_back(fields.take<T, Vec<T, D>>());
    for (int axis = 0; axis < D; ++axis) {
      if (!(std::fabs(systems.origins.back()[axis]) <= static_cast<T>(core::most_wraps<T> + 1)))
        fail_invalid("the origin of cell ", systems.origins.size() - 1, " is out of range");
    }
  }
  while (!fields.is_at_end()) {
    const Index slot =
        fields.take_within("a wrapped point's slot", 0, static_cast<Index>(file.info.count) - 1);
    systems.moved.push_back({slot, fields.take<T, Vec<T, D>>()});
  }
  return systems;
}

template <class T, int D, class Backend>
void upload_systems(const Backend& backend, core::DomainStorage<T, D, Backend>& domain,
                    const HostSystems<T, D>& from, const Topology& topology) {
  domain.is_batch = !from.starts.empty();
  domain.is_periodic = !from.cells.empty();
  if (!domain.is_batch && !domain.is_periodic) return;

  std::vector<core::System<T, D>> systems(domain.is_batch ? from.starts.size() - 1 : 1);
  domain.system_count = static_cast<Index>(systems.size());
  if (domain.is_batch) {
    domain.system_of = to_backend(backend, assign_systems(from.starts, topology.permutation));
    const auto ranges = find_slot_ranges(from.starts, topology.links);
    for (std::size_t i = 0; i < systems.size(); ++i) systems[i].slots = ranges[i];
  }
  for (std::size_t i = 0; i < from.origins.size(); ++i) systems[i].origin = from.origins[i];
  domain.systems = to_backend(backend, systems);
  if (domain.is_periodic) domain.unwrapped = {backend, topology.permutation.size()};
}

#define MORTREE_INSTANTIATE_CODING(Backend, Shape, T, D)                                         \
  template void encode_systems(const HostSystems<T, D>&, Sections&);                             \
  template std::vector<Vec<T, D>> held_points(const HostSystems<T, D>&, std::vector<Vec<T, D>>); \
  template HostSystems<T, D> decode_systems(Contents&);
#define MORTREE_INSTANTIATE_COPYING(Backend, Shape, T, D)                                \
  template HostSystems<T, D> download_systems(const Backend&,                            \
                                              const core::DomainStorage<T, D, Backend>&, \
                                              const Topology&, std::vector<Vec<T, D>>&); \
  template void upload_systems(const Backend&, core::DomainStorage<T, D, Backend>&,      \
                               const HostSystems<T, D>&, const Topology&);
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CODING, Cpu, Vec)
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_COPYING, Cpu, Vec)
#ifdef MORTREE_HAS_CUDA
MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_COPYING, Cuda, Vec)
#endif

}  // namespace mortree::io::detail
