#pragma once

#include <algorithm>
#include <vector>

#include "neighbors/edges/direct_lanes.hpp"
#include "neighbors/lists/cell_list_lanes.hpp"

// The CPU's passes over the rows of a list of edges.
namespace mortree::detail {

/// Calls `work(item)` for each row, compiled for the widest vectors that the processor has.
template <class Work>
void for_each_edge_row(const Cpu& backend, Index rows, const Work& work) {
  const auto run_chunk = [&](std::size_t begin, std::size_t end) {
    const auto run_rows = [&](std::size_t item) {
      for (; item < end; ++item) work(item);
    };
#ifdef MORTREE_HAS_SIMD
    if (simd::is_available()) return run_packet_in_simd(run_rows, begin);
#endif
    run_rows(begin);
  };
  for_each_chunk(backend, static_cast<std::size_t>(rows), /*grain=*/16, run_chunk);
}

template <class T, int D>
void prepare_direct(const Cpu& backend, const EdgeJob<T, D, Host>& job, Index largest,
                    FaultRecord* faults) {
  const Systems<T, D, Host>& input = job.direct.input;
  if (input.is_batch()) std::fill_n(job.direct.system_of, input.size(), 0);
  for_each(backend, input.system_count(), [&](Index system) {
    report(faults, job.direct.prepare(system, largest, 0, 1, [](auto own) { return own; }));
  });
  const auto padded = static_cast<Offset>(input.size() + CandidateColumns<T, D>::padding);
  for_each_offset(backend, padded, [&](Offset at) {
    const Vec<T, D> point = input.points[static_cast<Index>(lesser<Offset>(at, job.rows() - 1))];
    for (int axis = 0; axis < D; ++axis) job.columns.axes[axis][at] = point[axis];
  });
}

/// Not inlined, so that both passes that call it share one copy.
template <class T, int D>
__attribute__((noinline)) void run_direct_row(const EdgeJob<T, D, Host>& job,
                                              const EdgePass<T, D>& pass, Index row) {
  const auto run = [&](std::size_t /*item*/) {
    const DirectLanes<T, D> lanes(job, row);
    if (!pass.fills()) return pass.write_count(row, lanes.count());
    const EdgeArrays<T, D> edges = pass.edges;  // No store can change a copy.
    Offset next = pass.offsets[row];
    lanes.for_each_pair([&](const Pair<T, D>& pair) { write_edge(edges, next++, pair); });
  };
#ifdef MORTREE_HAS_SIMD
  if (simd::is_available()) return run_packet_in_simd(run, 0);
#endif
  run(0);
}

template <class T, int D>
void list_directly(const Cpu& backend, const EdgeJob<T, D, Host>& job,
                   const EdgeTarget<T, D>& target) {
  *job.found = {};
  prepare_direct(backend, job, max_count, job.found);
  const auto run = [&](const EdgeArrays<T, D>& edges) {
    const EdgePass<T, D> pass{job.offsets, job.rows(), edges};
    if (!pass.is_wanted()) return;
    run_loop(
        backend, job.direct.input.size(), [&](Index row) { run_direct_row(job, pass, row); },
        /*grain=*/16);
  };
  run({});
  finish_edges(backend, target, close_counts(backend, job, {job.found}), job.padding(), run);
}

/// A key that sorts a row's entries by j and then by their steps. The direct search takes up to
/// 2^15 points, so an id and a slot have 16 bits each.
template <int D>
struct DirectOrder {
  static constexpr Index bias = 1 << 30;

  static std::uint64_t key(Index j, const Steps<D>& steps, Index slot) {
    const auto bits = [](Index value) { return static_cast<std::uint64_t>(value); };
    return bits(j) << 48 | bits(packed(steps) + bias) << 16 | bits(slot);
  }
  static Index slot(std::uint64_t key) { return static_cast<Index>(key & 0xFFFF); }
  static Steps<D> steps(std::uint64_t key) {
    return unpacked<D>(static_cast<Index>(key >> 16 & 0xFFFFFFFF) - bias);
  }
};

template <class T, int D>
void run_binned_pass(const Cpu& backend, const EdgeJob<T, D, Host>& job,
                     const BinnedRows<T, D, Host>& rows, const EdgePass<T, D>& pass,
                     bool in_direct_order) {
  if (!pass.is_wanted()) return;
  const PairCutoffs<T>& cutoffs = rows.direct.cutoffs;
  const CellListSearch<T, D> search = rows.to_greatest_cutoff();
  const HostFilter<CellListSearch<T, D>> no_filter;
  for_each_edge_row(backend, pass.rows, [&](std::size_t item) {
    Ball<T, D> ball = search.ball(item);
    ball.is_live = ball.is_live && !cutoffs.are_bad();
    if (ball.is_live && rows.is_direct(ball)) return run_direct_row(job, pass, ball.row);

    const EdgeArrays<T, D> edges = pass.edges;
    Offset next = pass.fills() ? pass.offsets[ball.row] : 0;
    const auto emit = [&](Index slot, const Steps<D>& steps) {
      const Pair<T, D> pair = search.pair(ball.site, ball.row, slot, steps);
      if (cutoffs.reach(pair)) write_edge(edges, next++, pair);
    };
    std::vector<std::uint64_t> keys;
    if (in_direct_order) keys.reserve(static_cast<std::size_t>(pass.offsets[ball.row + 1] - next));
    const auto take = [&](const Index* slots, int count, const Steps<D>& steps) {
      for (int at = 0; at < count && !in_direct_order; ++at) emit(slots[at], steps);
      for (int at = 0; at < count && in_direct_order; ++at)
        keys.push_back(DirectOrder<D>::key(search.list.candidates[slots[at]].id, steps, slots[at]));
    };
    LaneSearch<T, D>(search, no_filter, ball).for_each_stage(take);
    std::sort(keys.begin(), keys.end());
    for (const std::uint64_t key : keys) emit(DirectOrder<D>::slot(key), DirectOrder<D>::steps(key));
    if (!pass.fills()) pass.write_count(ball.row, next);
  });
}

}  // namespace mortree::detail
