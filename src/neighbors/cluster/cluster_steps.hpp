#pragma once

#include <limits>
#include <type_traits>

#include <mortree/detail/neighbors/tree_search.hpp>

#include "neighbors/cluster/cluster_walks.hpp"

// Friends-of-friends, and DBSCAN (Ester, Kriegel, Sander and Xu 1996), by a lock-free union-find.
//
//   1. Each point starts as a set of its own. For DBSCAN, those with too few neighbours drop out,
//      and each node notes its lowest-id core point.
//   2. Each core point joins its core neighbours in earlier slots. The GPU has kernels of its own
//      for this step, in cluster_warp.cuh.
//   3. Each core point finds its root, and any other takes that of its lowest-id core neighbour.
//   4. Each group flags its lowest id, and a scan of the flags ranks those into labels.
//
// A point whose walk in one of the first three steps runs out of its budget is *put off*. The next
// launch shares all its threads among those points, and each walks a part of the slots.
//
// The sets do not depend on the order of the joins, so the labels are the same on every run. Sets
// are kept by slot, so that neighbours are near in memory. Only the last step goes by id.
namespace mortree::detail {

enum class ClusterStep {
  start,
  find_core,
  link,
  find_border,
  find_root,
  flag_lowest,
  count_flags,
  write_label
};

/// Picks the one of two slots that has the lower id. Either may be `no_id`.
struct LowerId {
  const Index* ids;

  MORTREE_HOST_DEVICE Index operator()(Index a, Index b) const {
    return a == no_id || (b != no_id && ids[b] < ids[a]) ? b : a;
  }
};

/// The arrays of one call, and the work of each step for one slot.
template <class T, int D, class Backend>
struct Clustering {
  /// The steps that a walk may take alone, several times what it needs among evenly spread points.
  /// One thread of the CPU is a far larger share of its machine.
  static constexpr Offset least_budget = std::is_same_v<Backend, Cpu> ? 32768 : 4096;
  static constexpr Offset no_budget = std::numeric_limits<Offset>::max();

  TreeSearch<Vec<T, D>, Backend> search;  ///< Its rows and names are slots.
  Index size;
  Index min_points;
  Offset count_budget;  ///< For the walks whose work grows with `min_points`.
  Cores cores;
  /// By slot, or `no_id` for noise. Before that, it has the count of a point that was put off, then
  /// the scratch of `link_all`, and then a border point's core neighbour.
  Index* roots;
  Index* lowest_ids;  ///< The lowest id in each root's group.
  /// A bit for each id that is the lowest of its group, so that looking one up stays in the cache.
  std::uint32_t* lowest_flags;
  Index* flags_before;  ///< The number of flags before each word, and then their total.
  Index* put_off_count;
  Index* labels;  ///< Until the last step, the slots that were put off.
  Index* label_count;

  /// As for other self queries, a tree that has outgrown the output gives nothing.
  MORTREE_HOST_DEVICE bool is_live(Index slot) const {
    return slot < tree().size() && tree().size() <= size;
  }
  MORTREE_HOST_DEVICE const BvhView<Vec<T, D>>& tree() const { return search.tree; }
  MORTREE_HOST_DEVICE Ball<T, D> ball_at(Index slot) const {
    return search.ball(static_cast<std::size_t>(slot));
  }
  MORTREE_HOST_DEVICE void put_off(Index slot) const {
    labels[fetch_add(*put_off_count, 1)] = slot;
  }

  MORTREE_HOST_DEVICE void find_core(Index slot) const {
    cores.sets.parents[slot] = no_id;
    const Ball<T, D> ball = ball_at(slot);
    if (!ball.is_live) return;
    ClusterWalk<T, D> walk(tree(), ball, ball.site.slots(), count_budget);
    if (walk.holds(slot, min_points)) {
      cores.sets.parents[slot] = slot;
    } else if (walk.is_spent()) {
      roots[slot] = 0;
      put_off(slot);
    }
  }

  MORTREE_HOST_DEVICE void start(Index slot) const {
    lowest_ids[slot] = max_count;
    if (slot <= size / 32) lowest_flags[slot] = 0;
    if (slot == 0) *put_off_count = 0;
    if (min_points == 1) cores.sets.parents[slot] = slot;
  }

  MORTREE_HOST_DEVICE void link(Index slot) const {
    if (!is_live(slot) || !cores.has(slot)) return;
    Ball<T, D> ball = ball_at(slot);
    if (!ball.is_live) return;
    if (repeats_last(slot, ball.site)) {
      cores.sets.join(slot, slot - 1);
      return;
    }
    keep_nearest_images(ball);
    ClusterWalk<T, D> walk(tree(), ball, ball.site.slots(), least_budget);
    walk.link(slot, cores);
    // The GPU may walk for a point twice, so a mark keeps it from being listed again.
    if (!walk.is_spent() || lowest_ids[slot] == no_id) return;
    lowest_ids[slot] = no_id;
    put_off(slot);
  }

