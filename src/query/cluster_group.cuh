#pragma once

#include "query/cluster.hpp"
#include "query/group_walk.cuh"

namespace mortree::detail {

template <class T, int D>
__global__ void __launch_bounds__(32 * group_warps)
    link_groups(Clustering<T, D> job, QueryPoints<Vec<T, D>, Cuda> queries) {
  // Past this many windows the data is dense, and lone walks, which skip cliques, do better.
  // Links that were made already do no harm.
  constexpr int most_windows = 12;

  const Index slot = group_first_slot() + lane();
  Member<T, D> self(queries, group_first_slot());
  self.is_live = self.is_live && job.is_core(slot);
  const Excess<T, D> excess(self, job.square);
  Index root = slot;
  int windows = 0;
  const Walk outcome =
      for_each_window(job.tree, nullptr, self, job.square, group_first_slot() + 31,
                      [&](const Window<T, D>& window) {
                        for (Hits<T, D> hits = window.hits(excess); hits.any();) {
                          const Index other = hits.take().id;
                          if (other >= slot) break;
                          const Index parent = load_relaxed(&job.sets.parents[other]);
                          if (parent != root && parent != no_id) root = job.sets.join(root, parent);
                        }
                        __syncwarp();
                        return ++windows < most_windows ? Walk::proceed : Walk::stop;
                      });
  if (outcome == Walk::stop && self.is_live) job.link(slot);
}

/// Takes over from the thread-a-point form.
template <class T, int D>
void link_all(const Cuda& backend, const Bvh<Vec<T, D>, Cuda>& tree, const Clustering<T, D>& job) {
  launch_groups(backend, link_groups<T, D>, tree.size(), job, own_points(tree));
}

}  // namespace mortree::detail
