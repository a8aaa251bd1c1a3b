#pragma once

#include "tree/pipeline.hpp"
#include "tree/system_nodes.hpp"
#include "tree/systems.hpp"

// Builds and refits trees of points that are periodic or a batch.
//
// The usual pipeline does the work, on the wrapped points, between the kernels of systems.hpp. In a
// batch, the system takes the top bits of each key, so that it keeps its range of slots. A last
// kernel finds the nodes at which each system's walks start. Plain points skip all this.
//
// A refit wraps each point to the image that is nearest to where its slot had it, and fits in
// place.
namespace mortree::detail {

/// Wraps the new point of one slot of a periodic tree, for a refit.
template <class T, int D, class Memory>
struct FollowSlot {
  Points<T, D, Memory> input;
  TreeArrays tree;
  System<T, D>* systems;
  const Index* system_of;
  Unwrapped<T, D>* unwrapped;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    const TreeHeader& header = *tree.header;
    if (slot >= header.count || static_cast<std::size_t>(header.input_size) != input.size()) return;
    const Index id = tree.permutation[slot];
    System<T, D>* system = systems + (system_of != nullptr ? system_of[id] : 0);
    Vec<T, D>& held = static_cast<Vec<T, D>*>(tree.primitives)[slot];
    auto site = Site<T, D>::in_open_space(input[id]);
    settle(site, *system, id, tree.faults, [&] { return site.follow(system, held); });
    held = site.point;
    unwrapped[slot] = site.origin;
  }
};

/// The last stage for a live slot of a periodic tree. After a build it runs KeepGiven. It also
/// looks for a mixed pile: a node whose points all coincide is a run of slots, so two of them would
/// meet.
template <class T, int D, class Memory>
struct CloseSlot {
  KeepGiven<T, D, Memory> keep;
  System<T, D>* systems;
  TreeArrays tree;
  Request request;
  bool is_refit;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    if (keep.keeps_nothing() || slot >= lesser(request.live(), tree.header->count)) return;
    const Index id = tree.permutation[slot];
    if (!is_refit) keep(slot, id);
    const auto* held = static_cast<const Vec<T, D>*>(tree.primitives);
    if (slot == 0 || held[slot] != held[slot - 1]) return;
    System<T, D>& system = systems[keep.system_of != nullptr ? keep.system_of[id] : 0];
    if (slot > system.slots.begin && keep.input[id] != keep.input[tree.permutation[slot - 1]])
      raise_to(&system.occupancy.has_mixed_pile, 1);
  }
};

/// Marks the views that were taken of another kind of input as stale.
struct SetDomainSerial {
  TreeHeader* header;
  Index serial;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const { header->domain_serial = serial; }
};

/// Grows a buffer to at least `size`, and keeps its contents. Blocks if it has any to move.
template <class Element, class Backend>
void grow_keeping(const Backend& backend, Buffer<Element, Backend>& buffer, std::size_t size) {
  if (buffer.size() >= size) return;
  Buffer<Element, Backend> larger(backend, greater(size, buffer.size() + buffer.size() / 16));
  if (buffer.size() > 0) {
    copy_bytes(backend, larger.data(), buffer.data(), buffer.size() * sizeof(Element));
    wait(backend);
  }
  buffer = std::move(larger);
}

/// Whether the input is of the kind that the tree was last built from.
template <class T, int D, class Backend, class Input>
bool is_alike(const DomainStorage<T, D, Backend>& domain, const Input& input) {
  return domain.is_batch == input.is_batch() && domain.is_periodic == input.is_periodic() &&
         static_cast<std::size_t>(domain.system_count) == input.system_count();
}

/// Runs `build(points)` between the stages that wrap the points and keep them as given.
template <class T, int D, class Backend, class Input, class Build>
void build_wrapped(const Backend& backend, const TreeArrays& tree,
                   DomainStorage<T, D, Backend>& domain, const Input& input, const Request& request,
                   FaultRecord* fault, const Build& build) {
  using Memory = typename Backend::Memory;
  System<T, D>* systems = domain.systems.data();
  Index* system_of = domain.is_batch ? domain.system_of.data() : nullptr;
  // Until the fit has read them, the wrapped points borrow the place of the given ones.
  auto* wrapped =
      domain.is_periodic ? reinterpret_cast<Vec<T, D>*>(domain.unwrapped.data()) : nullptr;

  for_each(backend, input.system_count(),
           PrepareSystem<T, D, Memory>{input, request, systems, fault, false});
  for_each(backend, input.size(),
           PlacePoint<T, D, Memory>{input.points, input.starts.data(), domain.system_count, request,
                                    systems, system_of, wrapped, fault});
  if (!domain.is_periodic) return build(input.points);
  build(points(SpanOn<const Vec<T, D>, Backend>(wrapped, input.size())));
  for_each(backend, input.size(),
           CloseSlot<T, D, Memory>{{input.points, systems, system_of, domain.unwrapped.data()},
                                   systems,
                                   tree,
                                   request,
                                   false});
}

