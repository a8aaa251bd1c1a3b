#pragma once

#include <algorithm>
#include <cstddef>
#include <limits>
#include <numeric>
#include <vector>

#include <mortree/detail/neighbors/nearest_images.hpp>

// The keeper of a long row.
//
// A heap pays log k unforeseeable branches for each entry, and most entries are pushed out again. A
// *pool* only appends. Once it has half as many again as it needs, a histogram of its distances
// finds a limit that leaves k or a few more, and the rest go. So an entry costs the same at any k,
// and only those that last are sorted. Ties defeat the histogram, and are settled by comparing
// entries.
//
// This file has the CPU's pool, and what it shares with a warp's.
namespace mortree::detail {

/// The size at which a pool that has its k is trimmed again.
MORTREE_HOST_DEVICE constexpr Offset full_pool(int k) { return Offset{k} + k / 2 + 2; }

/// Queries that lie close together have nearly the same k-th squared distance. So each first looks
/// this much farther than the last one had to, and only if that finds too few, as far as it may. It
/// is twice the standard deviation in the plane, and three times in space.
template <class T>
MORTREE_HOST_DEVICE T allowance_for_guess(int k) {
  return 1 + 2 / root(static_cast<T>(k));
}

/// Cuts a range of squared distances into equal buckets. A greater one is never in a lower bucket.
template <class T>
class DistanceBuckets {
 public:
  MORTREE_HOST_DEVICE DistanceBuckets(T least, T greatest, int count)
      : least_(least),
        scale_(static_cast<T>(count) / greater(greatest - least, least_range)),
        last_(count - 1) {}

  MORTREE_HOST_DEVICE int operator()(const NearestEntry<T>& entry) const {
    const T bucket = (entry.squared_distance - least_) * scale_;
    return bucket < static_cast<T>(last_) ? static_cast<int>(bucket) : last_;
  }

 private:
  static constexpr T least_range =
      std::numeric_limits<T>::min() * 0x1p31F;  ///< Keeps the scale finite.

  T least_, scale_;
  int last_;
};

template <class T>
class NearestPool {
 public:
  using Entry = NearestEntry<T>;

  /// Keeps the best k of up to `offers`.
  NearestPool(int k, Index offers)
      : k_(static_cast<std::size_t>(k)),
        full_(static_cast<std::size_t>(full_pool(k))),
        entries_(std::min(full_, static_cast<std::size_t>(offers))),
        sorted_(entries_.size()) {}

  const Entry& worst() const { return worst_; }

  bool has_k() const { return size_ >= k_; }

  /// Starts a row. With a bound that `is_tight`, no trim is likely to be needed.
  void start(T squared_radius, bool is_tight) {
    bound_ = {max_count, squared_radius};
    first_trim_ = is_tight ? full_ : k_;
    clear();
  }

  void clear() {
    size_ = 0;
    trims_at_ = first_trim_;
    worst_ = bound_;
  }

  void offer(const Entry& entry) {
    if (!entry.is_before(worst_)) return;
    entries_[size_++] = entry;
    if (size_ == trims_at_) trim();
  }

  /// Calls `write(rank, entry)` for each rank below k, in a counting sort by bucket.
  template <class Write>
  void finish(const Write& write) {
    const DistanceBuckets<T> bucket_of = count_buckets(2 * size_ / 3 + 1);
    std::exclusive_scan(counts_.begin(), counts_.end(), counts_.begin(), 0);
    for (std::size_t i = 0; i < size_; ++i)
      sorted_.data()[counts_.data()[bucket_of(entries_[i])]++] = entries_[i];
    // Each count is now where its bucket ends. The few that are crowded need more than insertion.
    int begin = 0;
    for (const int end : counts_) {
      if (end - begin > 16) std::sort(sorted_.begin() + begin, sorted_.begin() + end, is_before);
      begin = end;
    }
    for (std::size_t i = 1; i < size_; ++i) {
      const Entry entry = sorted_[i];
      std::size_t hole = i;
      for (; hole > 0 && entry.is_before(sorted_[hole - 1]); --hole)
        sorted_[hole] = sorted_[hole - 1];
      sorted_[hole] = entry;
    }
    for (std::size_t rank = 0; rank < k_; ++rank)
      write(static_cast<int>(rank), rank < size_ ? sorted_[rank] : Entry{no_id, infinity<T>()});
  }

 private:
  static constexpr auto is_before = [](const Entry& a, const Entry& b) { return a.is_before(b); };

  DistanceBuckets<T> count_buckets(std::size_t buckets) {
    T least = worst_.squared_distance;
    T greatest = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      least = lesser(least, entries_[i].squared_distance);
      greatest = greater(greatest, entries_[i].squared_distance);
    }
    const DistanceBuckets<T> bucket_of(least, greatest, static_cast<int>(buckets));
    counts_.assign(buckets, 0);
    for (std::size_t i = 0; i < size_; ++i) ++counts_.data()[bucket_of(entries_[i])];
    return bucket_of;
  }

  void trim() {
    const DistanceBuckets<T> bucket_of = count_buckets(64);
    int last = -1;
    for (std::size_t below = 0; below < k_;)
      below += static_cast<std::size_t>(counts_.data()[++last]);
    std::size_t kept = 0;
    for (std::size_t i = 0; i < size_; ++i) {
      const Entry entry = entries_[kept] = entries_[i];
      kept += bucket_of(entry) <= last ? 1U : 0U;
    }
    Entry* const first = entries_.data();
    size_ = kept < k_ + k_ / 4 ? kept : k_;
    if (size_ < kept) std::nth_element(first, first + k_ - 1, first + kept, is_before);
    worst_ = *std::max_element(first, first + size_, is_before);
    trims_at_ = full_;
  }

  std::size_t k_, full_;
  Entry bound_{};
  std::size_t first_trim_ = 0;
  std::vector<Entry> entries_, sorted_;
  std::vector<int> counts_;
  std::size_t size_ = 0;
  std::size_t trims_at_ = 0;
  Entry worst_{};
};

}  // namespace mortree::detail
