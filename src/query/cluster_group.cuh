#pragma once

#include <mortree/detail/group_search.cuh>

#include "query/cluster.hpp"

namespace mortree::detail {

template <bool IsPlain, class T, int D>
__global__ void __launch_bounds__(32 * group_warps, group_blocks<T, true>*(IsPlain ? 6 : 5) / 6)
    link_groups(Clustering<T, D, Cuda> job) {
  // Past this many windows the data is dense, and lone walks, which skip cliques, do better.
  // Links that were made already do no harm.
  constexpr int most_windows = 12;

  PointSearch<T, D> search = job.search;
  if constexpr (IsPlain) search.make_plain();
  // As the host has set them; said again for the compiler.
  search.names = search.queries.order = nullptr;
  search.radii = search.node_radii = nullptr;
  search.queries.are_own = true;
  search.rule = {false, false};
  const auto slot = static_cast<Index>(group_item());
  Ball<T, D> ball = search.ball(group_item());
  ball.is_live = ball.is_live && job.is_core(slot);
  Index root = slot;
  int windows = 0;
  const auto link = [&](const BallWindow<T, D>& window, Hits hits, const Steps<D>& /*steps*/) {
    while (hits.any()) {
      const Index other = window.slot(hits.take());
      if (other >= slot) break;
      const Index parent = load_relaxed(&job.sets.parents[other]);
      if (parent != root && parent != no_id) root = job.sets.join(root, parent);
    }
    __syncwarp();
    windows += window.is_full() ? 1 : 0;
    return windows < most_windows ? Walk::proceed : Walk::stop;
  };
  const Walk outcome =
      for_each_hits<IsPlain>(search, ball, KeepAll{}, link, __shfl_sync(all_lanes, slot, 31));
  if (outcome == Walk::stop && ball.is_live) job.link(slot);
}

template <class T, int D>
void link_all(const Cuda& backend, const Clustering<T, D, Cuda>& job) {
  const auto kernel = job.search.is_plain() ? link_groups<true, T, D> : link_groups<false, T, D>;
  launch_groups(backend, kernel, job.search.size(), job);
}

}  // namespace mortree::detail
