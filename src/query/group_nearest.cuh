#pragma once

#include <mortree/detail/warp.cuh>

namespace mortree::detail {

/// The k <= K nearest for each lane. Registers hold only the sorted distances, where an insertion
/// is two instructions an entry and never diverges. Whatever gets in is also appended to a log in
/// shared memory, and ids are put in order once, at the end.
template <class T, int K>
class GroupNearest {
 public:
  struct alignas(2 * sizeof(T)) Entry {
    T square;
    Index id;
  };

  /// A column for each lane, so that a lane's entries lie 32 apart.
  static constexpr int log_length = K < 16 ? 3 * K : 2 * K;
  static constexpr int log_bytes = 32 * log_length * sizeof(Entry);

  __device__ GroupNearest(void* log, int k, T square)
      : begin_(static_cast<Entry*>(log) + lane()), k_(k) {
#pragma unroll
    for (int j = 0; j < K; ++j) best_[j] = j < K - k ? -1 : square;
  }

  /// No candidate beyond this can count. Negative once the lane has given up.
  __device__ T limit() const { return best_[K - 1]; }
  __device__ bool has_given_up() const { return dropped_ties_ > most_ties; }
  __device__ void give_up() {
    dropped_ties_ = most_ties + 1;
    end_ = 0;
#pragma unroll
    for (T& square : best_) square = -1;
  }

  /// All lanes call together; those with no candidate pass `is_real` = false.
  __device__ void offer(bool is_real, Index id, T square) {
    if (any_lane(end_ == 32 * log_length)) prune();
    begin_[end_] = {square, id};
    end_ += is_real && square <= limit() ? 32 : 0;
    if (!is_real) square = infinity<T>();
#pragma unroll
    for (int j = K - 1; j > 0; --j) best_[j] = greater(best_[j - 1], lesser(best_[j], square));
    best_[0] = lesser(best_[0], square);
  }

  /// Sorts each lane's row into the log's free half, and writes the rows one after another, so
  /// that the stores are coalesced.
  __device__ void write_rows(Index row, Index* ids, T* distances) {
    prune();
    __syncwarp();
    // Turning each rank's line by its rank spreads a row over the banks.
    const auto sorted = [&](int owner, int rank) -> Entry& {
      return begin_[32 * (K + rank) + (owner + rank) % 32 - lane()];
    };
    bool has_ties = false;
#pragma unroll
    for (int j = 1; j < K; ++j) has_ties |= best_[j] == best_[j - 1] && best_[j] >= 0;
    for (int i = 0; i < k_; ++i) {
      const Entry entry = 32 * i < end_ ? begin_[32 * i] : Entry{infinity<T>(), no_id};
      sorted(lane(), 32 * i < end_ ? rank_of(entry, has_ties) : i) = {root(entry.square), entry.id};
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
      distances[Offset{target} * k_ + rank] = entry.square;
      ids[Offset{target} * k_ + rank] = entry.id;
    }
  }

 private:
  /// More ties than any lattice has mean a pile of duplicates, which a lone walk can skip.
  static constexpr int most_ties = 512;

  /// Leaves at most k entries: those within the limit, less the ties with the highest ids.
  __device__ void prune() {
    int kept = 0;
#pragma unroll 16
    for (int i = 0; i < 32 * log_length; i += 32) {
      const Entry entry = begin_[i];
      begin_[kept] = entry;
      kept += i < end_ && entry.square <= limit() ? 32 : 0;
    }
    for (end_ = kept; end_ > 32 * k_; end_ -= 32, ++dropped_ties_) {
      int worst = 0;
      Index highest = no_id;
#pragma unroll 1
      for (int i = 0; i < end_; i += 32) {
        if (begin_[i].square != limit() || begin_[i].id < highest) continue;
        highest = begin_[i].id;
        worst = i;
      }
      begin_[worst] = begin_[end_ - 32];
    }
    if (has_given_up()) give_up();
  }

  __device__ int rank_of(const Entry& entry, bool has_ties) const {
    int rank = k_ - K;
#pragma unroll
    for (const T other : best_) rank += is_negative(other - entry.square);
#pragma unroll 1
    for (int i = 0; has_ties && i < end_; i += 32) {
      rank += begin_[i].square == entry.square && begin_[i].id < entry.id ? 1 : 0;
    }
    return rank;
  }

  __device__ static int is_negative(T value) { return static_cast<int>(high_word(value) >> 31); }

  Entry* begin_;
  int end_ = 0;
  T best_[K];
  int k_;
  int dropped_ties_ = 0;
};

}  // namespace mortree::detail
