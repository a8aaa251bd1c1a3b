#pragma once

#include <cmath>
#include <string>

#include <mortree/cluster.hpp>
#include <mortree/detail/tree/reduce.hpp>
#include <mortree/scan.hpp>

#include "core/radius.hpp"
#include "neighbors/cluster/cluster_steps.hpp"
#include "shapes/instantiate.hpp"

// The batch call for clusters: it lays out the scratch, and launches the steps of
// cluster_steps.hpp. No launch depends on the data, so the GPU never waits.
namespace mortree::detail {

template <ClusterStep Step, class Backend, class Job>
void finish_step(const Backend& backend, const Job& job) {
  if (std::is_same_v<Backend, Cpu> && download(backend, job.put_off_count) == 0) return;
  const Index threads = lesser(job.size, std::is_same_v<Backend, Cpu> ? 1 << 12 : 1 << 18);
  for_each(backend, static_cast<std::size_t>(threads), FinishClusterStep<Step, Job>{job, threads});
}

/// Runs a step whose walks have a budget, to its end.
template <ClusterStep Step, class Backend, class Job>
void run_walks(const Backend& backend, const Job& job) {
  zero_bytes(backend, job.put_off_count, sizeof(Index));
  for_each(backend, job.search.size(), RunClusterStep<Step, Job>{job});
  finish_step<Step>(backend, job);
}

struct SlotIfCore {
  Cores cores;
  Index size;

  MORTREE_HOST_DEVICE Index operator()(Index slot) const {
    return slot < size && cores.has(slot) ? slot : no_id;
  }
};

/// Sets `Cores::of_node`, as `reduce_nodes` would, but in the clustering's own scratch.
template <class T, int D, class Backend>
void find_lowest_cores(const Backend& backend, const Clustering<T, D, Backend>& job, Climb* climbs,
                       std::size_t nodes) {
  const BvhView<Vec<T, D>>& tree = job.search.tree;
  for_each(backend, nodes, FindParents<Node<T, D>>{tree.nodes, climbs, nodes, tree.faults});
  for_each(
      backend, nodes,
      FoldAndClimb<Node<T, D>, Index, SlotIfCore, LowerId>{
          tree.nodes, climbs, nodes, job.cores.of_node, {job.cores, job.size}, {tree.permutation}});
}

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
  // In friends-of-friends every point is core, and the nodes need no notes.
  const bool is_dbscan = options.min_points > 1;
  const std::size_t nodes = is_dbscan ? tree.max_nodes() : 0;
  // A ball that just holds `min_points` has some 30 times this many in the leaves that it cuts.
  const auto surface = static_cast<Offset>(std::pow(options.min_points, 2.0 / 3));
  const Job job = stage_scratch(backend, [&](Arena& arena) {
    Job laid{};
    laid.search = search;
    laid.size = static_cast<Index>(size);
    laid.min_points = options.min_points;
    laid.count_budget = Job::least_budget + 128 * surface;
    laid.cores = {{arena.take<Index>(size)}, is_dbscan ? arena.take<Index>(nodes) : nullptr};
    // The climbs of the nodes come and go between two uses of these arrays, and share their memory.
    const std::size_t roots =
        greater(size, link_scratch_bytes<T, D>(backend, size) / sizeof(Index));
    laid.roots = arena.take<Index>(greater(roots + size, nodes * sizeof(Climb) / sizeof(Index)));
    laid.lowest_ids = laid.roots != nullptr ? laid.roots + roots : nullptr;
    laid.lowest_flags = arena.take<std::uint32_t>(words);
    laid.flags_before = arena.take<Index>(words + 1);
    laid.put_off_count = arena.take<Index>(1);
    laid.labels = labels.data();
    laid.label_count = count.data();
    return laid;
  });
  if (is_dbscan) {
    run_walks<ClusterStep::find_core>(backend, job);
    find_lowest_cores(backend, job, reinterpret_cast<Climb*>(job.roots), nodes);
  }
  for_each(backend, size, RunClusterStep<ClusterStep::start, Job>{job});
  link_all(backend, job);
  finish_step<ClusterStep::link>(backend, job);
  if (is_dbscan) run_walks<ClusterStep::find_border>(backend, job);
  for_each(backend, size, RunClusterStep<ClusterStep::find_root, Job>{job});
  for_each(backend, size, RunClusterStep<ClusterStep::flag_lowest, Job>{job});
  for_each(backend, words + 1, RunClusterStep<ClusterStep::count_flags, Job>{job});
  const SpanOn<Index, Backend> flags_before(job.flags_before, words + 1);
  exclusive_scan(backend, flags_before, flags_before);
  for_each(backend, size, RunClusterStep<ClusterStep::write_label, Job>{job});
  report_query_fault(backend, search.queries);
}

#define MORTREE_INSTANTIATE_CLUSTER(Backend, Shape, T, D)                      \
  template void run_cluster(const Backend&, const Bvh<Vec<T, D>, Backend>&, T, \
                            SpanOn<Index, Backend>, SpanOn<Index, Backend>,    \
                            const ClusterOptions&);

}  // namespace mortree::detail
