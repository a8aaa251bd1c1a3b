#pragma once

#include <algorithm>
#include <array>
#include <numeric>

#include <mortree/block_scan.hpp>

#include "neighbors/edges/edges.hpp"
#include "neighbors/edges/warp_rows.cuh"

// The GPU's passes over the rows of a list of edges, with a warp for each row.
//
// A direct list is bound by its launches, so it has only three, and no scan or cleared memory:
//
//   1. A warp prepares each system.
//   2. Each block counts up to 32 rows, and writes its total.
//   3. Each block sums those totals, fills its rows, and pads its share of the room.
namespace mortree::detail {

inline constexpr int edge_warps = 8;
inline constexpr int edge_threads = 32 * edge_warps;

inline unsigned blocks_for_warps(std::size_t warps, std::size_t warps_per_block) {
  return static_cast<unsigned>((warps + warps_per_block - 1) / warps_per_block);
}

/// This warp's number among all.
__device__ inline Offset warp_in_grid() {
  return Offset{blockIdx.x} * (blockDim.x / 32) + warp_in_block();
}

template <class T, int D>
__global__ void __launch_bounds__(64)
    prepare_direct_systems(const __grid_constant__ DirectSearch<T, D, Device> search, Index largest,
                           FaultRecord* faults) {
  const Offset system = warp_in_grid();
  if (system >= static_cast<Offset>(search.input.system_count())) return;
  const std::uint64_t word = search.prepare(static_cast<Index>(system), largest, lane(), 32,
                                            [](auto own) { return greatest_of_lanes(own); });
  if (lane() == 0) report_in_precision<T>(faults, word);
}

template <class T, int D>
void prepare_direct(const Cuda& backend, const EdgeJob<T, D, Device>& job, Index largest,
                    FaultRecord* faults) {
  const unsigned blocks = blocks_for_warps(job.direct.input.system_count(), 2);
  prepare_direct_systems<<<blocks, 64, 0, stream_of(backend)>>>(job.direct, largest, faults);
  check_launch("prepare_direct_systems");
}

struct DirectPlan {
  Index rows, rows_per_block;
  Index blocks;  ///< Those that have rows.
  Offset* counts;
  Offset* totals;

