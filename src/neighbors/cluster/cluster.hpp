#pragma once

#include <string>

#include <mortree/cluster.hpp>
#include <mortree/detail/neighbors/tree_search.hpp>
#include <mortree/scan.hpp>

#include "core/radius.hpp"
#include "core/union_find.hpp"
#include "shapes/instantiate.hpp"

// Friends-of-friends, and DBSCAN (Ester, Kriegel, Sander and Xu 1996), by a lock-free union-find.
//
//   1. Each point starts as a set of its own. For DBSCAN, those with too few neighbours drop out.
//   2. Each core point joins its core neighbours in earlier slots. The GPU has kernels of its own
//      for this step, in cluster_warp.cuh.
//   3. Each core point finds its root, and any other takes that of its lowest-id core neighbour.
//   4. Each group flags its lowest id, and a scan of the flags ranks those into labels.
//
// The sets do not depend on the order of the joins, so the labels are the same on every run. Sets
// are kept by slot, so that neighbours are near in memory. Only the last step goes by id.
namespace mortree::detail {

/// The arrays of one call, and the work of each step for one slot.
template <class T, int D, class Backend>
struct Clustering {
  TreeSearch<Vec<T, D>, Backend> search;  ///< Its rows and names are slots.
  Index size;
  Index min_points;
  UnionFind sets;     ///< The parent of a point that is not core is `no_id`.
  Index* roots;       ///< By slot, or `no_id` for noise. `link_all` borrows the memory first.
  Index* lowest_ids;  ///< The lowest id in each root's group.
  /// A bit for each id that is the lowest of its group, so that looking one up stays in the cache.
  std::uint32_t* lowest_flags;
  Index* flags_before;  ///< The number of flags before each word, and then their total.
  Index* labels;

  /// As for other self queries, a tree that has outgrown the output gives nothing.
  MORTREE_HOST_DEVICE bool is_live(Index slot) const {
    return slot < tree().size() && tree().size() <= size;
  }
  MORTREE_HOST_DEVICE const BvhView<Vec<T, D>>& tree() const { return search.tree; }
  MORTREE_HOST_DEVICE Ball<T, D> ball_at(Index slot) const {
    return search.ball(static_cast<std::size_t>(slot));
  }
  MORTREE_HOST_DEVICE bool is_core(Index slot) const {
    return min_points <= 1 || load_relaxed(&sets.parents[slot]) != no_id;
  }

  MORTREE_HOST_DEVICE void start(Index slot) const {
    lowest_ids[slot] = max_count;
    if (slot <= size / 32) lowest_flags[slot] = 0;
    sets.parents[slot] = slot;
  }

  MORTREE_HOST_DEVICE void find_core(Index slot) const {
    Index found = 0;
    for_each_in_ball(tree(), ball_at(slot), [&](Index, T, const Steps<D>&) {
      return ++found < min_points ? Walk::proceed : Walk::stop;
    });
    if (found < min_points) sets.parents[slot] = no_id;
  }

  /// Joins a core point to its core neighbours in earlier slots.
  ///
  /// A clique is a node whose points are all core and all neighbours. Each of them joins its
  /// first, so one link into a clique is enough, and none is needed if it is in the group already.
  /// That keeps dense data from costing a test for each pair.
  MORTREE_HOST_DEVICE void link(Index slot) const {
    if (!is_live(slot) || !is_core(slot)) return;
    const Ball<T, D> ball = ball_at(slot);
    if (!ball.is_live) return;
    Steps<D> steps{};
    do {
      link_image(slot, ball, ball.site.image(steps));
    } while (ball.images.advance_from_home(steps));
  }

  MORTREE_HOST_DEVICE void link_image(Index slot, const Ball<T, D>& ball,
                                      const Image<T, D>& image) const {
    const Node<T, D>* nodes = tree().nodes;
    const SlotRange slots = ball.site.slots();
    const T high = image.band(ball.radius, ball.squared_radius).high;
    // A node is a clique if its diagonal is within this. If nothing was wrapped, no pair in a box
    // is farther apart than its corners, as computed. Otherwise the diagonal is a rough distance,
    // between points within two radii of the image's. So the image's margin serves, and the 3u of a
    // radius that their larger coordinates add is within what band.hpp leaves to spare. Doubling is
    // only caution.
    const T squared_diameter =
        ball.site.wraps == 0 ? ball.squared_radius : band_around(ball.radius, 2 * image.margin).low;
    Index root = slot;
    Index clique_end = 0;
    Index index = slots.first_node;
    for (Node<T, D> node = nodes[index]; node.first < slot; node = nodes[index]) {
      if (distance_squared(image.point, node.box) > high) {
        index = node.skip;
        continue;
      }
      if (index >= clique_end && is_clique(node, slots, squared_diameter)) {
        clique_end = node.skip;
        root = sets.find(root);
        if (sets.find(node.first) == root) {
          index = clique_end;
          continue;
        }
      }
      const bool in_clique = index < clique_end;
      if (++index != node.skip) continue;
      const Index end = lesser(nodes[index].first, slot);
      for (Index other = greater(node.first, slots.begin); other < end; ++other) {
        const T rough = distance_squared(image.point, tree().primitives[other]);
        if (rough > high || !is_core(other)) continue;
        if (true_squared_distance(tree(), ball.site, image, other, rough) > ball.squared_radius)
          continue;
        root = sets.join(root, other);
        if (!in_clique) continue;
        index = clique_end;
        break;
      }
    }
  }

