#pragma once

#include <mortree/detail/query_points.hpp>
#include <mortree/distance.hpp>
#include <mortree/traverse.hpp>

#include "backend/warp.cuh"
#include "query/candidate.hpp"

// Self queries, a warp at a time. Points in 32 consecutive slots lie close together, so their
// lanes share one walk and one read of each leaf, and then all test the same candidates in step.
namespace mortree::detail {

inline constexpr unsigned group_warps = 2;

/// The word that holds the sign.
__device__ inline unsigned high_word(float value) { return __float_as_uint(value); }
__device__ inline unsigned high_word(double value) {
  return static_cast<unsigned>(__double2hiint(value));
}

__device__ inline Index group_first_slot() {
  return static_cast<Index>((blockIdx.x * group_warps + threadIdx.x / 32) * 32);
}

/// A warp for each 32 rows.
template <class... Arguments>
void launch_groups(const Cuda& backend, void (*kernel)(Arguments...), std::size_t rows,
                   const Arguments&... arguments) {
  constexpr unsigned threads = 32 * group_warps;
  kernel<<<static_cast<unsigned>((rows + threads - 1) / threads), threads, 0, backend.stream()>>>(
      arguments...);
  check_launch("a self query");
}

/// This lane's query. A lane with nothing to search for is not live; one with no row has `no_id`.
template <class T, int D>
struct Member {
  Index row;
  bool is_live;
  Vec<T, D> point;

  __device__ Member(const QueryPoints<Vec<T, D>, Cuda>& queries, Index first_slot)
      : row(no_id), is_live(false), point{} {
    const std::size_t slot = static_cast<std::size_t>(first_slot) + threadIdx.x % 32;
    if (slot >= queries.size()) return;
    const auto query = queries[static_cast<Index>(slot)];
    row = query.row;
    is_live = within_limit(query.point);
    if (is_live) point = query.point;
  }
};

/// All that is within some squared distance of a group, or a little more. The curve may jump once
/// within a group, so there is a box for each side of its longest step.
template <class T, int D>
class Reach {
 public:
  __device__ Reach(const Member<T, D>& self, T square) {
    Vec<T, D> before{};
    for (int axis = 0; axis < D; ++axis)
      before[axis] = __shfl_up_sync(all_lanes, self.point[axis], 1);
    const T step = self.is_live ? distance_squared(before, self.point) : 0;
    side_ =
        lane() >= lowest_lane(__ballot_sync(all_lanes, step == greatest_of_lanes(step))) ? 1 : 0;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const Box<T, D> own = self.is_live && side == side_ ? bounds(self.point) : Box<T, D>::empty();
      for (int axis = 0; axis < D; ++axis) {
        boxes_[side].min[axis] = -greatest_of_lanes(-own.min[axis]);
        boxes_[side].max[axis] = greatest_of_lanes(own.max[axis]);
      }
      squares_[side] = square;
    }
  }

  /// Each lane gives its own squared distance.
  __device__ void narrow(T square) {
#pragma unroll
    for (int side = 0; side < 2; ++side)
      squares_[side] = greatest_of_lanes(side == side_ ? square : -1);
  }

  __device__ bool touches(const Box<T, D>& box) const {
    bool is_near = false;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      Vec<T, D> gap{};
      for (int axis = 0; axis < D; ++axis) {
        gap[axis] = greater(T(0), greater(box.min[axis] - boxes_[side].max[axis],
                                          boxes_[side].min[axis] - box.max[axis]));
      }
      is_near |= length_squared(gap) <= squares_[side];
    }
    return is_near;
  }

  __device__ bool touches(const Vec<T, D>& point) const {
    return (distance_squared(point, boxes_[0]) <= squares_[0]) |
           (distance_squared(point, boxes_[1]) <= squares_[1]);
  }

 private:
  Box<T, D> boxes_[2];
  T squares_[2];
  int side_;
};

/// One lane's hits in a window, handed out in order. Within a word, the first is the highest bit.
template <class T, int D>
class Hits {
 public:
  __device__ Hits(const Candidate<T, D>* candidates, unsigned first_half, unsigned second_half)
      : candidates_(candidates), now_(first_half), later_(second_half) {}

  __device__ bool any() const { return (now_ | later_) != 0; }
  __device__ int count() const { return __popc(now_) + __popc(later_); }

  /// With none left, gives a place in the window that means nothing, so that lanes need not part.
  __device__ Candidate<T, D> take() {
    if (now_ == 0 && later_ != 0) {
      now_ = later_;
      later_ = 0;
      candidates_ += 32;
    }
    const int position = __clz(static_cast<int>(now_));
    now_ &= ~__funnelshift_rc(0x80000000, 0, static_cast<unsigned>(position));
    return candidates_[position];
  }

 private:
  const Candidate<T, D>* candidates_;
  unsigned now_, later_;
};

/// Gathers leaves of any size into full windows of candidates, in shared memory, and drops those
/// that are too far from the whole group.
template <class T, int D>
class Window {
 public:
  static constexpr int length = 64;
  using Storage = Candidate<T, D>[length + 32];

  /// Without `ids`, a candidate's id is its slot.
  __device__ Window(const Vec<T, D>* points, const Index* ids, Storage& storage)
      : points_(points), ids_(ids), candidates_(storage) {}

  __device__ bool is_full() const { return count_ >= length; }
  __device__ bool is_empty() const { return count_ == 0; }

  /// Each lane offers one slot, or `no_id`. The window must not be full.
  __device__ void add(Index slot, const Reach<T, D>& reach) {
    Candidate<T, D> candidate{};
    if (slot != no_id) candidate = {points_[slot], ids_ != nullptr ? ids_[slot] : slot};
    const bool is_kept = slot != no_id && reach.touches(candidate.point);
    const unsigned kept = __ballot_sync(all_lanes, is_kept);
    if (is_kept) candidates_[count_ + __popc(kept & ((1U << lane()) - 1))] = candidate;
    count_ += __popc(kept);
  }

  /// The candidates for which `excess` is negative. Collecting a sign takes one instruction.
  template <class Excess>
  __device__ Hits<T, D> hits(const Excess& excess) const {
    __syncwarp();
    const int count = lesser(count_, int{length});
    std::uint64_t found = 0;
#pragma unroll 1
    for (int first = 0; first < count; first += 16) {
      unsigned signs = 0;
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        signs = __funnelshift_l(high_word(excess(candidates_[first + i])), signs, 1);
      }
      found |= std::uint64_t{signs} << (48 - first);
    }
    if (count < length) found &= ~(~std::uint64_t{0} >> count);
    return {candidates_, static_cast<unsigned>(found >> 32), static_cast<unsigned>(found)};
  }

  /// Keeps only what was added past a full window.
  __device__ void advance() {
    __syncwarp();
    count_ = greater(count_ - length, 0);
    if (lane() < count_) candidates_[lane()] = candidates_[length + lane()];
    __syncwarp();
  }

 private:
  const Vec<T, D>* points_;
  const Index* ids_;
  Candidate<T, D>* candidates_;

  int count_ = 0;
};

}  // namespace mortree::detail
