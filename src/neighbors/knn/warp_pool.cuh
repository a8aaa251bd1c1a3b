#pragma once

#include <mortree/detail/core/warp.cuh>

#include "neighbors/knn/nearest_pool.hpp"

// The pool of one query, which a warp keeps in shared memory. nearest_pool.hpp has the idea. Here
// the histogram has a bucket for each lane, and the order comes from a bitonic sort (Batcher 1968).
namespace mortree::detail {

/// All lanes make each call together.
template <class T>
class WarpPool {
 public:
  using Entry = NearestEntry<T>;

  /// The entries of memory that a pool takes: the histogram, and room for a last offer.
  MORTREE_HOST_DEVICE static constexpr int length(int k) {
    return 16 + static_cast<int>(full_pool(k)) + 32;
  }
  __device__ static Entry* entries_in(Entry* memory) { return memory + 16; }

  /// Keeps the best k that come after `floor`. With a radius that `is_tight`, it waits to trim.
  __device__ WarpPool(Entry* memory, int k, const Entry& floor, T squared_radius, bool is_tight)
      : entries_(entries_in(memory)),
        counts_(reinterpret_cast<int*>(memory)),
        k_(k),
        first_trim_(is_tight ? static_cast<int>(full_pool(k)) : k),
        squared_radius_(squared_radius),
        floor_(floor) {
    clear();
  }

  __device__ const Entry& worst() const { return worst_; }
  __device__ const Entry& floor() const { return floor_; }
  __device__ int size() const { return size_; }

  __device__ void clear() {
    __syncwarp();
    size_ = 0;
    trimmed_size_ = 0;
    worst_ = {max_count, squared_radius_};
  }

  __device__ void offer(bool is_real, const Entry& entry) {
    append(is_real && entry.is_before(worst_) && floor_.is_before(entry), entry);
    if (size_ >= (trimmed_size_ == 0 ? first_trim_ : full_pool(k_))) trim();
  }

  /// Lowers the limit if that is likely to be worth a trim, before work that depends on it.
  __device__ void tighten() {
    if (trimmed_size_ != 0 && size_ > trimmed_size_ + k_ / 8) trim();
  }

  /// Leaves the best k or fewer, in order.
  __device__ void sort() {
    __syncwarp();
    if (size_ <= 32) {
      const Entry own = entries_[lane() < size_ ? lane() : 0];
      int rank = 0;
      for (int i = 0; i < size_; ++i) rank += entries_[i].is_before(own) ? 1 : 0;
      __syncwarp();
      if (lane() < size_) entries_[rank] = own;
      __syncwarp();
    } else {
      for (int half = 1; half < size_; half *= 2) {
        for (int step = half; step > 0; step /= 2)
          order_pairs(step, step == half ? 2 * half - 1 : step);
      }
    }
    size_ = lesser(size_, k_);
  }

 private:
  __device__ void append(bool is_kept, const Entry& entry) {
    const unsigned kept = __ballot_sync(all_lanes, is_kept);
    if (is_kept) entries_[size_ + lanes_below(kept)] = entry;
    size_ += __popc(kept);
  }

  /// One stage of the network, in its form where every pair is put in rising order. So entries past
  /// the end, which count as the greatest, never move.
  __device__ void order_pairs(int step, int flipped_bits) {
#pragma unroll 1
    for (int low = lane() + (lane() & -step), pair = lane(); low < size_;
         pair += 32, low = pair + (pair & -step)) {
      const int high = low ^ flipped_bits;
      if (high >= size_) continue;
      const Entry first = entries_[low];
      const Entry second = entries_[high];
      if (!second.is_before(first)) continue;
      entries_[low] = second;
      entries_[high] = first;
    }
    __syncwarp();
  }

  __device__ void trim() {
    if (size_ > k_) drop_far_buckets();
    if (size_ > k_ + k_ / 4) sort();
    __syncwarp();
    Entry last{no_id, -1};
#pragma unroll 1
    for (int i = lane(); i < size_; i += 32)
      last = last.is_before(entries_[i]) ? entries_[i] : last;
    worst_.squared_distance = greatest_of_lanes(last.squared_distance);
    worst_.id =
        greatest_of_lanes(last.squared_distance == worst_.squared_distance ? last.id : no_id);
    trimmed_size_ = size_;
  }

  __device__ void drop_far_buckets() {
    counts_[lane()] = 0;
    __syncwarp();
    T least = infinity<T>();
    T greatest = 0;
#pragma unroll 1
    for (int i = lane(); i < size_; i += 32) {
      least = lesser(least, entries_[i].squared_distance);
      greatest = greater(greatest, entries_[i].squared_distance);
    }
    const DistanceBuckets<T> bucket_of(-greatest_of_lanes(-least), greatest_of_lanes(greatest), 32);
#pragma unroll 1
    for (int i = lane(); i < size_; i += 32) atomicAdd(counts_ + bucket_of(entries_[i]), 1);
    __syncwarp();
    int up_to_own = counts_[lane()];
    for (int step = 1; step < 32; step *= 2) {
      const int before = __shfl_up_sync(all_lanes, up_to_own, step);
      if (lane() >= step) up_to_own += before;
    }
    const int last = lowest_lane(__ballot_sync(all_lanes, up_to_own >= k_));

    const int end = size_;
    size_ = 0;
#pragma unroll 1
    for (int first = 0; first < end; first += 32) {
      const Entry entry = entries_[lesser(first + lane(), end - 1)];
      __syncwarp();
      append(first + lane() < end && bucket_of(entry) <= last, entry);
    }
  }

  Entry* entries_;
  int* counts_;
  int k_;
  int first_trim_;
  T squared_radius_;
  Entry floor_, worst_;
  int size_;
  int trimmed_size_;  ///< The size after the last trim, or zero before the first.
};

}  // namespace mortree::detail
