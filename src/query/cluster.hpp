#pragma once

#include <string>

#include <mortree/cluster.hpp>
#include <mortree/scan.hpp>
#include <mortree/search.hpp>

#include "instantiate.hpp"
#include "query/radius.hpp"
#include "query/union_find.hpp"

// Sets are kept by slot, so that neighbours are near in memory. Only the last steps go by id.
namespace mortree::detail {

template <class T, int D>
struct Clustering {
  BvhView<Vec<T, D>> tree;
  Index size;
  T square;
  Index min_points;
  UnionFind sets;     ///< The parent of a point that is not core is `no_id`.
  Index* roots;       ///< By slot, or `no_id` for noise. At the end, the labels.
  Index* lowest_ids;  ///< By root.
  Index* numbers;     ///< By id: 1 for the lowest of a group and, once scanned, its label.
  Index* labels;

  /// As for other self queries, a tree that has outgrown the output gives nothing.
  MORTREE_HOST_DEVICE bool is_live(Index slot) const {
    return slot < tree.size() && tree.size() <= size;
  }
  MORTREE_HOST_DEVICE bool is_core(Index slot) const {
    return min_points <= 1 || load_relaxed(&sets.parents[slot]) != no_id;
  }

  MORTREE_HOST_DEVICE void find_core(Index slot) const {
    lowest_ids[slot] = max_count;
    numbers[slot] = 0;
    if (slot == 0) numbers[size] = 0;
    if (!is_live(slot)) return;
    Index found = 0;
    if (min_points > 1) {
      for_each_within_square(tree, tree.primitives[slot], square, [&](const Neighbor<T>&) {
        return ++found < min_points ? Walk::proceed : Walk::stop;
      });
    }
    sets.parents[slot] = min_points <= 1 || found == min_points ? slot : no_id;
  }

  /// Joins a core point to its core neighbours in earlier slots.
  ///
  /// A clique is a node whose points are all core and all neighbours. Each of them joins its
  /// first, so one link into a clique is enough, and none is needed if it is in the group already.
  /// That keeps dense data from costing a test for each pair.
  MORTREE_HOST_DEVICE void link(Index slot) const {
    if (!is_live(slot) || !is_core(slot)) return;
    const Vec<T, D> point = tree.primitives[slot];
    Index root = slot;
    Index clique_end = 0;
    Index index = 0;
    for (Node<T, D> node = tree.nodes[0]; node.first < slot; node = tree.nodes[index]) {
      if (distance_squared(point, node.box) > square) {
        index = node.skip;
        continue;
      }
      if (index >= clique_end && is_clique(node)) {
        clique_end = node.skip;
        root = sets.find(root);
        if (sets.find(node.first) == root) {
          index = clique_end;
          continue;
        }
      }
      const bool in_clique = index < clique_end;
      if (++index != node.skip) continue;
      const Index end = lesser(tree.nodes[index].first, slot);
      for (Index other = node.first; other < end; ++other) {
        if (distance_squared(point, tree.primitives[other]) > square || !is_core(other)) continue;
        root = sets.join(root, other);
        if (!in_clique) continue;
        index = clique_end;
        break;
      }
    }
  }

  MORTREE_HOST_DEVICE bool is_clique(const Node<T, D>& node) const {
    return distance_squared(node.box.min, node.box.max) <= square &&
           (min_points <= 1 || tree.nodes[node.skip].first - node.first >= min_points);
  }

  MORTREE_HOST_DEVICE void find_root(Index slot) const {
    if (!is_live(slot)) return;
    const Index core = is_core(slot) ? slot : lowest_core_neighbor(slot);
    const Index root = roots[slot] = core == no_id ? no_id : sets.find(core);
    if (root != no_id) atomic_min(&lowest_ids[root], tree.permutation[slot]);
  }

  MORTREE_HOST_DEVICE Index lowest_core_neighbor(Index slot) const {
    const Vec<T, D> point = tree.primitives[slot];
    Index found = no_id;
    Index lowest_id = max_count;
    traverse(
        tree, [&](Index, const Box<T, D>& box) { return distance_squared(point, box) <= square; },
        [&](const Index& id, const Vec<T, D>& other) {
          const auto other_slot = static_cast<Index>(&other - tree.primitives);
          if (distance_squared(point, other) > square || id > lowest_id || !is_core(other_slot))
            return;
          found = other_slot;
          lowest_id = id;
        });
    return found;
  }

