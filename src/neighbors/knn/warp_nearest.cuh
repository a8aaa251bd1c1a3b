#pragma once

#include <mortree/detail/core/warp.cuh>

// The k <= K nearest so far, for each lane of a warp.
//
// A heap would make the lanes diverge. So registers hold only the sorted squared distances, and
// networks of minima and maxima *merge* eight offers at a time into them. Whatever is within a
// lane's limit is also appended to its *log* in shared memory, with its id. A log that is nearly
// full is pruned to what is still within the limit, and ids are put in order once, at the end.
//
// Each offer is merged once, and if it is within the limit, logged once. The log is only pruned
// when all that it holds has been merged, so it always has the k nearest by (squared distance, id).
namespace mortree::detail {

template <class T>
__device__ void put_in_order(T& low, T& high) {
  const T least = lesser(low, high);
  high = greater(low, high);
  low = least;
}

/// Batcher's odd-even merge sort (1968).
template <class T>
__device__ void sort_eight(T (&values)[8]) {
  constexpr int pairs[19][2] = {{0, 1}, {2, 3}, {4, 5}, {6, 7}, {0, 2}, {1, 3}, {4, 6},
                                {5, 7}, {1, 2}, {5, 6}, {0, 4}, {1, 5}, {2, 6}, {3, 7},
                                {2, 4}, {3, 5}, {1, 2}, {3, 4}, {5, 6}};
#pragma unroll
  for (const auto& pair : pairs) put_in_order(values[pair[0]], values[pair[1]]);
}

/// All lanes make each call together, except `restart` and `give_up`.
///
/// The search for other images must share the instruction cache with the plain one, and a kernel
/// that has both gains more from short code than from unrolled loops.
template <class T, int K, bool IsUnrolled>
class WarpNearest {
 public:
  struct alignas(2 * sizeof(T)) Entry {
    T squared_distance;
    Index id;
  };

  /// How many slots around a warp give it a first limit.
  static constexpr int seeds = K < 16 ? 32 : (K < 32 ? 64 : 2 * K);

  /// The entries in a lane's log. Each lane has a column, so its entries lie 32 apart.
  static constexpr int log_length = K < 16 ? 3 * K : 2 * K;
  static constexpr int log_bytes = 32 * log_length * sizeof(Entry);

  __device__ WarpNearest(void* log, int k, T squared_radius)
      : log_(static_cast<char*>(log)), k_(k) {
    restart(squared_radius);
  }

  /// Forgets all offers.
  __device__ void restart(T squared_radius) {
    end_ = begin();
#pragma unroll
    for (int j = 0; j < K; ++j) best_[j] = j < K - k_ ? -1 : squared_radius;
  }

  /// The k-th squared distance, beyond which no candidate can count. Negative once the lane has
  /// given up.
  __device__ T limit() const { return best_[K - 1]; }
  __device__ bool has_given_up() const { return dropped_ties_ > most_ties; }
  __device__ bool has_met_pile() const { return has_given_up() && dropped_ties_ != max_count; }
  __device__ void give_up() {
    if (!has_given_up()) dropped_ties_ = max_count;
    restart(-1);
  }

  /// A lane with no candidate offers one that is not real.
  struct Offer {
    bool is_real;
    Index id;
    T squared_distance;

    __device__ T merge_key() const { return is_real ? squared_distance : infinity<T>(); }
  };

  /// Takes `count` offers from `next()`. With `are_merged`, they have been through `merge_eight`
  /// already, and are only logged.
  template <class Next>
  __device__ void take(int count, const Next& next, bool are_merged = false) {
#pragma unroll 1
    for (; count > 0; count -= 8) {
      if (any_lane(end_ >= line * (log_length - 7))) prune();
      const int first = end_;
#pragma unroll 1
      for (int left = lesser(count, 8); left > 0; left -= offers_at_once) {
#pragma unroll
        for (int j = 0; j < offers_at_once; ++j) {
          const Offer offer = next();
          at(end_) = {offer.squared_distance, offer.id};
          if (offer.is_real & (offer.squared_distance <= limit())) end_ += line;
        }
      }
      if (are_merged) continue;
      merge_eight([&](int turn) {
        return Offer{first + line * turn < end_, no_id, at(first + line * turn).squared_distance};
      });
    }
  }

