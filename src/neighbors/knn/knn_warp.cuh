#pragma once

#include <mortree/detail/neighbors/reach.cuh>
#include <mortree/detail/neighbors/warp_queries.cuh>
#include <mortree/detail/neighbors/warp_window.cuh>

#include "neighbors/knn/knn.hpp"
#include "neighbors/knn/nearest_slots.cuh"
#include "neighbors/knn/warp_nearest.cuh"

// The k nearest on the GPU, for 32 queries that lie close together. A block is one warp.
//
// NearestSlots hands out candidates, the likeliest first, and those in the warp's Reach are
// gathered into windows. Each lane tests a window roughly against its limit, the k-th distance so
// far, and offers its hits to a WarpNearest with their exact distances. The limits then fall, and
// the reach with them. Only what is beyond a lane's limit is ever kept from it, so its row is
// exact.
//
// In a periodic cell, home comes first, and the limits that it leaves decide the other images. Home
// is searched as open space if that is likely to do, and again by the lanes for which it did not.
//
// A lane *gives up* on meeting what this kernel is not made for: a pile of ties, or a walk that is
// too long or too deep. Its row is left for a team.
namespace mortree::detail {

/// The steps of one image's walk: several times what a warp among even points takes.
__device__ inline int shared_walk_budget(int k) { return 200 + 6 * k; }

/// Not inlined, so that the lone walk takes none of the kernel's registers.
template <class T, int D>
__device__ __noinline__ void find_row_alone(const FindRow<Vec<T, D>, Cuda>& job, Index item) {
  job(item);
}

/// Offers each active lane the points of one image of one system. With IsPlain, the image's
/// distances are taken as they are.
template <bool IsPlain, class T, int D, class Nearest, class Candidates>
__device__ void search_image(const FindRow<Vec<T, D>, Cuda>& job, const Site<T, D>& site,
                             const SlotRange& range, const Steps<D>& steps, bool is_active,
                             Index excluded, Nearest& nearest, Candidates window) {
  if (lesser(range.end, job.tree.size()) <= range.begin) return;
  const Image<T, D> image = site.image(steps);
  const Vec<T, D> point = image.point;
  const T factor = image.factor();
  const T extra = image.extra();
  // The lane's limit as a rough squared distance: `Image::widened`.
  const auto limit = [&] {
    if constexpr (IsPlain)
      return nearest.limit();
    else
      return is_active ? std::fma(nearest.limit(), factor, extra) : -1;
  };
  const T surely_nearest = image.is_exact ? site.surely_nearest(image) : -1;

  Reach<T, D> reach(point, limit());
  // In registers, the reach's boxes would be spilled, to a slower place than this.
  __shared__ Region<T, D> region;
  __syncwarp();
  if (lane() == 0) region = reach;
  __syncwarp();
  const bool has_seeds = job.queries.are_own && steps == Steps<D>{};
  NearestSlots<T, D, IsPlain> slots(job.tree, range, static_cast<Index>(block_first_item()),
                                    has_seeds ? Nearest::seeds : 0, shared_walk_budget(job.k));
  for (bool has_more = true; has_more || !window.is_empty();) {
    Index first = 0;
    Index end = 0;
    has_more = has_more && slots.next(point, limit(), region, first, end);
    if (has_more) {
      window.add(first, end, [&](const Candidate<T, D>& other, Index /*slot*/) {
        return region.touches(other.point);
      });
      if (!window.is_full() && !slots.is_past_seeds()) continue;
    }

    using Offer = typename Nearest::Offer;
    const auto offer_at = [&](int position, bool is_real) {
      const Candidate<T, D> other = window[position];
      T squared_distance = distance_squared(point, other.point);
      if constexpr (!IsPlain) {
        if (is_real && squared_distance >= surely_nearest) {
          squared_distance = site.squared_distance_if_nearest(
              site.unwrap(job.tree.domain, window.slot(position), other.point), image);
          is_real = squared_distance >= 0;
        }
      }
      return Offer{is_real && other.id != excluded, other.id, squared_distance};
    };

    // Most seeds are pushed out again by later ones, so they set the limit before any is logged.
    const bool is_merged = IsPlain && slots.is_seeding();
    __syncwarp();
#pragma unroll 1
    for (int at = 0; is_merged && at < window.size(); at += 8) {
      nearest.merge_eight([&](int turn) { return offer_at(at + turn, at + turn < window.size()); });
    }

    // A candidate at the limit must have a negative excess. Its sum of squares is out by 3u, the
    // fused one by 2u and this product by u, of the 16u allowed. The last term covers underflow and
    // zero.
    const T high = std::fma(limit(), 1 + rounding_bound<T>(), band_around(T(0), T(0)).high);
    Hits hits(window.negatives(
        [&](const Candidate<T, D>& other) { return rough_excess(point, other.point, high); }));
    const auto next = [&] {
      const bool is_real = hits.any();
      return offer_at(hits.take(), is_real);
    };
    nearest.take(greatest_of_lanes(hits.count()), next, is_merged);
    window.advance();
    reach.narrow(limit());
    if (lane() == 0) {
      region.sizes[0] = reach.sizes[0];
      region.sizes[1] = reach.sizes[1];
    }
    __syncwarp();
  }
  if (slots.has_overflowed()) nearest.give_up();
}

/// Up to this size, trying each point of a system once beats a walk for each image.
inline constexpr Index small_system = 128;

/// Offers a lane each point of its system at its nearest image, if the system is small. Returns
/// whether it was.
template <class T, int D, class Nearest>
__device__ bool search_small_system(const BvhView<Vec<T, D>>& tree, const Site<T, D>& site,
                                    bool is_live, Index excluded, Nearest& nearest) {
  const SlotRange slots = site.slots();
  const bool is_small = is_live && slots.end - slots.begin <= small_system;
  const Index size = is_small ? slots.end - slots.begin : 0;
  const bool is_periodic = is_small && site.system->lattice.half_height < infinity<T>();
  Index i = 0;
  nearest.take(greatest_of_lanes(size), [&] {
    Index id = excluded;
    Vec<T, D> way{};
    if (i < size) {
      const Index slot = slots.begin + i;
      id = tree.permutation[slot];
      way = site.unwrap(tree.domain, slot, tree.primitives[slot]).given - site.origin.given;
      const Lattice<T, D>& lattice = site.system->lattice;
      if (is_periodic) way = lattice.separation(way, lattice.steps_to_nearest(way)).displacement;
    }
    ++i;
    return typename Nearest::Offer{id != excluded, id, length_squared(way)};
  });
  return is_small;
}

inline constexpr int few_lanes = 4;

/// After a plain search of home, returns whether this lane has to search there again. The site is
/// narrowed for the others.
template <class T, int D, class Nearest>
__device__ bool must_repeat_home(Site<T, D>& site, T squared_radius, Nearest& nearest) {
  const T limit = nearest.limit();
  if (limit >= 0) site.narrow(root(limit));
  // From half the cell on, a point at home may have a nearer image.
  const bool repeats =
      limit >= 0 && (site.has_wraps() || limit >= site.surely_nearest(site.image({})));
  const unsigned repeating = __ballot_sync(all_lanes, repeats);
  if (!repeats) return false;
  // A team is quicker for a few, which may be far from all else, and its margins are tighter.
  const Image<T, D> home = site.image({});
  if (__popc(repeating) <= few_lanes || home.extra() > limit) {
    nearest.give_up();
    return false;
  }
  // The k that were found are still that near, but for rounding.
  nearest.restart(lesser(squared_radius, band_around(root(limit), home.margin).high));
  return true;
}

/// The blocks on a multiprocessor, for launch bounds: as many as shared memory holds, at a log and
/// about 650 scalars each. Registers go to blocks in fours, and only the plain form needs few
/// enough to round up.
template <class T, int K, bool IsPlain>
inline constexpr int resident_nearest_warps =
    card::resident_blocks((card::limits.shared_kilobytes * 1024 /
                               (WarpNearest<T, K, IsPlain>::log_bytes + 650 * int{sizeof(T)}) +
                           (IsPlain ? 3 : 0)) /
                              4 * 4,
                          32);

template <bool IsPlain, class T, int D, int K>
__global__ void __launch_bounds__(32, resident_nearest_warps<T, K, IsPlain>)
    find_warp_rows(const __grid_constant__ FindRow<Vec<T, D>, Cuda> job) {
  extern __shared__ uint4 shared_memory[];
  __shared__ typename Window<T, D, !IsPlain>::Storage storage;
  const Window<T, D, !IsPlain> window(job.tree.primitives, job.tree.permutation, storage);
  BvhView<Vec<T, D>> tree = job.tree;
  if constexpr (IsPlain) tree.domain = {};
  const auto self = job.queries.at(tree, lane_item());
  WarpNearest<T, K, IsPlain> nearest(shared_memory, job.k, self.is_live ? job.squared_radius : -1);
  const Index excluded = job.excluded_from(self.row);

  // At home in one cell, distances are plain ones unless a point was wrapped.
  const bool starts_plain =
      IsPlain || (tree.domain.system_of == nullptr &&
                  __popc(__ballot_sync(all_lanes, self.site.is_wrapped)) <= few_lanes &&
                  !any_lane(self.site.meets_wraps && !self.site.system->has_clear_places()));
  if (starts_plain && any_lane(self.is_live)) {
    search_image<true>(job, Site<T, D>::in_open_space(self.site.point), {}, {}, self.is_live,
                       excluded, nearest, window);
  }
  if constexpr (!IsPlain) {
    // Reading the query again leaves the registers to the plain search.
    asm volatile("" ::: "memory");
    const auto again = job.queries.at(tree, lane_item());
    Site<T, D> site = again.site;
    const bool needs_home = !starts_plain || must_repeat_home(site, job.squared_radius, nearest);
    const bool is_done = search_small_system(tree, site, again.is_live, excluded, nearest);
    for_each_shared_image<false>(
        site, again.is_live && !is_done,
        [&] { return nearest_images(site, nearest.limit(), job.queries.fault); },
        [&](const SlotRange& slots, const Steps<D>& steps, bool is_active) {
          search_image<false>(job, site, slots, steps,
                              is_active && (needs_home || steps != Steps<D>{}), excluded, nearest,
                              window);
        },
        any_lane(needs_home));
  }

  nearest.write_rows(self.row, job.ids, job.distances);
  // Many lanes in one pile all take the same lone walk, for less than a team spends on one.
  const bool is_in_pile = __popc(__ballot_sync(all_lanes, nearest.has_met_pile())) >= 8;
  if (!nearest.has_given_up() || self.row == no_id) return;
  const auto item = static_cast<Index>(lane_item());
  is_in_pile ? find_row_alone<T, D>(job, item) : job.leave_unfinished(self.row, item);
}

/// Returns false if this card has too little shared memory.
template <bool IsPlain, int K, class T, int D>
bool launch_nearest(const Cuda& backend, const FindRow<Vec<T, D>, Cuda>& job) {
  constexpr int bytes = WarpNearest<T, K, IsPlain>::log_bytes;
  const auto kernel = find_warp_rows<IsPlain, T, D, K>;
  // A block gets 48 kB without asking, of which its window takes some.
  if constexpr (bytes > 40 * 1024) {
    if (cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes) !=
        cudaSuccess) {
      cudaGetLastError();
      return false;
    }
  }
  const auto warps = static_cast<unsigned>((job.queries.size() + 31) / 32);
  kernel<<<warps, 32, bytes, stream_of(backend)>>>(job);
  check_launch("find_warp_rows");
  return true;
}

/// Returns whether it could.
template <class T, int D>
bool find_rows_together(const Cuda& backend, const FindRow<Vec<T, D>, Cuda>& job) {
  const bool is_plain = job.tree.domain.systems == nullptr;
  if (job.k > 32)
    return is_plain ? launch_nearest<true, 64>(backend, job)
                    : launch_nearest<false, 64>(backend, job);
  if (job.k > 16)
    return is_plain ? launch_nearest<true, 32>(backend, job)
                    : launch_nearest<false, 32>(backend, job);
  if (!is_plain) return launch_nearest<false, 16>(backend, job);
  if (job.k > 8) return launch_nearest<true, 16>(backend, job);
  return launch_nearest<true, 8>(backend, job);
}

}  // namespace mortree::detail
