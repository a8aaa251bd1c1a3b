#pragma once

#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

#include <mortree/detail/query_points.hpp>
#include <mortree/for_each.hpp>

// Self queries on the CPU, a vector at a time. As in a warp, points in consecutive slots share one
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

/// The queries of one vector. Its distances round exactly as `distance_squared` does.
template <class T, int D>
class Packet {
 public:
  Packet(const QueryPoints<Vec<T, D>, Cpu>& queries, Index first_slot, T square) {
    const std::size_t left = queries.size() - static_cast<std::size_t>(first_slot);
    size = static_cast<int>(lesser<std::size_t>(left, lane_count<T>));
    for (int lane = 0; lane < size; ++lane) {
      const auto query = queries[first_slot + lane];
      rows[lane] = query.row;
      if (!within_limit(query.point)) continue;
      squares[lane] = square;
      for (int axis = 0; axis < D; ++axis) axes_[axis][lane] = query.point[axis];
    }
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

  int size;
  Index rows[8] = {};
  Lanes<T> squares = Lanes<T>{} - 1;  ///< How far each lane looks; negative for an idle one.

 private:
  template <class Gap>
  static Lanes<T> sum_squares(const Gap& gap) {
    const auto square = [&](int axis) { return gap(axis) * gap(axis); };
    return D == 2 ? square(0) + square(1) : square(0) + square(1) + square(D - 1);
  }

  Lanes<T> axes_[3] = {};
};

// `flatten` inlines all of the work, so that it is compiled for the caller's instruction set.
#if defined(__x86_64__)
template <class Work>
__attribute__((target("avx2"), flatten)) void run_with_avx2(const Work& work, Index first_slot) {
  work(first_slot);
}
#endif

/// Calls `work(first_slot)` in parallel for each packet of `rows`.
template <class T, class Work>
void for_each_packet(const Cpu& backend, std::size_t rows, const Work& work) {
  constexpr std::size_t lanes = lane_count<T>;
  for_each(backend, (rows + lanes - 1) / lanes, [&](Index packet) {
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2")) return run_with_avx2(work, packet * lane_count<T>);
#endif
    work(packet * lane_count<T>);
  });
}

}  // namespace mortree::detail
