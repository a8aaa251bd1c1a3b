#pragma once

#include <mortree/backend.hpp>
#include <mortree/detail/neighbors/pair_rules.hpp>
#include <mortree/detail/neighbors/reach.cuh>
#include <mortree/detail/tree/domain.hpp>

// Queries, a warp at a time. The points of 32 consecutive items lie close together, so their lanes
// share one walk and one read of each leaf, and then all test the same candidates in step.
namespace mortree::detail {

inline constexpr unsigned query_block_warps = 2;

/// Blocks to fit on a multiprocessor, unless shared memory allows fewer. Left to itself, the
/// compiler keeps a cell in registers for the sake of rare paths, and halves that.
template <class T, bool IsPlain>
inline constexpr int query_blocks = card::resident_blocks((IsPlain ? 24 : 16) *
                                                              (sizeof(T) == 4 ? 3 : 2) / 3,
                                                          32 * query_block_warps);

/// Queries at the edges of a periodic cell take the longest, so a kernel should not end with them.
/// It starts an eighth of the way along the curve, which is the cell's middle.
__device__ inline unsigned block_first_item() {
  const unsigned turned = blockIdx.x + gridDim.x / 8;
  return (turned < gridDim.x ? turned : turned - gridDim.x) * blockDim.x;
}

/// This lane's query.
__device__ inline std::size_t lane_item() { return block_first_item() + threadIdx.x; }

/// A warp for each 32 rows.
template <class... Arguments>
void launch_warps(const Cuda& backend, void (*kernel)(Arguments...), std::size_t rows,
                  const Arguments&... arguments) {
  constexpr unsigned threads = 32 * query_block_warps;
  if (rows == 0) return;
  kernel<<<static_cast<unsigned>((rows + threads - 1) / threads), threads, 0, stream_of(backend)>>>(
      arguments...);
  check_launch("a neighbour query", cudaGetLastError());
}

/// Calls `visit(slots, steps, is_active)` for each system among the live lanes, and each image that
/// any lane in it needs. `images()` gives this lane's, and is asked once home has been visited.
template <bool IsPlain, class T, int D, class Images, class Visit>
__device__ void for_each_shared_image(const Site<T, D>& site, bool is_live, const Images& images,
                                      const Visit& visit, bool visits_home = true) {
  if constexpr (IsPlain) {
    if (any_lane(is_live)) visit(SlotRange{}, Steps<D>{}, is_live);
  } else {
    for (unsigned left = __ballot_sync(all_lanes, is_live); left != 0;) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a shuffle takes only numbers.
      const auto* system = reinterpret_cast<const System<T, D>*>(
          __shfl_sync(all_lanes, reinterpret_cast<std::uintptr_t>(site.system), lowest_lane(left)));
      const bool is_member = is_live && site.system == system;
      left &= ~__ballot_sync(all_lanes, is_member);

      StepRange<D> own{};
      StepRange<D> all{};
      Steps<D> steps{};
      do {
        const bool is_active = is_member && own.contains(steps);
        if (any_lane(is_active) && (visits_home || steps != Steps<D>{})) {
          visit(system != nullptr ? system->slots : SlotRange{}, steps, is_active);
        }
        if (steps != Steps<D>{}) continue;
        if (is_member) own = images();
        for (int axis = 0; axis < D; ++axis) {
          all.first[axis] = -greatest_of_lanes(-own.first[axis]);
          all.last[axis] = greatest_of_lanes(own.last[axis]);
        }
      } while (all.advance_from_home(steps));
    }
  }
}

/// The squared distance less `square`. Fused, and so only good to within a band.
template <class T, int D>
__device__ T rough_excess(const Vec<T, D>& point, const Vec<T, D>& other, T squared_radius) {
  const Vec<T, D> gap = other - point;
  T excess = -squared_radius;
  for (int axis = 0; axis < D; ++axis) excess = std::fma(gap[axis], gap[axis], excess);
  return excess;
}

/// One lane's hits in a window, as positions in order. Within a word, the first is the highest bit.
class Hits {
 public:
  __device__ explicit Hits(std::uint64_t bits)
      : now_(static_cast<unsigned>(bits >> 32)), later_(static_cast<unsigned>(bits)) {}

  __device__ static std::uint64_t bit(int position) { return std::uint64_t{1} << (63 - position); }

  __device__ bool any() const { return (now_ | later_) != 0; }
  __device__ int count() const { return __popc(now_) + __popc(later_); }

  /// With none left, gives a position in the window that means nothing, so that lanes need not
  /// part.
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

/// Gathers leaves of any size into full windows of candidates, in shared memory.
template <class T, int D, bool KeepsSlots>
class Window {
 public:
  static constexpr int length = 64;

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

  /// The lanes offer the slots from `first` up to `end`, 32 at most. Returns those that `keeps`
  /// let in, which follow the earlier candidates. The window must not be full.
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
