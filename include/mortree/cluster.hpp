#pragma once

#include <mortree/bvh.hpp>
#include <mortree/detail/neighbors/cluster.hpp>

namespace mortree {

struct ClusterOptions {
  /// A core point has at least this many points within eps, counting itself and, in a periodic
  /// cell, every image. With 1, every point is core, which is friends-of-friends; with more, this
  /// is DBSCAN.
  Index min_points = 1;
};

/// Groups core points that are at most `eps` apart, and writes each id's label. Any other point
/// joins its lowest-id core neighbour, or is noise, with the label `no_id`. Labels run from 0 in
/// the order of each group's lowest id; `count[0]` gets the number of groups.
template <class T, int D, class Backend>
void cluster(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree, ScalarOf<Vec<T, D>> eps,
             SpanOn<Index, Backend> labels, SpanOn<Index, Backend> count,
             const ClusterOptions& options = {}) {
  const detail::ProfileRange range("cluster");
  detail::run_cluster(backend, tree, eps, labels, count, options);
}

/// Writes the same labels, but blocks, and returns the number of groups.
template <class T, int D, class Backend>
Index cluster(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree, ScalarOf<Vec<T, D>> eps,
              SpanOn<Index, Backend> labels, const ClusterOptions& options = {}) {
  const detail::ProfileRange range("cluster");
  const auto lock = detail::lock_scratch(backend);
  auto* count = detail::scratch_array<Index>(backend, detail::Scratch::result, 1);
  detail::run_cluster(backend, tree, eps, labels, {count, 1}, options);
  const Index groups = detail::download(backend, count);
  detail::Access::storage(tree).faults().throw_any(backend);
  return groups;
}

}  // namespace mortree