  /// Whether a wrapped point is a copy of the one before it, which then makes the links of both. If
  /// eps is within the margin of rough distances, not even a pile of copies is a clique.
  MORTREE_HOST_DEVICE bool repeats_last(Index slot, const Site<T, D>& site) const {
    return site.meets_wraps && slot > site.slots().begin &&
           site.unwrap(tree().domain, slot - 1, tree().primitives[slot - 1]).given ==
               site.origin.given;
  }

  MORTREE_HOST_DEVICE void find_border(Index slot) const {
    if (!is_live(slot) || cores.has(slot)) return;
    roots[slot] = no_id;
    Ball<T, D> ball = ball_at(slot);
    if (!ball.is_live) return;
    keep_nearest_images(ball);
    ClusterWalk<T, D> walk(tree(), ball, ball.site.slots(), count_budget);
    roots[slot] = walk.lowest_core(cores);
    if (walk.is_spent()) put_off(slot);
  }

  /// Does one part of a step for a point that was put off.
  template <ClusterStep Step>
  MORTREE_HOST_DEVICE void finish(Index slot, Index part, Index parts) const {
    if (Step == ClusterStep::link && part == 0) lowest_ids[slot] = max_count;
    Ball<T, D> ball = ball_at(slot);
    if (Step != ClusterStep::find_core) keep_nearest_images(ball);
    const SlotRange slots = part_of(tree(), ball.site.slots(), part, parts);
    if (slots.begin == slots.end) return;
    ClusterWalk<T, D> walk(tree(), ball, slots, no_budget);
    if constexpr (Step == ClusterStep::find_core) {
      const Offset found = walk.count(min_points, 0).sure;
      const Index before = fetch_change(roots[slot], [&](Index sum) {
        return static_cast<Index>(lesser<Offset>(sum + found, min_points));
      });
      if (before + found >= min_points) store_relaxed(&cores.sets.parents[slot], slot);
    } else if constexpr (Step == ClusterStep::link) {
      walk.link(slot, cores);
    } else {
      const Index found = walk.lowest_core(cores);
      fetch_change(roots[slot],
                   [&](Index best) { return LowerId{tree().permutation}(best, found); });
    }
  }

  MORTREE_HOST_DEVICE void find_root(Index slot) const {
    if (!is_live(slot)) return;
    const Index core = cores.has(slot) ? slot : roots[slot];
    const Index root = roots[slot] = core == no_id ? no_id : cores.sets.find(core);
    if (root != no_id) lower_to(&lowest_ids[root], tree().permutation[slot]);
  }

  MORTREE_HOST_DEVICE void flag_lowest(Index slot) const {
    const Index id = lowest_ids[slot];
    if (id != max_count) set_bits(&lowest_flags[id / 32], 1U << id % 32);
  }

  MORTREE_HOST_DEVICE void count_flags(Index word) const {
    flags_before[word] = word <= size / 32 ? count_ones(lowest_flags[word]) : 0;
  }

  MORTREE_HOST_DEVICE void write_label(Index slot) const {
    Index label = is_live(slot) ? roots[slot] : no_id;
    if (label != no_id) {
      const Index id = lowest_ids[label];
      label = flags_before[id / 32] + count_ones(lowest_flags[id / 32] & ((1U << id % 32) - 1));
    }
    labels[is_live(slot) ? tree().permutation[slot] : slot] = label;
    if (slot == 0) *label_count = flags_before[size / 32 + 1];
  }
};

template <ClusterStep Step, class Job>
struct RunClusterStep {
  Job job;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    if constexpr (Step == ClusterStep::start) job.start(slot);
    if constexpr (Step == ClusterStep::find_border) job.find_border(slot);
    if constexpr (Step == ClusterStep::find_core) job.find_core(slot);
    if constexpr (Step == ClusterStep::link) job.link(slot);
    if constexpr (Step == ClusterStep::find_root) job.find_root(slot);
    if constexpr (Step == ClusterStep::flag_lowest) job.flag_lowest(slot);
    if constexpr (Step == ClusterStep::count_flags) job.count_flags(slot);
    if constexpr (Step == ClusterStep::write_label) job.write_label(slot);
  }
};

/// Shares so many threads among the points that a step has put off.
template <ClusterStep Step, class Job>
struct FinishClusterStep {
  Job job;
  Index threads;

  MORTREE_HOST_DEVICE void operator()(Index thread) const {
    const Index points = *job.put_off_count;
    if (points == 0) return;
    // Parts of under 64 slots would spend their time on the way down. Consecutive threads take the
    // same part, of points that are likely to lie close together.
    const Index parts = greater(1, lesser(threads / points, job.size / 64));
    for (Offset task = thread; task < Offset{points} * parts; task += threads) {
      job.template finish<Step>(job.labels[task % points], static_cast<Index>(task / points),
                                parts);
    }
  }
};

}  // namespace mortree::detail
