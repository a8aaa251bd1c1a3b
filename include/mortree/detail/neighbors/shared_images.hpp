#pragma once

#include <mortree/detail/tree/domain.hpp>

// The tour of periodic images that the lanes of a warp, or of a packet, make together.
//
// Lanes can share a walk only within one system, so the tour takes their systems in turn. In each,
// it visits home, asks every lane which images it needs, and goes through the box around those in
// the order of a lone walk. A lane sits out the images that it does not need.
//
// `Lanes` has the reductions over lanes. A thread holds `Lanes::held` of them: one on the GPU, and
// all on the CPU. The functions that it is given take the number of a lane among those.
//
//   Set                        some of the lanes that this thread holds; && intersects two
//   where(holds)               the Set for which `holds(lane)`
//   for_each(set, call)        calls `call(lane)` for each lane of a Set
//   bits(set), any(set)        a bit for each lane of all threads' sets, and whether there is one
//   read(position, value_of)   `value_of(lane)` for the lane at that position in the bits
//   merged(ranges)             the box around the StepRanges of all lanes
namespace mortree::detail {

/// Calls `visit(slots, steps, active)` for each system among the live lanes, and each image that
/// any lane in it needs. `images_of(lane)` is asked only once home has been visited, since what was
/// found there may narrow it.
MORTREE_ANY_CALLBACK
template <class Lanes, int D, class SystemOf, class ImagesOf, class Visit>
MORTREE_HOST_DEVICE void tour_shared_images(typename Lanes::Set live, const SystemOf& system_of,
                                            const ImagesOf& images_of, const Visit& visit,
                                            bool visits_home = true) {
  for (unsigned left = Lanes::bits(live); left != 0;) {
    const auto* system = Lanes::read(lowest_bit(left), system_of);
    const auto members = live && Lanes::where([&](int lane) { return system_of(lane) == system; });
    left &= ~Lanes::bits(members);

    StepRange<D> own[Lanes::held] = {};
    StepRange<D> all{};
    Steps<D> steps{};
    do {
      const auto active =
          members && Lanes::where([&](int lane) { return own[lane].contains(steps); });
      if (Lanes::any(active) && (visits_home || steps != Steps<D>{})) {
        visit(system != nullptr ? system->slots : SlotRange{}, steps, active);
      }
      if (steps != Steps<D>{}) continue;
      Lanes::for_each(members, [&](int lane) { own[lane] = images_of(lane); });
      all = Lanes::merged(own);
    } while (all.advance_from_home(steps));
  }
}

}  // namespace mortree::detail
