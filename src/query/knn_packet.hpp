#pragma once

#include <algorithm>

#include "query/knn.hpp"
#include "query/lanes.hpp"

namespace mortree::detail {

/// The k nearest for each lane. As on the GPU, only distances are kept sorted, without branches;
/// whatever got in for any lane is logged, and ids are placed at the end.
template <class T, int D>
class PacketNearest {
 public:
  static constexpr int largest_k = 64;

  PacketNearest(const FindRow<Vec<T, D>, Cpu>& job, Index first_slot)
      : job_(job),
        first_slot_(first_slot),
        packet_(job.queries, first_slot, job.square),
        k_(job.k) {
    std::fill_n(best_, k_, packet_.squares);
  }

  void run() {
    search();
    const unsigned lanes = (1U << packet_.size) - 1;
    const unsigned unsettled = logged_ == log_length ? lanes : write_rows() & lanes;
    for_each_lane(unsettled, [&](int lane) { find_alone(job_, first_slot_ + lane); });
  }

 private:
  /// Only a pile of duplicates fills it, and a lone walk can skip those.
  static constexpr int log_length = 1024;

  __attribute__((noinline)) static void find_alone(const FindRow<Vec<T, D>, Cpu>& job, Index slot) {
    job(slot);
  }

  const Lanes<T>& limits() const { return best_[k_ - 1]; }

  void search() {
    const BvhView<Vec<T, D>>& tree = job_.tree;
    // The slots around the packet give every lane a bound before the walk starts.
    const Index seed_begin = lesser(greater(first_slot_ - k_, 0), tree.size());
    const Index seed_end = seed_begin + lesser(2 * k_ + lane_count<T>, tree.size() - seed_begin);
    for (Index slot = seed_begin; slot < seed_end; ++slot) offer(slot);

    T widest = infinity<T>();
    traverse_nearest_first(
        tree, widest,
        [&](Index, const Box<T, D>& box) {
          const Lanes<T> squares = packet_.distances_squared(box);
          const Lanes<T> needed = squares <= limits() ? squares : Lanes<T>{} + infinity<T>();
          T least = needed[0];
          for (int lane = 1; lane < lane_count<T>; ++lane) least = lesser<T>(least, needed[lane]);
          return least;
        },
        [&](const Index&, const Vec<T, D>& point) {
          const auto slot = static_cast<Index>(&point - tree.primitives);
          if (slot >= seed_begin && slot < seed_end) return Walk::proceed;
          if (!offer(slot)) return Walk::proceed;
          widest = limits()[0];
          for (int lane = 1; lane < lane_count<T>; ++lane)
            widest = greater<T>(widest, limits()[lane]);
          return logged_ == log_length ? Walk::stop : Walk::proceed;
        });
  }

  /// Returns whether any lane took it.
  bool offer(Index slot) {
    Lanes<T> squares = packet_.distances_squared(job_.tree.primitives[slot]);
    if (lanes_where(squares <= limits()) == 0) return false;
    const Index own_lane = slot - first_slot_;
    // NaN is within no limit, not even an infinite one, and `lesser_lanes` passes over it.
    if (job_.exclude_self && own_lane >= 0 && own_lane < lane_count<T>) squares[own_lane] = NAN;
    log_squares_[logged_] = squares;
    log_slots_[logged_++] = slot;
    for (int j = k_ - 1; j > 0; --j)
      best_[j] = greater_lanes(best_[j - 1], lesser_lanes(squares, best_[j]));
    best_[0] = lesser_lanes(squares, best_[0]);
    return true;
  }

  /// Returns the lanes that it could not do, for having too many ties.
  unsigned write_rows() {
    Neighbor<T> found[8][2 * largest_k];
    int counts[8] = {};
    unsigned overflowed = 0;
    for (int i = 0; i < logged_; ++i) {
      const Lanes<T> squares = log_squares_[i];
      const Index id = job_.tree.permutation[log_slots_[i]];
      for_each_lane(lanes_where(squares <= limits()) & ~overflowed, [&](int lane) {
        found[lane][counts[lane]++] = {id, squares[lane]};
        if (counts[lane] == 2 * largest_k) overflowed |= 1U << lane;
      });
    }
    for (int lane = 0; lane < packet_.size; ++lane) write_row(lane, found[lane], counts[lane]);
    return overflowed;
  }

  /// Counting who comes first has no branch to mispredict, which a sort of so few is made of.
  void write_row(int lane, const Neighbor<T>* found, int count) const {
    Index* ids = job_.ids + Offset{packet_.rows[lane]} * k_;
    T* distances = job_.distances + Offset{packet_.rows[lane]} * k_;
    for (int i = 0; i < count; ++i) {
      const auto [id, square] = found[i];
      int rank = 0;
      for (int j = 0; j < count; ++j) {
        const Neighbor<T>& other = found[j];
        rank += (other.distance_squared < square) |
                ((other.distance_squared == square) & (other.id < id));
      }
      if (rank >= k_) continue;
      ids[rank] = id;
      distances[rank] = root(square);
    }
    for (int rank = count; rank < k_; ++rank) {
      ids[rank] = no_id;
      distances[rank] = infinity<T>();
    }
  }

  const FindRow<Vec<T, D>, Cpu>& job_;
  Index first_slot_;
  Packet<T, D> packet_;
  int k_;
  int logged_ = 0;
  Lanes<T> best_[largest_k];
  Lanes<T> log_squares_[log_length];
  Index log_slots_[log_length];
};

/// Takes over from the form with one query at a time where it can.
template <class T, int D>
void find_rows(const Cpu& backend, const FindRow<Vec<T, D>, Cpu>& job) {
  const std::size_t rows = job.queries.size();
  if (!job.queries.are_own() || job.k > PacketNearest<T, D>::largest_k)
    return for_each(backend, rows, job);
  for_each_packet<T>(backend, rows,
                     [&](Index first_slot) { PacketNearest<T, D>(job, first_slot).run(); });
}

}  // namespace mortree::detail
