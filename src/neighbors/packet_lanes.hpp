#pragma once

#include <mortree/detail/neighbors/shared_images.hpp>

namespace mortree::detail {

/// The lanes of a packet, for `tour_shared_images`. One thread holds them all.
template <int Count>
struct PacketLanes {
  static constexpr auto held = static_cast<unsigned>(Count);

  /// A bit for each lane.
  struct Set {
    unsigned lanes;

    operator unsigned() const { return lanes; }
    Set operator&&(Set other) const { return {lanes & other.lanes}; }
  };

  template <class Holds>
  static Set where(const Holds& holds) {
    unsigned lanes = 0;
    for (int lane = 0; lane < Count; ++lane) lanes |= holds(lane) ? 1U << lane : 0;
    return {lanes};
  }
  template <class Call>
  static void for_each(Set set, const Call& call) {
    for (unsigned left = set; left != 0; left &= left - 1) call(lowest_bit(left));
  }
  static unsigned bits(Set set) { return set; }
  static bool any(Set set) { return set.lanes != 0; }

  template <class ValueOf>
  static auto read(int position, const ValueOf& value_of) {
    return value_of(position);
  }

  template <int D>
  static StepRange<D> merged(const StepRange<D> (&ranges)[held]) {
    StepRange<D> all{};
    for (const StepRange<D>& range : ranges) all = all.merged(range);
    return all;
  }
};

}  // namespace mortree::detail