  MORTREE_HOST_DEVICE void flag_lowest(Index slot) const {
    if (lowest_ids[slot] != max_count) numbers[lowest_ids[slot]] = 1;
  }

  // Two steps, since each goes all over one array, and the cache has room for only one.
  MORTREE_HOST_DEVICE void find_label(Index slot) const {
    const Index root = is_live(slot) ? roots[slot] : no_id;
    roots[slot] = root == no_id ? no_id : numbers[lowest_ids[root]];
  }
  MORTREE_HOST_DEVICE void write_label(Index slot) const {
    labels[is_live(slot) ? tree.permutation[slot] : slot] = roots[slot];
  }
};

enum class ClusterStep { find_core, link, find_root, flag_lowest, find_label, write_label };

template <ClusterStep Step, class T, int D>
struct RunClusterStep {
  Clustering<T, D> job;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    if constexpr (Step == ClusterStep::find_core) job.find_core(slot);
    if constexpr (Step == ClusterStep::link) job.link(slot);
    if constexpr (Step == ClusterStep::find_root) job.find_root(slot);
    if constexpr (Step == ClusterStep::flag_lowest) job.flag_lowest(slot);
    if constexpr (Step == ClusterStep::find_label) job.find_label(slot);
    if constexpr (Step == ClusterStep::write_label) job.write_label(slot);
  }
};

/// cluster_group.cuh has the GPU's.
template <class T, int D>
void link_all(const Cpu& backend, const Bvh<Vec<T, D>, Cpu>& tree, const Clustering<T, D>& job) {
  for_each(backend, tree.size(), RunClusterStep<ClusterStep::link, T, D>{job});
}

template <class T, int D, class Backend>
void run_cluster(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree, T eps,
                 SpanOn<Index, Backend> labels, SpanOn<Index, Backend> count,
                 const ClusterOptions& options) {
  const T square = checked_square("eps", eps);
  if (options.min_points < 1) {
    throw InputError("min_points must be 1 or more, not " + std::to_string(options.min_points));
  }
  const BvhView<Vec<T, D>> view = tree.view();
  const std::size_t size = tree.size();
  require_size("the array of labels", labels.size(), size);
  require_size("the count of clusters", count.size(), 1);
  if (size == 0) return zero_bytes(backend, count.data(), sizeof(Index));

  // No more than the build took, so a reserved tree can cluster inside a graph.
  const auto lock = lock_scratch(backend);
  auto* arrays = scratch_array<Index>(backend, Scratch::stage, 4 * size + 1);
  const Clustering<T, D> job{view,
                             static_cast<Index>(size),
                             square,
                             options.min_points,
                             {arrays},
                             arrays + size,
                             arrays + 2 * size,
                             arrays + 3 * size,
                             labels.data()};
  for_each(backend, size, RunClusterStep<ClusterStep::find_core, T, D>{job});
  link_all(backend, tree, job);
  for_each(backend, size, RunClusterStep<ClusterStep::find_root, T, D>{job});
  for_each(backend, size, RunClusterStep<ClusterStep::flag_lowest, T, D>{job});
  const SpanOn<Index, Backend> numbers(job.numbers, size + 1);
  exclusive_scan(backend, numbers, numbers);
  for_each(backend, size, RunClusterStep<ClusterStep::find_label, T, D>{job});
  for_each(backend, size, RunClusterStep<ClusterStep::write_label, T, D>{job});
  copy_bytes(backend, count.data(), job.numbers + size, sizeof(Index));
}

#define MORTREE_INSTANTIATE_CLUSTER(Backend, Shape, T, D)                      \
  template void run_cluster(const Backend&, const Bvh<Vec<T, D>, Backend>&, T, \
                            SpanOn<Index, Backend>, SpanOn<Index, Backend>,    \
                            const ClusterOptions&);

}  // namespace mortree::detail