  MORTREE_HOST_DEVICE bool is_clique(const Node<T, D>& node, const SlotRange& slots,
                                     T squared_diameter) const {
    if (distance_squared(node.box.min, node.box.max) > squared_diameter) return false;
    const Index end = tree().nodes[node.skip].first;
    return end - node.first >= min_points && slots.begin <= node.first && end <= slots.end;
  }

  MORTREE_HOST_DEVICE void find_root(Index slot) const {
    if (is_live(slot) && is_core(slot)) join_group(slot, slot);
  }

  MORTREE_HOST_DEVICE void find_border(Index slot) const {
    if (is_live(slot) && !is_core(slot)) join_group(slot, lowest_core_neighbor(slot));
  }

  /// Puts a point in the group of the core point in slot `core`, or in none if that is `no_id`.
  MORTREE_HOST_DEVICE void join_group(Index slot, Index core) const {
    const Index root = roots[slot] = core == no_id ? no_id : sets.find(core);
    if (root != no_id) lower_to(&lowest_ids[root], tree().permutation[slot]);
  }

  MORTREE_HOST_DEVICE Index lowest_core_neighbor(Index slot) const {
    Index found = no_id;
    Index lowest_id = max_count;
    for_each_in_ball(tree(), ball_at(slot), [&](Index other, T, const Steps<D>&) {
      if (tree().permutation[other] > lowest_id || !is_core(other)) return;
      found = other;
      lowest_id = tree().permutation[other];
    });
    return found;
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
  }
};

enum class ClusterStep {
  start,
  find_core,
  link,
  find_root,
  find_border,
  flag_lowest,
  count_flags,
  write_label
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

template <class T, int D>
std::size_t link_scratch_bytes(const Cpu& /*backend*/, std::size_t /*size*/) {
  return 0;
}

template <class T, int D>
void link_all(const Cpu& backend, const Clustering<T, D, Cpu>& job) {
  for_each(backend, job.search.size(),
           RunClusterStep<ClusterStep::link, Clustering<T, D, Cpu>>{job});
}

#ifdef MORTREE_HAS_CUDA
// In cluster_warp.cuh.
template <class T, int D>
std::size_t link_scratch_bytes(const Cuda& backend, std::size_t size);
template <class T, int D>
void link_all(const Cuda& backend, const Clustering<T, D, Cuda>& job);
#endif

template <class T, int D, class Backend>
void run_cluster(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree, T eps,
                 SpanOn<Index, Backend> labels, SpanOn<Index, Backend> count,
                 const ClusterOptions& options) {
  const T squared_radius = checked_squared_radius("eps", eps);
  if (options.min_points < 1) {
    throw InputError("min_points must be 1 or more, not " + std::to_string(options.min_points));
  }
  const std::size_t size = tree.size();
  require_size("the array of labels", labels.size(), size);
  require_size("the count of clusters", count.size(), 1);
  if (size == 0) return zero_bytes(backend, count.data(), sizeof(Index));

  // The scratch is no more than the build took, so a reserved tree can cluster inside a graph.
  const auto lock = lock_scratch(backend);
  const TreeSearch<Vec<T, D>, Backend> search{
      tree.view(), with_fault(backend, tree.view(), own_points(tree, true)),
      nullptr,     {true, false},
      eps,         squared_radius};
  const std::size_t words = size / 32 + 1;
  using Job = Clustering<T, D, Backend>;
  const Job job = stage_scratch(backend, [&](Arena& arena) {
    return Job{
        search,
        static_cast<Index>(size),
        options.min_points,
        {arena.take<Index>(size)},
        arena.take<Index>(greater(size, link_scratch_bytes<T, D>(backend, size) / sizeof(Index))),
        arena.take<Index>(size),
        arena.take<std::uint32_t>(words),
        arena.take<Index>(words + 1),
        labels.data()};
  });
  // In friends-of-friends every point is core, and two of the steps have nothing to do.
  const std::size_t unsure = options.min_points > 1 ? size : 0;
  for_each(backend, size, RunClusterStep<ClusterStep::start, Job>{job});
  for_each(backend, unsure, RunClusterStep<ClusterStep::find_core, Job>{job});
  link_all(backend, job);
  for_each(backend, size, RunClusterStep<ClusterStep::find_root, Job>{job});
  for_each(backend, unsure, RunClusterStep<ClusterStep::find_border, Job>{job});
  for_each(backend, size, RunClusterStep<ClusterStep::flag_lowest, Job>{job});
  for_each(backend, words + 1, RunClusterStep<ClusterStep::count_flags, Job>{job});
  const SpanOn<Index, Backend> flags_before(job.flags_before, words + 1);
  exclusive_scan(backend, flags_before, flags_before);
  for_each(backend, size, RunClusterStep<ClusterStep::write_label, Job>{job});
  copy_bytes(backend, count.data(), job.flags_before + words, sizeof(Index));
  report_query_fault(backend, search.queries);
}

#define MORTREE_INSTANTIATE_CLUSTER(Backend, Shape, T, D)                      \
  template void run_cluster(const Backend&, const Bvh<Vec<T, D>, Backend>&, T, \
                            SpanOn<Index, Backend>, SpanOn<Index, Backend>,    \
                            const ClusterOptions&);

}  // namespace mortree::detail
