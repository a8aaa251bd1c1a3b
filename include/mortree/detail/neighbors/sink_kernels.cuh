#pragma once

#include <mortree/detail/neighbors/row_parts.cuh>
#include <mortree/detail/neighbors/warp_budget.cuh>
#include <mortree/detail/neighbors/warp_search.cuh>

// The GPU's kernels that hand each pair from a tree to a sink, such as the caller's function.
//
// A row starts in a shared walk or a lone one, as in a list. But the calls for a row come one after
// another, and cannot be taken back. So a walk that passes its budget *pauses* the row: it closes
// it, and notes how many pairs it has had. A warp then searches the row from its start, skips those
// pairs, and has its first lane hand over the rest. That lane does nothing but make the calls,
// which keep their order, so a sum keeps its bits.
namespace mortree::detail {

/// With null pointers, no row is paused.
struct PausedRows {
  ItemQueue queue = {};
  Offset* pairs_done = nullptr;  ///< By item.
  Company company = {};

  __device__ void pause(std::size_t item, Offset done) const {
    pairs_done[item] = done;
    queue.push(static_cast<Index>(item));
  }
};

template <bool IsPlain, class T, int D, class Filter, class Sink>
__global__ void __launch_bounds__(32 * query_block_warps, query_blocks<T, false> * 3 / 4)
    sink_warp_rows(PointSearch<T, D> search, Filter filter, Sink sink, PausedRows paused) {
  if constexpr (IsPlain) search.make_plain();
  Ball<T, D> ball = ball_of_lane<IsPlain>(search);
  auto row = sink.open(ball);
  // The registers are left to the sink.
  __shared__ Offset pairs_of_threads[32 * query_block_warps];
  Offset& done = pairs_of_threads[threadIdx.x];
  WarpBudget<false, !keeps_all<Filter>> budget(paused.company, done);
  const bool has_many_images = !IsPlain && budget.has_too_many_images(ball);
  if (has_many_images) ball.is_live = false;

  const auto take = [&](const BallWindow<T, D>& window, Hits hits, const Steps<D>& steps) {
    done += hits.count();
    while (hits.any()) {
      const int position = hits.take();
      const Candidate<T, D> other = window[position];
      const Index slot = window.slot(position);
      row.add(slot, steps, search.pair(ball.site, ball.row, slot, steps, other.point, other.id));
    }
  };
  const Walk outcome = for_each_hits<IsPlain>(search, ball, filter, take, max_count, true, budget);
  row.close(search, ball);
  if (has_many_images || (outcome == Walk::stop && ball.is_live)) {
    paused.pause(lane_item(), done);
  }
}

/// Starts the row of an item with a lone walk, whose laps are 256 candidates.
template <class Search, class Sink>
struct SinkLoneRow {
  Search search;
  Sink sink;
  PausedRows paused;

