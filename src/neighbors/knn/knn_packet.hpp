#pragma once

#include <algorithm>
#include <new>
#include <optional>

#include "neighbors/knn/knn.hpp"
#include "neighbors/knn/packet_image.hpp"

// The k nearest points for each lane of a packet, in one walk that takes the nearest nodes first.
//
// As on the GPU, a lane keeps only its k least squared distances, in order. A candidate goes in
// through a chain of minima and maxima, with no branch, and the last of the k is the lane's limit.
// Each candidate that was within any lane's limit is logged. Limits only fall, so the log holds
// every point within the final ones, ties too; the ids are placed from it at the end. A lane with
// too many ties, or every lane if the log fills, is searched again by itself.
namespace mortree::detail {

template <class T, int D>
class PacketNearest {
 public:
  PacketNearest(const FindRow<Vec<T, D>, Cpu>& job, std::size_t first_item)
      : job_(job),
        first_item_(static_cast<Index>(first_item)),
        k_(job.k),
        is_plain_(job.tree.domain.systems == nullptr) {
    Lanes<T> squared_radii{};
    for (int lane = 0; lane < lane_count<T>; ++lane) {
      // In place, since a copy would read as vectors what was just written as scalars, and stall.
      new (queries_ +
           lane) auto(job.queries.at(job.tree, first_item + static_cast<std::size_t>(lane)));
      if (ignores_wraps_at_first(queries_[lane].site)) {
        queries_[lane].site.meets_wraps = false;
        ignoring_wraps_ |= 1U << lane;
      }
      squared_radii[lane] = queries_[lane].is_live ? job.squared_radius : -1;
      excluded_[lane] = queries_[lane].row;
      if (queries_[lane].row != no_id) with_rows_ |= 1U << lane;
    }
    std::fill_n(best_, k_, squared_radii);
  }

  void run() {
    for_each_shared_image<T>(
        queries_,
        [&](int lane) {
          return nearest_images(queries_[lane].site, T{limits()[lane]}, job_.queries.fault);
        },
        [&](const SlotRange& slots, const Steps<D>& steps, unsigned lanes) {
          if (logged_ < log_length) search(slots, steps, lanes);
        });
    unsigned unsettled = logged_ == log_length ? with_rows_ : write_rows() & with_rows_;
    for_each_lane(ignoring_wraps_, [&](int lane) {
      queries_[lane].site.meets_wraps = true;
      if (!queries_[lane].site.is_clear(root(T{limits()[lane]}))) unsettled |= 1U << lane;
    });
    for_each_lane(unsettled, [&](int lane) {
      if (lane == 0 || !copy_row(queries_[lane - 1], queries_[lane]))
        find_alone(job_, first_item_ + lane);
    });
  }

 private:
  /// Only ties, or points that are nearer at another image, fill the log. A lone walk can skip
  /// those.
  static constexpr int log_length = 1024;

  __attribute__((noinline)) static void find_alone(const FindRow<Vec<T, D>, Cpu>& job, Index item) {
    job(item);
  }

  using Query = typename QueryPoints<Vec<T, D>, Cpu>::Query;

  /// Gives a query the finished row of another at the same point. Returns false if they may differ.
  bool copy_row(const Query& from, const Query& to) const {
    if (!from.is_live || !to.is_live || from.site.system != to.site.system ||
        from.site.origin.given != to.site.origin.given) {
      return false;
    }
    const Offset first = Offset{from.row} * k_;
    // A row that is full of ties with lower ids would have had neither of the two.
    if (job_.exclude_self && (job_.distances[first + k_ - 1] != 0 ||
                              job_.ids[first + k_ - 1] >= lesser(from.row, to.row))) {
      return false;
    }
    std::copy_n(job_.ids + first, k_, job_.ids + Offset{to.row} * k_);
    std::copy_n(job_.distances + first, k_, job_.distances + Offset{to.row} * k_);
    return true;
  }

  const Lanes<T>& limits() const { return best_[k_ - 1]; }

  /// `Image::widened` for each lane, and -1 for those that sit the image out.
  void update_reach() {
    if (is_plain_) {
      reach_ = limits();
    } else {
      reach_ = simd::select(is_active_, limits() * factors_ + extras_, Lanes<T>{} - 1);
    }
  }

