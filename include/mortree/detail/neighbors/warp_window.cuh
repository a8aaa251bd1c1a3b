#pragma once

#include <cmath>
#include <cstdint>

#include <mortree/detail/core/warp.cuh>
#include <mortree/detail/neighbors/pair_rules.hpp>

// How the lanes of a warp test the same candidates in step.
//
// Leaves differ in size, and many of their points are out of every lane's reach. So the lanes read
// 32 slots at a time, drop those points, and pack the rest into a *window* of 64 in shared memory.
// Each lane then tests the whole window against its own query, with no branch, and gets its *hits*
// as the bits of one word. Candidates keep the order in which they were added.
namespace mortree::detail {

/// The squared distance less `squared_radius`, in fused steps. Near zero, each step but the last
/// rounds by at most u `squared_radius`, and the last keeps the sign. So the sign is that of a sum
/// of squares that is out by 2u, which a Band allows for.
template <class T, int D>
__device__ T rough_excess(const Vec<T, D>& point, const Vec<T, D>& other, T squared_radius) {
  const Vec<T, D> gap = other - point;
  T excess = -squared_radius;
  for (int axis = 0; axis < D; ++axis) excess = std::fma(gap[axis], gap[axis], excess);
  return excess;
}

/// One lane's hits in a window, as positions in order. Position 0 is the highest bit.
class Hits {
 public:
  __device__ explicit Hits(std::uint64_t bits)
      : now_(static_cast<unsigned>(bits >> 32)), later_(static_cast<unsigned>(bits)) {}

  __device__ static std::uint64_t bit(int position) { return std::uint64_t{1} << (63 - position); }

  __device__ bool any() const { return (now_ | later_) != 0; }
  __device__ int count() const { return __popc(now_) + __popc(later_); }

  /// Removes the first hit, and returns its position. With none left, it gives a position that is
  /// safe to read, so that lanes need not part.
  __device__ int take() {
    if (now_ == 0 && later_ != 0) {
      now_ = later_;
      later_ = 0;
      base_ = 32;
    }
    const int position = __clz(static_cast<int>(now_));
    now_ &= ~__funnelshift_rc(0x80000000, 0, static_cast<unsigned>(position));
    return base_ + position;
  }

 private:
  unsigned now_, later_;
  int base_ = 0;
};

/// All lanes make each call that changes the window, or that tests it, together.
template <class T, int D, bool KeepsSlots>
class Window {
 public:
  static constexpr int length = 64;

  /// The last `add` may overfill the window by up to 32.
  struct Storage {
    Candidate<T, D> candidates[length + 32];
    Index slots[KeepsSlots ? length + 32 : 1];
  };

  /// Without `ids`, a candidate's id is its slot.
  __device__ Window(const Vec<T, D>* points, const Index* ids, Storage& storage)
      : points_(points), ids_(ids), storage_(storage) {}

  __device__ bool is_full() const { return count_ >= length; }
  __device__ bool is_empty() const { return count_ == 0; }
  __device__ int size() const { return lesser(count_, int{length}); }
  __device__ Candidate<T, D> operator[](int position) const {
    return storage_.candidates[position];
  }
  __device__ Index slot(int position) const { return storage_.slots[position]; }

  /// The lanes offer the slots from `first` up to `end`, 32 at most. Returns the lanes whose
  /// candidate `keeps` let in, after the earlier ones. The window must not be full.
  template <class Keeps>
  __device__ unsigned add(Index first, Index end, const Keeps& keeps) {
    const bool has_slot = lane() < end - first;
    const Index slot = has_slot ? first + lane() : first;
    const Candidate<T, D> candidate{points_[slot], ids_ != nullptr ? ids_[slot] : slot};
    const bool is_kept = has_slot && keeps(candidate, slot);
    const unsigned kept = __ballot_sync(all_lanes, is_kept);
    const int position = count_ + lanes_below(kept);
    if (is_kept) storage_.candidates[position] = candidate;
    if (KeepsSlots && is_kept) storage_.slots[position] = slot;
    count_ += __popc(kept);
    return kept;
  }

  /// The bits of Hits for the candidates whose `excess` is negative. Collecting a sign takes one
  /// instruction.
  template <class Excess>
  __device__ std::uint64_t negatives(const Excess& excess) const {
    __syncwarp();
    const int count = size();
    std::uint64_t found = 0;
#pragma unroll 1
    for (int first = 0; first < count; first += 16) {
      unsigned signs = 0;
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        signs = __funnelshift_l(high_word(excess(storage_.candidates[first + i])), signs, 1);
      }
      found |= std::uint64_t{signs} << (48 - first);
    }
    return count < length ? found & ~(~std::uint64_t{0} >> count) : found;
  }

  /// Keeps only what was added past a full window.
  __device__ void advance() {
    __syncwarp();
    count_ = greater(count_ - length, 0);
    if (lane() < count_) storage_.candidates[lane()] = storage_.candidates[length + lane()];
    if (KeepsSlots && lane() < count_) storage_.slots[lane()] = storage_.slots[length + lane()];
    __syncwarp();
  }

 private:
  const Vec<T, D>* points_;
  const Index* ids_;
  Storage& storage_;
  int count_ = 0;
};

}  // namespace mortree::detail
