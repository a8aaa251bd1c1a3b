#pragma once

#include <mortree/detail/group.cuh>

#include "query/group_nearest.cuh"
#include "query/knn.hpp"

namespace mortree::detail {

/// Hands out a group's candidates 32 slots at a time: its own and those around it first, for a
/// bound, and then the leaves that any lane still needs, nearer child first.
template <class T, int D, bool IsWhole>
class NearestSlots {
 public:
  /// Takes about `seeds` slots around the 32 from `first_slot` first.
  __device__ NearestSlots(const BvhView<Vec<T, D>>& tree, const SlotRange& slots, Index first_slot,
                          int seeds)
      : nodes_(tree.nodes),
        slot_begin_(slots.begin),
        slot_end_(slots.end),
        seed_begin_(greater(first_slot - (seeds - 32) / 2, slots.begin)),
        seed_end_(seed_begin_ + lesser(seeds, lesser(tree.size(), slots.end) - seed_begin_)),
        next_(seed_begin_),
        end_(seed_end_),
        stacked_(slots.root) {}

  __device__ bool is_seeding() const { return !has_started_; }
  __device__ bool has_overflowed() const { return depth_ > 32; }

  /// Whether a slot has been handed out before.
  __device__ bool is_repeat(Index slot) const {
    return has_started_ && seed_begin_ <= slot && slot < seed_end_;
  }

  /// False at the end.
  __device__ bool next(const Vec<T, D>& point, T limit, Index& first, Index& end) {
    if (next_ >= end_ && !find_leaf(point, limit)) return false;
    first = next_;
    end = next_ += lesser(32, end_ - next_);
    return true;
  }

 private:
  __device__ bool find_leaf(const Vec<T, D>& point, T limit) {
    has_started_ = true;
    while (depth_ > 0) {
      Index index = __shfl_sync(all_lanes, stacked_, --depth_);
      Node<T, D> node = nodes_[index];
      Node<T, D> left = nodes_[index + 1];
      bool is_needed = any_lane(distance_squared(point, node.box) <= limit);
      // Reading a few leaves whole costs less than choosing among them.
      while (is_needed && node.skip - index > 7) {
        const Node<T, D> right = nodes_[left.skip];
        const T to_left = distance_squared(point, left.box);
        const T to_right = distance_squared(point, right.box);
        const unsigned need_left =
            __ballot_sync(all_lanes, to_left <= limit && (IsWhole || right.first > slot_begin_));
        const unsigned need_right =
            __ballot_sync(all_lanes, to_right <= limit && (IsWhole || right.first < slot_end_));
        const unsigned prefer_right = __ballot_sync(all_lanes, to_right < to_left);
        const bool goes_right =
            (!IsWhole && need_left == 0) ||
            __popc(need_right & prefer_right) > __popc(need_left & ~prefer_right);
        if (need_left != 0 && need_right != 0) {
          if (lane() == depth_) stacked_ = goes_right ? index + 1 : left.skip;
          if (++depth_ > 32) return false;
        }
        is_needed = (need_left | need_right) != 0;
        index = goes_right ? left.skip : index + 1;
        node.skip = goes_right ? right.skip : left.skip;
        node.first = goes_right ? right.first : left.first;
        left = nodes_[index + 1];
      }
      if (!is_needed) continue;
      next_ = greater(node.first, slot_begin_);
      end_ = lesser(nodes_[node.skip].first, slot_end_);
      if (seed_begin_ <= next_ && end_ <= seed_end_) continue;
      return true;
    }
    return false;
  }