template <class T, int D, class Backend>
void SystemsBuilder<T, D, Backend>::reserve(const Backend& backend, Kept& domain,
                                            std::size_t capacity) {
  if (domain.is_batch) grow_keeping(backend, domain.system_of, capacity);
  if (domain.is_periodic) grow_keeping(backend, domain.unwrapped, capacity);
}

template <class T, int D, class Backend>
void SystemsBuilder<T, D, Backend>::rebuild(
    const Backend& backend, TreeStorage<Backend>& tree, Kept& domain, const Input& input,
    const RebuildControl<typename Backend::Memory>& control) {
  check_systems(input);
  Request request = checked_request(tree, input.size(), control, is_alike(domain, input));
  const bool is_plain = !input.is_batch() && !input.is_periodic();
  const std::size_t capacity = greater(input.size(), tree.capacity());
  if (!is_plain) grow_keeping(backend, domain.systems, input.system_count());
  if (input.is_batch()) grow_keeping(backend, domain.system_of, capacity);
  if (input.is_periodic()) grow_keeping(backend, domain.unwrapped, capacity);
  auto* fault = is_plain ? nullptr : scratch_array<FaultRecord>(backend, Scratch::result, 1);
  const auto scratch = make_room<Vec<T, D>>(backend, tree, input.size());
  if (!is_alike(domain, input)) {
    for_each(backend, 1, SetDomainSerial{tree.arrays().header, ++domain.serial});
  }
  domain.is_batch = input.is_batch();
  domain.is_periodic = input.is_periodic();
  domain.system_count = static_cast<Index>(input.system_count());

  request.fault = fault;
  request.system_of = domain.view().system_of;
  request.system_count = input.system_count();
  const auto build = [&](const auto& wrapped) {
    launch_build(backend, tree, wrapped, request, scratch);
  };
  if (is_plain) {
    build(input.points);
  } else {
    zero_bytes(backend, fault, sizeof(*fault));
    build_wrapped(backend, tree.arrays(), domain, input, request, fault, build);
  }
  if (domain.is_batch) {
    for_each(backend, input.system_count(),
             FindSystemNodes<T, D>{tree.arrays(), domain.systems.data()});
  }
  tree.end_change();
}

template <class T, int D, class Backend>
void SystemsBuilder<T, D, Backend>::refit(const Backend& backend, TreeStorage<Backend>& tree,
                                          Kept& domain, const Input& input) {
  require_refittable(tree, input.size());
  check_systems(input);
  if (!is_alike(domain, input)) {
    throw InputError(
        "a refit needs the kind of input that the tree was built from: periodic or not, and with "
        "as many systems");
  }
  tree.begin_change(backend, /*is_rebuild=*/false);
  using Memory = typename Backend::Memory;
  const TreeArrays& arrays = tree.arrays();
  const Request request{&arrays.header->count, nullptr, input.size()};
  System<T, D>* systems = domain.systems.data();
  if (domain.is_batch || domain.is_periodic) {
    for_each(backend, input.system_count(),
             PrepareSystem<T, D, Memory>{input, request, systems, arrays.faults, true});
  }
  if (domain.is_periodic) {
    const KeepGiven<T, D, Memory> keep{input.points, systems, domain.view().system_of,
                                       domain.unwrapped.data()};
    for_each(
        backend, input.size(),
        FollowSlot<T, D, Memory>{input.points, arrays, systems, keep.system_of, keep.unwrapped});
    const SpanOn<const Vec<T, D>, Backend> held(static_cast<Vec<T, D>*>(arrays.primitives),
                                                input.size());
    queue_refit(backend, tree, points(held), /*is_by_slot=*/true);
    for_each(backend, input.size(), CloseSlot<T, D, Memory>{keep, systems, arrays, request, true});
  } else {
    queue_refit(backend, tree, input.points);
  }
  tree.end_change();
}

#define MORTREE_INSTANTIATE_SYSTEMS_BUILDER(Backend, Shape, T, D) \
  template struct SystemsBuilder<T, D, Backend>;

}  // namespace mortree::detail