  __device__ void operator()(Index i) const {
    const auto item = static_cast<std::size_t>(i);
    auto ball = search.ball(item);
    auto row = sink.open(ball);
    Offset done = 0;
    Offset candidates = 0;
    const auto reach = [&](const auto& image, Index node) {
      return search.reach(ball, image, node);
    };
    for_each_candidate(search.tree, ball, reach, [&](const auto& image, Index slot, auto) {
      ++candidates;
      if (candidates % 256 == 0 && paused.company.laps != nullptr &&
          !paused.company.allows(static_cast<Index>(candidates / 256), 1)) {
        paused.pause(item, done);
        return Walk::stop;
      }
      const auto pair = search.pair(ball.site, ball.row, slot, image.steps);
      if (!search.lists(ball, image.steps, pair, KeepAll{})) return Walk::proceed;
      row.add(pair);
      ++done;
      return Walk::proceed;
    });
    row.close(search, ball);
  }
};

/// Gives a warp to each paused row, or with no queue, to each row.
template <class Rows, class Sink>
__global__ void __launch_bounds__(long_row_threads)
    sink_long_rows(Rows rows, Sink sink, PausedRows paused) {
  using PairType = typename Rows::PairType;
  constexpr unsigned block_warps = long_row_threads / 32;
  __shared__ PairType storage[block_warps][32];
  PairType* const pairs = storage[warp_in_block()];
  const bool resumes = paused.queue.size != nullptr;
  const std::size_t tasks = resumes ? static_cast<std::size_t>(*paused.queue.size) : rows.size();
  for (std::size_t task = warp_in_block() * gridDim.x + blockIdx.x; task < tasks;
       task += block_warps * gridDim.x) {
    const auto item = resumes ? static_cast<std::size_t>(paused.queue.items[task]) : task;
    const Offset done = resumes ? paused.pairs_done[item] : 0;
    auto query = rows.query(item);
    auto row = resumes ? sink.reopen(query) : sink.open(query);
    const auto take = [&](unsigned found, const PairType& pair, Offset before) {
      if ((found >> lane() & 1) != 0) pairs[lanes_below(found)] = pair;
      __syncwarp();
      const int end = lane() == 0 ? __popc(found) : 0;
      // Unrolled, the loads of one call need not wait for the call before.
#pragma unroll 4
      for (auto i = static_cast<int>(clamped(done - before, Offset{0}, Offset{32})); i < end; ++i) {
        row.add(pairs[i]);
      }
      __syncwarp();
    };
    if (query.is_live) search_in_warp(rows, query, whole_row(rows, query), Effort{}, take);
    __syncwarp();
    if (lane() == 0) row.close(rows.search, query);
  }
}

/// Takes 12 bytes a row. A capture that has no such scratch pauses no row. The caller holds the
/// lock.
template <class Search>
PausedRows take_paused_rows(const Cuda& backend, const Search& search, Index company_size) {
  const auto lay_out = [&](Arena& arena) {
    auto* counters = arena.take<RowCounters>(1);
    const PausedRows paused{{nullptr, arena.take<Index>(search.size())},
                            arena.take<Offset>(search.size()),
                            {nullptr, company_size, 4}};
    return std::pair{counters, paused};
  };
  const Scratch layer = search.queries.are_sorted() ? Scratch::result : Scratch::stage;
  if (!can_have(backend, layer, measured_bytes(lay_out))) return {};
  auto [counters, paused] = laid_out_scratch(backend, layer, lay_out);
  zero_bytes(backend, counters, sizeof(RowCounters));
  paused.queue.size = &counters->set_aside;
  paused.company.laps = &counters->laps;
  return paused;
}

template <class Primitive, class Sink>
void run_sink(const Cuda& backend, const TreeSearch<Primitive, Cuda>& search, const Sink& sink) {
  using Search = TreeSearch<Primitive, Cuda>;
  if (search.size() == 0) return;
  const Index multiprocessors = Access::multiprocessors(backend);
  const Index warps = multiprocessors * static_cast<Index>(card::most_threads_of_any / 32);
  PausedRows paused;
  if (is_point<Primitive> && search.queries.are_close) {
    paused = take_paused_rows(backend, search, 2 * multiprocessors);
    if constexpr (is_point<Primitive>) {
      using T = ScalarOf<Primitive>;
      constexpr int d = Primitive::dimensions;
      const auto kernel = search.is_plain() ? sink_warp_rows<true, T, d, KeepAll, Sink>
                                            : sink_warp_rows<false, T, d, KeepAll, Sink>;
      launch_warps(backend, kernel, search.size(), search, KeepAll{}, sink, paused);
    }
    if (paused.queue.size == nullptr) return;
  } else if (search.size() > static_cast<std::size_t>(warps / 2)) {
    // Fewer rows have a warp each from the start, since threads would leave the device idle.
    paused = take_paused_rows(backend, search, warps);
    run_loop(backend, search.size(), SinkLoneRow<Search, Sink>{search, sink, paused});
    if (paused.queue.size == nullptr) return;
  }
  const auto blocks = static_cast<unsigned>(8 * multiprocessors);
  sink_long_rows<<<blocks, long_row_threads, 0, stream_of(backend)>>>(
      BallRows<Search, KeepAll>{search, {}}, sink, paused);
  check_launch("sink_long_rows", cudaGetLastError());
}

}  // namespace mortree::detail