  const Node<T, D>* nodes_;
  Index slot_begin_, slot_end_;
  Index seed_begin_, seed_end_;
  Index next_, end_;
  Index stacked_;  ///< Lane i holds entry i of the warp's stack, which starts with the root.
  int depth_ = 1;
  bool has_started_ = false;
};

template <class T, int D>
__device__ __noinline__ void find_row_alone(const FindRow<Vec<T, D>, Cuda>& job, Index item) {
  job(item);
}

template <bool IsPlain, class T, int D, int K, class Candidates>
__device__ void search_image(const FindRow<Vec<T, D>, Cuda>& job, const Site<T, D>& site,
                             const SlotRange& range, const Steps<D>& steps, bool is_active,
                             Index excluded, GroupNearest<T, K>& nearest, Candidates window) {
  if (lesser(range.end, job.tree.size()) <= range.begin) return;
  const Image<T, D> image = site.image(steps);
  const Vec<T, D> point = image.point;
  const T factor = image.factor();
  const T extra = image.extra();
  const auto limit = [&] {
    if constexpr (IsPlain)
      return nearest.limit();
    else
      return is_active ? std::fma(nearest.limit(), factor, extra) : -1;
  };
  const T surely_nearest = image.is_exact ? site.surely_nearest(image) : -1;

  Reach<T, D> reach(point, limit());
  const bool has_seeds = job.queries.are_own && steps == Steps<D>{};
  NearestSlots<T, D, IsPlain> slots(job.tree, range, static_cast<Index>(block_first_item()),
                                    has_seeds ? (K < 16 ? 32 : greater(64, 2 * K)) : 0);
  for (bool has_more = true; has_more || !window.is_empty();) {
    Index first = 0;
    Index end = 0;
    has_more = has_more && slots.next(point, limit(), first, end);
    if (has_more) {
      window.add(first, end, [&](const Candidate<T, D>& other, Index slot) {
        return !slots.is_repeat(slot) && reach.touches(other.point);
      });
      if (!window.is_full() && !slots.is_seeding()) continue;
    }

    // A little generous; `offer` gets the exact distance.
    const T high = std::fma(limit(), 1 + rounding_bound<T>(), band_around(T(0), T(0)).high);
    Hits hits(window.negatives(
        [&](const Candidate<T, D>& other) { return rough_excess(point, other.point, high); }));
    while (any_lane(hits.any())) {
      bool is_real = hits.any();
      const int position = hits.take();
      const Candidate<T, D> other = window[position];
      T square = distance_squared(point, other.point);
      if constexpr (!IsPlain) {
        if (is_real && square >= surely_nearest) {
          square = site.square_if_nearest(
              site.unwrap(job.tree.domain, window.slot(position), other.point), image);
          is_real = square >= 0;
        }
      }
      nearest.offer(is_real && other.id != excluded, other.id, square);
    }
    window.advance();
    reach.narrow(limit());
  }
  if (slots.has_overflowed()) nearest.give_up();
}

/// Up to this size, trying each point of a system once beats a walk for each image.
inline constexpr Index small_system = 128;

/// Returns whether this lane's system was that small.
template <class T, int D, int K>
__device__ bool search_small_system(const BvhView<Vec<T, D>>& tree, const Site<T, D>& site,
                                    bool is_live, Index excluded, GroupNearest<T, K>& nearest) {
  const SlotRange slots = site.slots();
  const bool is_small = is_live && slots.end - slots.begin <= small_system;
  const Index size = is_small ? slots.end - slots.begin : 0;
  const bool is_periodic = is_small && site.system->lattice.half_height < infinity<T>();
  for (Index i = 0; any_lane(i < size); ++i) {
    Index id = excluded;
    Vec<T, D> way{};
    if (i < size) {
      const Index slot = slots.begin + i;
      id = tree.permutation[slot];
      way = site.unwrap(tree.domain, slot, tree.primitives[slot]).given - site.origin.given;
      const Lattice<T, D>& lattice = site.system->lattice;
      if (is_periodic) way = lattice.shifted(way, lattice.nearest_shift(way));
    }
    nearest.offer(id != excluded, id, length_squared(way));
  }
  return is_small;
}

/// As many as shared memory holds. Registers go to blocks in fours, and only the plain form has
/// few enough to round up.
template <class T, int K, bool IsPlain>
inline constexpr int resident_groups = most_resident_blocks(
    (227 * 1024 / (GroupNearest<T, K>::log_bytes + 650 * int{sizeof(T)}) + (IsPlain ? 3 : 0)) / 4 *
    4);

template <bool IsPlain, class T, int D, int K>
__global__ void __launch_bounds__(32, resident_groups<T, K, IsPlain>)
    find_group_rows(const __grid_constant__ FindRow<Vec<T, D>, Cuda> job) {
  extern __shared__ uint4 shared_memory[];
  __shared__ typename Window<T, D, !IsPlain>::Storage storage;
  const Window<T, D, !IsPlain> window(job.tree.primitives, job.tree.permutation, storage);
  BvhView<Vec<T, D>> tree = job.tree;
  if constexpr (IsPlain) tree.domain = {};
  const auto self = job.queries.at(tree, group_item());
  GroupNearest<T, K> nearest(shared_memory, job.k, self.is_live ? job.square : -1);
  const Index excluded = job.exclude_self ? self.row : no_id;

  // At home in one cell where nothing was wrapped, distances are plain ones.
  const bool starts_plain =
      IsPlain || (tree.domain.system_of == nullptr && !any_lane(self.site.wraps != 0));
  if (starts_plain && any_lane(self.is_live)) {
    search_image<true>(job, Site<T, D>::in_open_space(self.site.point), {}, {}, self.is_live,
                       excluded, nearest, window);
  }
  if constexpr (!IsPlain) {
    // Reading it again leaves the registers to the plain search.
    asm volatile("" ::: "memory");
    const auto again = job.queries.at(tree, group_item());
    const Site<T, D>& site = again.site;
    // From half the cell on, a point at home may have a nearer image.
    if (starts_plain && again.is_live && nearest.limit() >= site.surely_nearest(site.image({})))
      nearest.give_up();
    const bool is_done = search_small_system(tree, site, again.is_live, excluded, nearest);
    for_each_shared_image<false>(
        site, again.is_live && !is_done,
        [&] { return nearest_images(tree, site, nearest.limit()); },
        [&](const SlotRange& slots, const Steps<D>& steps, bool is_active) {
          search_image<false>(job, site, slots, steps, is_active, excluded, nearest, window);
        },
        !starts_plain);
  }

  nearest.write_rows(self.row, job.ids, job.distances);
  if (nearest.has_given_up() && self.row != no_id) {
    find_row_alone<T, D>(job, static_cast<Index>(group_item()));
  }
}

template <bool IsPlain, int K, class T, int D>
void launch_nearest(const Cuda& backend, const FindRow<Vec<T, D>, Cuda>& job) {
  constexpr int bytes = GroupNearest<T, K>::log_bytes;
  const auto kernel = find_group_rows<IsPlain, T, D, K>;
  if constexpr (bytes > 40 * 1024) {
    if (cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes) !=
        cudaSuccess) {
      cudaGetLastError();  // This card has too little shared memory.
      return for_each(backend, job.queries.size(), job);
    }
  }
  const auto groups = static_cast<unsigned>((job.queries.size() + 31) / 32);
  kernel<<<groups, 32, bytes, backend.stream()>>>(job);
  check_launch("find_group_rows");
}

template <class T, int D>
void find_rows_together(const Cuda& backend, const FindRow<Vec<T, D>, Cuda>& job) {
  const bool is_plain = job.tree.domain.systems == nullptr;
  if (job.k > 32)
    return is_plain ? launch_nearest<true, 64>(backend, job)
                    : launch_nearest<false, 64>(backend, job);
  if (job.k > 16)
    return is_plain ? launch_nearest<true, 32>(backend, job)
                    : launch_nearest<false, 32>(backend, job);
  if (!is_plain) return launch_nearest<false, 16>(backend, job);
  if (job.k > 8) return launch_nearest<true, 16>(backend, job);
  launch_nearest<true, 8>(backend, job);
}

}  // namespace mortree::detail
