#pragma once

#include <algorithm>

#include "neighbors/edges/binned_lanes.hpp"
#include "neighbors/edges/direct_lanes.hpp"

// The CPU's passes over the rows of a list of edges.
namespace mortree::detail {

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
  const auto run_row = [&](std::size_t /*item*/) {
    DirectLanes<T, D> lanes(job, row);
    const EdgeArrays<T, D> edges = pass.edges;  // No store can change a copy.
    if (!pass.fills()) return pass.write_count(row, lanes.template run<false>(edges, 0));
    lanes.template run<true>(edges, pass.offsets[row]);
  };
  run_in_simd(run_row, 0);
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

template <class T, int D>
void run_binned_pass(const Cpu& backend, const EdgeJob<T, D, Host>& job,
                     const BinnedRows<T, D, Host>& rows, const EdgePass<T, D>& pass) {
  if (!pass.is_wanted()) return;
  const PairCutoffs<T>& cutoffs = rows.direct.cutoffs;
  const CellListSearch<T, D> search = rows.to_greatest_cutoff();
  const CellList<T, D>& list = search.list;

  // A row's edges take more memory than its candidates, so the rows are taken in their own order.
  Index* item_of = scratch_array<Index>(backend, Scratch::output, search.size());
  for_each_offset(backend, pass.rows, [&](Offset item) {
    const Offset slot = list.order != nullptr ? list.order[item] : item;
    item_of[list.candidates[slot].id] = static_cast<Index>(item);
  });
  const auto run_chunk = [&](std::size_t begin, std::size_t end) {
    BinnedLanes<T, D> lanes(search, cutoffs, pass.edges);
    const auto run_rows = [&](std::size_t row) {
      for (; row < end; ++row) {
        Ball<T, D> ball = search.ball(static_cast<std::size_t>(item_of[row]));
        ball.is_live = ball.is_live && !cutoffs.are_bad();
        const bool is_by_id = rows.are_in_direct_order && pass.fills();
        if ((ball.is_live && rows.is_direct(ball)) || !lanes.find(ball, is_by_id)) {
          run_direct_row(job, pass, ball.row);
        } else if (pass.fills()) {
          lanes.write(ball, pass.offsets[row], is_by_id);
        } else {
          pass.write_count(ball.row, lanes.count());
        }
      }
    };
    run_in_simd(run_rows, begin);
  };
  for_each_chunk(backend, search.size(), /*grain=*/16, run_chunk);
}

}  // namespace mortree::detail