  void enter_image(const Steps<D>& steps, unsigned lanes) {
    is_active_ = mask_of<T>(lanes);
    surely_nearest_ = Lanes<T>{} + infinity<T>();
    rough_site_ = nullptr;
    for_each_lane(lanes, [&](int lane) {
      const Image<T, D>& image = images_[lane] = queries_[lane].site.image(steps);
      packet_.set(lane, image.point);
      factors_[lane] = image.factor();
      extras_[lane] = image.extra();
      surely_nearest_[lane] = queries_[lane].site.surely_nearest(image);
      if (!image.is_exact) rough_site_ = &queries_[lane].site;
    });
    if (rough_site_ != nullptr) defining_.emplace();
    for_each_lane(rough_site_ != nullptr ? lanes : 0,
                  [&](int lane) { defining_->set(lane, queries_[lane].site, steps); });
    update_reach();
  }

  void search(const SlotRange& slots, const Steps<D>& steps, unsigned lanes) {
    const BvhView<Vec<T, D>>& tree = job_.tree;
    enter_image(steps, lanes);
    // The slots around the packet's own give every lane a bound before the walk starts.
    const Index end = lesser(slots.end, tree.size());
    const Index seeds = job_.queries.are_own && steps == Steps<D>{} ? 2 * k_ + lane_count<T> : 0;
    const Index seed_begin = clamped(first_item_ - k_, slots.begin, end);
    const Index seed_end = seed_begin + lesser(seeds, end - seed_begin);
    count_work(seed_end - seed_begin + 1);
    for (Index slot = seed_begin; slot < seed_end && logged_ < log_length; ++slot) offer(slot);

    const bool is_part = slots.begin > 0 || end < tree.size();
    T widest = infinity<T>();
    walk_nearest_first</*OrdersTies=*/false>(
        tree, widest,
        [&](Index node, const Box<T, D>& box) {
          if (is_part && lies_outside(tree, node, slots)) return infinity<T>();
          const Lanes<T> squared_distances = packet_.distances_squared(box);
          const Lanes<T> needed = simd::select(squared_distances <= reach_, squared_distances,
                                               Lanes<T>{} + infinity<T>());
          T least = needed[0];
          for (int lane = 1; lane < lane_count<T>; ++lane) least = lesser<T>(least, needed[lane]);
          return least;
        },
        [&](const Index&, const Vec<T, D>& point) {
          const auto slot = static_cast<Index>(&point - tree.primitives);
          if (slot >= seed_begin && slot < seed_end) return Walk::proceed;
          if (is_part && (slot < slots.begin || slot >= end)) return Walk::proceed;
          if (logged_ == log_length) return Walk::stop;
          if (!offer(slot)) return Walk::proceed;
          widest = reach_[0];
          for (int lane = 1; lane < lane_count<T>; ++lane)
            widest = greater<T>(widest, reach_[lane]);
          return Walk::proceed;
        },
        slots.root);
  }

  /// Whether the last of the log are more ties than a row has room for, in the lanes `is_near`.
  bool has_met_pile(const Masks<T>& is_near) const {
    const int first = logged_ - k_ - 12;
    for (int i = logged_ - 2; i >= first; --i) {
      if (i < 0 || lanes_where(is_near & (log_squared_distances_[i] !=
                                          log_squared_distances_[logged_ - 1])) != 0)
        return false;
    }
    return true;
  }

  /// The defining squared distances of the lanes `is_near`, or NaN where another image is nearer.
  Lanes<T> at_nearest_image(Index slot, const Masks<T>& is_near, Lanes<T> squared_distances) const {
    const Domain<T, D>& domain = job_.tree.domain;
    const Vec<T, D>& point = job_.tree.primitives[slot];
    if (rough_site_ != nullptr) {
      squared_distances = defining_->distances_squared(rough_site_->system->lattice,
                                                       rough_site_->unwrap(domain, slot, point));
    }
    for_each_lane(lanes_where(is_near & ~(squared_distances < surely_nearest_)), [&](int lane) {
      const Site<T, D>& site = queries_[lane].site;
      squared_distances[lane] =
          site.squared_distance_if_nearest(site.unwrap(domain, slot, point), images_[lane]);
    });
    return squared_distances;
  }