  /// Merges `offer_at(0)` to `offer_at(7)`, for what five would cost one by one.
  template <class OfferAt>
  __device__ void merge_eight(const OfferAt& offer_at) {
    T squared_distances[8];
#pragma unroll
    for (int j = 0; j < 8; ++j) squared_distances[j] = offer_at(j).merge_key();
    sort_eight(squared_distances);
    // The K least of both now rise and then fall, which a bitonic merge sorts.
#pragma unroll
    for (int j = 0; j < 8; ++j) best_[K - 1 - j] = lesser(best_[K - 1 - j], squared_distances[j]);
#pragma unroll
    for (int step = K / 2; step > 0; step /= 2) {
#pragma unroll
      for (int j = 0; j < K; ++j) {
        if ((j & step) == 0) put_in_order(best_[j], best_[j + step]);
      }
    }
  }

  /// Sorts each lane's row into the log's free half, and writes the rows one after another, so
  /// that the stores are coalesced.
  __device__ void write_rows(Index row, Index* ids, T* distances) {
    prune();
    __syncwarp();
    // Turning each rank's line by its rank spreads a row over the banks.
    const auto sorted = [&](int owner, int rank) -> Entry& {
      return at(line * (K + rank) + (owner + rank) % 32 * int{sizeof(Entry)});
    };
    bool has_ties = false;
#pragma unroll
    for (int j = 1; j < K; ++j) has_ties |= best_[j] == best_[j - 1] && best_[j] >= 0;
    for (int i = 0; i < k_; ++i) {
      const bool is_logged = line * (i + 1) <= end_;
      const Entry entry = is_logged ? at(begin() + line * i) : Entry{infinity<T>(), no_id};
      sorted(lane(), is_logged ? rank_of(entry, has_ties) : i) = {root(entry.squared_distance),
                                                                  entry.id};
    }
    __syncwarp();

    if (has_given_up()) row = no_id;
#pragma unroll 4
    for (unsigned first = 0; first < 32 * K; first += 32) {
      const auto owner = static_cast<int>((first + threadIdx.x % 32) / K);
      const auto rank = static_cast<int>((first + threadIdx.x % 32) % K);
      const Index target = __shfl_sync(all_lanes, row, owner);
      if (target == no_id || rank >= k_) continue;
      const Entry entry = sorted(owner, rank);
      distances[Offset{target} * k_ + rank] = entry.squared_distance;
      ids[Offset{target} * k_ + rank] = entry.id;
    }
  }

 private:
  static constexpr int offers_at_once = IsUnrolled ? 2 : 1;
  static constexpr int pruned_at_once = IsUnrolled ? 32 : 4;

  /// More ties than any lattice has mean a pile of duplicates, which a lone walk can skip.
  static constexpr int most_ties = 64 + 4 * K;

  // Places in the log are counted in bytes, which takes the fewest instructions.
  static constexpr int line = 32 * sizeof(Entry);
  __device__ static int begin() { return lane() * int{sizeof(Entry)}; }
  __device__ Entry& at(int place) const { return *reinterpret_cast<Entry*>(log_ + place); }

  /// Leaves at most k entries: those within the limit, less the ties with the highest ids.
  __device__ void prune() {
    int kept = begin();
#pragma unroll pruned_at_once
    for (int i = 0; i < line * log_length; i += line) {
      const Entry entry = at(kept) = at(begin() + i);
      if ((i + line <= end_) & (entry.squared_distance <= limit())) kept += line;
    }
    for (end_ = kept; end_ >= line * (k_ + 1); end_ -= line, ++dropped_ties_) {
      int worst = begin();
      Index highest = no_id;
#pragma unroll 1
      for (int i = begin(); i < end_; i += line) {
        if (at(i).squared_distance != limit() || at(i).id < highest) continue;
        highest = at(i).id;
        worst = i;
      }
      at(worst) = at(end_ - line);
    }
    if (has_given_up()) give_up();
  }

  /// An entry's place in its row: the nearer distances, and then the ties with lower ids.
  __device__ int rank_of(const Entry& entry, bool has_ties) const {
    int rank = k_ - K;
#pragma unroll
    for (const T other : best_) rank += is_negative(other - entry.squared_distance);
#pragma unroll 1
    for (int i = begin(); has_ties && i < end_; i += line) {
      rank += at(i).squared_distance == entry.squared_distance && at(i).id < entry.id ? 1 : 0;
    }
    return rank;
  }

  __device__ static int is_negative(T value) { return static_cast<int>(high_word(value) >> 31); }

  char* log_;
  int end_;    ///< The place after this lane's last entry.
  T best_[K];  ///< Sorted. The first K - k are -1, so that the k-th is always the last.
  int k_;
  int dropped_ties_ = 0;
};

}  // namespace mortree::detail
