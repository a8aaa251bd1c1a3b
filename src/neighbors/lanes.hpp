#pragma once

#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <mortree/detail/neighbors/query_points.hpp>
#include <mortree/for_each.hpp>

#include "neighbors/packet_lanes.hpp"

// Queries on the CPU, a vector at a time. As in a warp, points that lie close together share one
// walk, and each candidate is tested against all of them at once.
namespace mortree::detail {

template <class T>
struct LaneTypes {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias.
  typedef T Vector __attribute__((vector_size(32), aligned(32)));
};

template <class T>
using Lanes = typename LaneTypes<T>::Vector;

template <class T>
inline constexpr int lane_count = 32 / sizeof(T);

/// What comparisons give: integers as wide as T.
template <class T>
using Masks = decltype(Lanes<T>{} <= Lanes<T>{});

template <class T>
Masks<T> mask_of(unsigned lanes) {
  Masks<T> mask{};
  for (int lane = 0; lane < lane_count<T>; ++lane) mask[lane] = (lanes >> lane & 1) != 0 ? -1 : 0;
  return mask;
}

/// One bit for each lane in which a comparison holds.
template <class Mask>
unsigned lanes_where(const Mask& holds) {
  constexpr bool is_narrow = sizeof(holds[0]) == 4;
#if defined(__x86_64__)
  __m128 halves[2];
  std::memcpy(halves, &holds, sizeof(halves));
  const auto signs = [](__m128 half) {
    return static_cast<unsigned>(is_narrow ? _mm_movemask_ps(half)
                                           : _mm_movemask_pd(_mm_castps_pd(half)));
  };
  return signs(halves[0]) | signs(halves[1]) << (is_narrow ? 4 : 2);
#else
  unsigned bits = 0;
  for (int lane = 0; lane < (is_narrow ? 8 : 4); ++lane) bits |= holds[lane] ? 1U << lane : 0;
  return bits;
#endif
}

template <class Visit>
void for_each_lane(unsigned lanes, const Visit& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(__builtin_ctz(lanes));
}

template <class Vector>
Vector lesser_lanes(const Vector& a, const Vector& b) {
  return a < b ? a : b;
}

template <class Vector>
Vector greater_lanes(const Vector& a, const Vector& b) {
  return a > b ? a : b;
}

/// The points of one vector. Its distances round exactly as `distance_squared` does.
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
      const Lanes<T> outside =
          greater_lanes(box.min[axis] - axes_[axis], axes_[axis] - box.max[axis]);
      return greater_lanes(outside, Lanes<T>{});
    });
  }

 private:
  template <class Gap>
  static Lanes<T> sum_squares(const Gap& gap) {
    const auto squared_distance = [&](int axis) { return gap(axis) * gap(axis); };
    return D == 2 ? squared_distance(0) + squared_distance(1)
                  : squared_distance(0) + squared_distance(1) + squared_distance(D - 1);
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

// `flatten` inlines all of the work, so that it is compiled for the caller's instruction set.
#if defined(__x86_64__)
template <class Work>
__attribute__((target("avx2"), flatten)) void run_with_avx2(const Work& work,
                                                            std::size_t first_item) {
  work(first_item);
}
#endif

/// Calls `work(first_item)` in parallel for each packet of `rows`.
template <class T, class Work>
void for_each_packet(const Cpu& backend, std::size_t rows, const Work& work) {
  constexpr std::size_t lanes = lane_count<T>;
  for_each(backend, (rows + lanes - 1) / lanes, [&](Index packet) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2"))
      return run_with_avx2(work, static_cast<std::size_t>(packet) * lanes);
#endif
    work(static_cast<std::size_t>(packet) * lanes);
  });
}

}  // namespace mortree::detail