  /// Returns whether any lane may have taken the point in `slot`.
  bool offer(Index slot) {
    const Vec<T, D>& point = job_.tree.primitives[slot];
    Lanes<T> squared_distances = packet_.distances_squared(point);
    Masks<T> is_near = squared_distances <= reach_;
    if (lanes_where(is_near) == 0) return false;
    if ((logged_ & 31) == 31 && has_met_pile(is_near)) {
      logged_ = log_length;
      return false;
    }

    if (job_.exclude_self) is_near &= excluded_ != job_.tree.permutation[slot];
    // NaN is within no limit, not even an infinite one, and `lesser` passes over it.
    if (job_.exclude_self || !is_plain_) {
      if (!is_plain_) squared_distances = at_nearest_image(slot, is_near, squared_distances);
      squared_distances =
          simd::select(is_near, squared_distances, Lanes<T>{} + static_cast<T>(NAN));
    }
    log_squared_distances_[logged_] = squared_distances;
    log_slots_[logged_++] = slot;
    Lanes<T> here = limits();
    for (int j = k_ - 1; j > 0; --j) {
      const Lanes<T> before = best_[j - 1];
      best_[j] = simd::greater(simd::lesser(here, squared_distances), before);
      here = before;
    }
    best_[0] = simd::lesser(here, squared_distances);
    update_reach();
    return true;
  }

  /// Writes the rows from the log. Returns the lanes whose rows are wrong, for too many ties.
  unsigned write_rows() {
    Neighbor<T> found[8][2 * largest_shared_k];
    int counts[8] = {};
    unsigned overflowed = 0;
    for (int i = 0; i < logged_; ++i) {
      const Lanes<T> squared_distances = log_squared_distances_[i];
      const Index id = job_.tree.permutation[log_slots_[i]];
      for_each_lane(lanes_where(squared_distances <= limits()) & ~overflowed, [&](int lane) {
        found[lane][counts[lane]++] = {id, squared_distances[lane]};
        if (counts[lane] == 2 * largest_shared_k) overflowed |= 1U << lane;
      });
    }
    for_each_lane(with_rows_ & ~overflowed,
                  [&](int lane) { write_row(lane, found[lane], counts[lane]); });
    return overflowed;
  }

  /// Counting who comes first has no branch to mispredict, which a sort of so few is made of.
  void write_row(int lane, const Neighbor<T>* found, int count) const {
    Index* ids = job_.ids + Offset{queries_[lane].row} * k_;
    T* distances = job_.distances + Offset{queries_[lane].row} * k_;
    for (int i = 0; i < count; ++i) {
      const auto [id, squared_distance] = found[i];
      int rank = 0;
      for (int j = 0; j < count; ++j) {
        const Neighbor<T>& other = found[j];
        rank += (other.distance_squared < squared_distance) |
                ((other.distance_squared == squared_distance) & (other.id < id));
      }
      if (rank >= k_) continue;
      ids[rank] = id;
      distances[rank] = root(squared_distance);
    }
    for (int rank = count; rank < k_; ++rank) {
      ids[rank] = no_id;
      distances[rank] = infinity<T>();
    }
  }

  const FindRow<Vec<T, D>, Cpu>& job_;
  Index first_item_;
  int k_;
  bool is_plain_;
  Query queries_[8];
  unsigned with_rows_ = 0;  ///< The lanes that have a row to write.
  unsigned ignoring_wraps_ = 0;
  Masks<T> excluded_{};  ///< The id that `exclude_self` leaves out of each lane.

  // These describe the image that is being searched.
  Image<T, D> images_[8];
  Packet<T, D> packet_;
  Masks<T> is_active_{};
  Lanes<T> factors_{}, extras_{}, reach_{};
  const Site<T, D>* rough_site_ = nullptr;  ///< That of some lane whose distances are rough.
  std::optional<PacketImage<T, D>> defining_;
  /// From this squared distance on, a lane works out whether this image of the point is its
  /// nearest.
  Lanes<T> surely_nearest_{};

  int logged_ = 0;
  Lanes<T> best_[largest_shared_k];
  Lanes<T> log_squared_distances_[log_length];
  Index log_slots_[log_length];
};

template <class T, int D>
void find_rows_together(const Cpu& backend, const FindRow<Vec<T, D>, Cpu>& job) {
  for_each_packet<T>(backend, job.queries.size(),
                     [&](std::size_t first_item) { PacketNearest<T, D>(job, first_item).run(); });
}

}  // namespace mortree::detail
