#pragma once

#include <mortree/detail/neighbors/query_points.hpp>
#include <mortree/for_each.hpp>

#include "core/simd.hpp"
#include "neighbors/packet_lanes.hpp"

// Queries on the CPU, a packet at a time: 8 in float or 4 in double, one to a lane. As in a warp,
// points that lie close together share one walk. It enters a node if any lane needs it, and tests
// each candidate against all the lanes at once.
namespace mortree::detail {

using simd::for_each_lane;
using simd::lane_count;
using simd::Lanes;
using simd::lanes_where;
using simd::mask_of;
using simd::Masks;

/// The query points of one packet. Their distances round exactly as `distance_squared` does.
template <class T, int D>
class Packet {
 public:
  void set(int lane, const Vec<T, D>& point) {
    for (int axis = 0; axis < D; ++axis) axes_[axis][lane] = point[axis];
  }

  Lanes<T> distances_squared(const Vec<T, D>& point) const {
    return sum_squares([&](int axis) { return point[axis] - axes_[axis]; });
  }

  Lanes<T> distances_squared(const Box<T, D>& box) const {
    return sum_squares([&](int axis) {
      // Taking zero away puts a number in every lane.
      const Lanes<T> low = box.min[axis] - Lanes<T>{};
      const Lanes<T> high = box.max[axis] - Lanes<T>{};
      return simd::lesser(simd::greater(axes_[axis], low), high) - axes_[axis];
    });
  }

  /// To the box's farthest corner. As computed, no point in the box is farther.
  Lanes<T> farthest_squared(const Box<T, D>& box) const {
    return sum_squares([&](int axis) {
      return simd::greater(axes_[axis] - box.min[axis], box.max[axis] - axes_[axis]);
    });
  }

 private:
  template <class Gap>
  static Lanes<T> sum_squares(const Gap& gap) {
    const auto squared_gap = [&](int axis) { return gap(axis) * gap(axis); };
    return D == 2 ? squared_gap(0) + squared_gap(1)
                  : squared_gap(0) + squared_gap(1) + squared_gap(D - 1);
  }

  Lanes<T> axes_[3] = {};
};

/// Calls `visit(slots, steps, lanes)` for each system among the live queries, and each image that
/// any lane in it needs. `images_of(lane)` is asked once home has been visited.
template <class T, class Query, class ImagesOf, class Visit>
void for_each_shared_image(const Query* queries, const ImagesOf& images_of, const Visit& visit) {
  using Reductions = PacketLanes<lane_count<T>>;
  tour_shared_images<Reductions, decltype(queries->site.point)::dimensions>(
      Reductions::where([&](int lane) { return queries[lane].is_live; }),
      [&](int lane) { return queries[lane].site.system; }, images_of, visit);
}

#ifdef MORTREE_HAS_SIMD
/// `flatten` inlines all of the work, so that it is compiled for the same instruction set.
template <class Work>
MORTREE_SIMD __attribute__((flatten)) void run_packet_in_simd(const Work& work,
                                                              std::size_t first_item) {
  work(first_item);
}
#endif

/// Calls `work(first_item)`, compiled for the widest vectors that the processor has.
template <class Work>
MORTREE_FORCE_INLINE void run_in_simd(const Work& work, std::size_t first_item) {
#ifdef MORTREE_HAS_SIMD
  if (simd::is_available()) return run_packet_in_simd(work, first_item);
#endif
  work(first_item);
}

/// Calls `work(first_item)` in parallel for each packet of `rows`.
template <class T, class Work>
void for_each_packet(const Cpu& backend, std::size_t rows, const Work& work) {
  constexpr std::size_t lanes = lane_count<T>;
  for_each(backend, (rows + lanes - 1) / lanes,
           [&](Index packet) { run_in_simd(work, static_cast<std::size_t>(packet) * lanes); });
}

}  // namespace mortree::detail