  __device__ Index first_row() const { return static_cast<Index>(blockIdx.x) * rows_per_block; }
  __device__ Index own_rows() const { return lesser(rows_per_block, rows - first_row()); }
};

/// The blocks on a multiprocessor, for launch bounds. Without a cell, a kernel needs no lattice and
/// so takes fewer registers still.
template <class T>
inline constexpr int direct_blocks = card::resident_blocks(sizeof(T) == 4 ? 4 : 2, edge_threads);

/// A block's total after a fault. Any sum of totals that has it is negative.
inline constexpr Offset failed_total = -(Offset{1} << 50);

template <bool IsPeriodic, class T, int D>
__global__ void __launch_bounds__(edge_threads, direct_blocks<T>)
    count_direct_rows(DirectSearch<T, D, Device> search, DirectPlan plan) {
  search.is_periodic = IsPeriodic;
  Offset own_total = 0;
  for (auto row = static_cast<Index>(warp_in_block()); row < plan.own_rows(); row += edge_warps) {
    const EdgeArrays<T, D> nowhere{};
    RoundWriter<false, T, D> counter{nowhere, 0};
    for_each_direct_round(search, plan.first_row() + row, counter);
    if (lane() != 0) continue;
    plan.counts[plan.first_row() + row] = counter.next;
    own_total += counter.next;
  }
  bool is_bad = false;
  for (std::size_t system = blockIdx.x * edge_threads + threadIdx.x;
       system < search.input.system_count(); system += gridDim.x * edge_threads) {
    is_bad |= search.systems[system].is_bad;
  }
  const Offset total = block_scan<edge_threads>(is_bad ? failed_total : own_total).total;
  if (threadIdx.x == 0) plan.totals[blockIdx.x] = total < 0 ? failed_total : total;
}

template <bool IsPeriodic, class T, int D>
__global__ void __launch_bounds__(edge_threads, direct_blocks<T>)
    fill_direct_rows(DirectSearch<T, D, Device> search, DirectPlan plan,
                     const __grid_constant__ EdgeArrays<T, D> edges, Padding<T> padding) {
  search.is_periodic = IsPeriodic;
  const auto block = static_cast<Index>(blockIdx.x);
  const Offset own_count = lane() < plan.own_rows() ? plan.counts[plan.first_row() + lane()] : 0;
  Offset all = 0;
  Offset earlier = 0;
  for (auto other = static_cast<Index>(threadIdx.x); other < plan.blocks; other += edge_threads) {
    all += plan.totals[other];
    earlier += other < block ? plan.totals[other] : 0;
  }
  const Offset total = greater(block_scan<edge_threads>(all).total, Offset{-1});
  const Offset start =
      block_scan<edge_threads>(earlier).total + sums_of_lanes(own_count) - own_count;

  const bool fits = do_fit(total, edges.room);
  for (auto row = static_cast<Index>(warp_in_block()); fits && row < plan.own_rows();
       row += edge_warps) {
    RoundWriter<true, T, D> writer{edges, __shfl_sync(all_lanes, start, row)};
    for_each_direct_round(search, plan.first_row() + row, writer);
  }
  const Offset thread = Offset{block} * edge_threads + threadIdx.x;
  if (thread == 0) *edges.count = total;
  for (Offset at = (fits ? total : 0) + thread; at < edges.room;
       at += Offset{gridDim.x} * edge_threads) {
    padding.write(edges, total, at);
  }
}

template <class T, int D>
void list_directly(const Cuda& backend, const EdgeJob<T, D, Device>& job,
                   const EdgeTarget<T, D>& target) {
  prepare_direct(backend, job, max_count, query_faults(backend).record());
  const std::size_t rows = job.direct.input.size();
  const unsigned rows_per_block =
      edge_warps * blocks_for_warps(rows, edge_warps * most_direct_blocks);
  const unsigned blocks = blocks_for_warps(rows, rows_per_block);
  const DirectPlan plan{job.rows(), static_cast<Index>(rows_per_block), static_cast<Index>(blocks),
                        job.offsets, job.offsets + rows};
  const bool is_periodic = job.direct.is_periodic;
  const auto count = is_periodic ? count_direct_rows<true, T, D> : count_direct_rows<false, T, D>;
  count<<<blocks, edge_threads, 0, stream_of(backend)>>>(job.direct, plan);
  check_launch("count_direct_rows");

  EdgeArrays<T, D> edges = target.fixed;
  if (target.provide) {
    std::array<Offset, most_direct_blocks> totals;
    download_bytes(backend, totals.data(), plan.totals, blocks * sizeof(Offset));
    edges = provide_edges(backend, target,
                          std::accumulate(totals.begin(), totals.begin() + blocks, Offset{0}));
  }
  const auto for_padding = static_cast<unsigned>(std::min<Offset>(edges.room / 4096, 1024));
  const unsigned filling = target.provide ? blocks : std::max(blocks, for_padding);
  const auto fill = is_periodic ? fill_direct_rows<true, T, D> : fill_direct_rows<false, T, D>;
  fill<<<filling, edge_threads, 0, stream_of(backend)>>>(job.direct, plan, edges, job.padding());
  check_launch("fill_direct_rows");
}

/// Without `HasSmallSystems`, the direct search takes none of the kernel's registers.
template <bool Fills, bool HasSmallSystems, class T, int D>
__global__ void __launch_bounds__(edge_threads / 2)
    search_binned_rows(const __grid_constant__ BinnedRows<T, D, Device> rows,
                       const __grid_constant__ EdgePass<T, D> pass) {
  const Offset item = warp_in_grid();
  if (item >= pass.rows || !pass.is_wanted()) return;
  const PairCutoffs<T>& cutoffs = rows.direct.cutoffs;
  const CellListSearch<T, D> search = rows.to_greatest_cutoff();
  const Ball<T, D> ball = search.ball(static_cast<std::size_t>(item));
  RoundWriter<Fills, T, D> writer{pass.edges, Fills ? pass.offsets[ball.row] : 0};
  if (ball.is_live && !cutoffs.are_bad()) {
    if (HasSmallSystems && rows.is_direct(ball)) {
      for_each_direct_round(rows.direct, ball.row, writer);
    } else {
      for_each_binned_round<Fills>(search, cutoffs, ball, writer);
    }
  }
  if (!Fills && lane() == 0) pass.write_count(ball.row, writer.next);
}

template <class T, int D>
void run_binned_pass(const Cuda& backend, const EdgeJob<T, D, Device>& job,
                     const BinnedRows<T, D, Device>& rows, const EdgePass<T, D>& pass) {
  const auto count = rows.largest_direct > 0 ? search_binned_rows<false, true, T, D>
                                             : search_binned_rows<false, false, T, D>;
  const auto fill = rows.largest_direct > 0 ? search_binned_rows<true, true, T, D>
                                            : search_binned_rows<true, false, T, D>;
  const auto kernel = pass.fills() ? fill : count;
  const unsigned blocks = blocks_for_warps(job.direct.input.size(), edge_warps / 2);
  kernel<<<blocks, edge_threads / 2, 0, stream_of(backend)>>>(rows, pass);
  check_launch("search_binned_rows");
}

}  // namespace mortree::detail
