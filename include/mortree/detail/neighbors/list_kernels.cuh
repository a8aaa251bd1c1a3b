#pragma once

#include <mortree/detail/neighbors/ball_rows.hpp>
#include <mortree/detail/neighbors/capped_row.hpp>
#include <mortree/detail/neighbors/row_parts.cuh>
#include <mortree/detail/neighbors/row_writer.cuh>
#include <mortree/detail/neighbors/warp_search.cuh>

// The GPU's passes over the pairs from a tree, and the choice among them.
//
// Where queries lie close together among points, each warp shares a walk (warp_search.cuh), which
// gives each lane its hits as bits. Three kernels use those: one counts the bits, one writes the
// rows through a RowWriter, and one hands each pair to a sink, such as the caller's function or a
// capped row. Other queries, and trees of other shapes, take a lone walk for each row.
//
// Either way, the counting pass has a budget, and row_parts.cuh finishes the rows that pass it. A
// warp that passes its budget sets all of its rows aside, so the filling pass is bounded too.
//
// A kernel clears the fields of its search that the host knows to be null, so that the compiler
// drops their code: IsPlain has no cell or batch, and IsBare writes only ids, at radii that do not
// combine.
namespace mortree::detail {

/// Whether a few lanes have long rows, for which the others would only wait.
__device__ inline bool is_lopsided(Offset count) {
  constexpr Offset long_row = 1024;
  return any_lane(count > long_row) && __popc(__ballot_sync(all_lanes, count > long_row / 4)) < 8;
}

template <bool IsPlain, bool IsSymmetric, class T, int D, class Filter>
__global__ void __launch_bounds__(32 * query_block_warps,
                                  query_blocks<T, IsPlain> * (IsSymmetric ? 3 : 4) / 4)
    count_warp_rows(PointSearch<T, D> search, Filter filter, ListPass<T, D, Device> pass) {
  if constexpr (IsPlain) search.make_plain();
  if constexpr (!IsSymmetric) search.node_radii = nullptr;
  Ball<T, D> ball = search.ball(lane_item());
  Index steps_left = pass.long_rows.budget;
  const bool has_many_images = !IsPlain && ball.images.size() > static_cast<float>(steps_left);
  if (has_many_images) ball.is_live = false;

  Offset count = 0;
  const auto is_unfinished = [&] { return ball.is_live && count < pass.enough(); };
  const auto take = [&](const auto&, const Hits& hits, const auto&) {
    count += hits.count();
    const bool gives_up = pass.long_rows.has_queues() && is_lopsided(count);
    return !gives_up && any_lane(is_unfinished()) ? Walk::proceed : Walk::stop;
  };
  const auto may_step = [&] { return --steps_left >= 0 || !pass.long_rows.has_queues(); };
  const Walk outcome = for_each_hits<IsPlain>(search, ball, filter, take, max_count, true, may_step);
  const bool is_over = has_many_images || (outcome == Walk::stop && is_unfinished());
  pass.write_first_count(lane_item(), ball.row, is_over ? over_budget : count);
}

template <bool IsPlain, bool IsBare, class T, int D, class Filter>
__global__ void __launch_bounds__(32 * query_block_warps,
                                  IsBare ? query_blocks<T, false>
                                         : card::resident_blocks(8, 32 * query_block_warps))
    fill_warp_rows(PointSearch<T, D> search, Filter filter, ListPass<T, D, Device> pass) {
  using Writer = RowWriter<PointSearch<T, D>, IsBare>;
  __shared__ typename Writer::Stage stages[query_block_warps];
  if constexpr (IsPlain) search.make_plain();
  if constexpr (IsBare) search.node_radii = nullptr;
  Ball<T, D> ball = search.ball(lane_item());
  ball.is_live = ball.is_live && pass.long_rows.is_in_place(lane_item());
  Writer writer(stages[threadIdx.x / 32], search, pass, ball);
  for_each_hits<IsPlain>(
      search, ball, filter, [&](const BallWindow<T, D>& window, Hits hits, const Steps<D>& steps) {
        while (any_lane(hits.any())) {
          const bool has_hit = hits.any();
          const int position = hits.take();
          writer.append(has_hit, IsBare ? window[position].id : window.slot(position), steps);
        }
      });
  writer.finish();
}

template <bool IsPlain, class T, int D, class Filter, class Sink>
__global__ void __launch_bounds__(32 * query_block_warps, query_blocks<T, false> * 3 / 4)
    sink_warp_rows(PointSearch<T, D> search, Filter filter, Sink sink) {
  if constexpr (IsPlain) search.make_plain();
  Ball<T, D> ball = search.ball(lane_item());
  auto row = sink.open(ball);
  for_each_hits<IsPlain>(
      search, ball, filter, [&](const BallWindow<T, D>& window, Hits hits, const Steps<D>& steps) {
        while (hits.any()) {
          const int position = hits.take();
          const Candidate<T, D> other = window[position];
          const Index slot = window.slot(position);
          row.add(slot, steps,
                  search.pair(ball.site, ball.row, slot, steps, other.point, other.id));
        }
      });
  row.close(search, ball);
}

template <class Search, class Filter, class Sink>
void run_rows_alone(const Cuda& backend, const Search& search, const Filter& filter,
                    const Sink& sink) {
  for_each(backend, search.size(), RunRow<Search, Filter, Sink>{search, filter, sink});
}

/// Gives each row a warp, which searches, and whose first lane hands the pairs to the sink.
template <class Rows, class Sink>
__global__ void __launch_bounds__(32 * query_block_warps) sink_row_of_warp(Rows rows, Sink sink) {
  using PairType = typename Rows::PairType;
  __shared__ PairType storage[query_block_warps][32];
  PairType* const pairs = storage[warp_in_block()];
  auto query = rows.query(blockIdx.x * query_block_warps + warp_in_block());
  auto row = sink.open(query);
  const auto take = [&](unsigned found, const PairType& pair, Offset /*before*/) {
    if ((found >> lane() & 1) != 0) pairs[lanes_below(found)] = pair;
    __syncwarp();
    for (int i = 0; lane() == 0 && i < __popc(found); ++i) row.add(pairs[i]);
    __syncwarp();
  };
  if (query.is_live) search_in_warp(rows, query, whole_row(rows, query), Effort{}, take);
  if (lane() == 0) row.close(rows.search, query);
}

template <class Primitive, class Sink>
void run_sink(const Cuda& backend, const TreeSearch<Primitive, Cuda>& search, const Sink& sink) {
  if constexpr (is_point<Primitive>) {
    using T = ScalarOf<Primitive>;
    constexpr int d = Primitive::dimensions;
    if (search.queries.are_close) {
      const auto kernel = search.is_plain() ? sink_warp_rows<true, T, d, KeepAll, Sink>
                                            : sink_warp_rows<false, T, d, KeepAll, Sink>;
      return launch_warps(backend, kernel, search.size(), search, KeepAll{}, sink);
    }
  }
  // With a thread for each row, so few would leave most of the device idle.
  if (32 * search.size() <= std::size_t{striding_blocks(backend)} * striding_threads) {
    using Rows = BallRows<TreeSearch<Primitive, Cuda>, KeepAll>;
    return launch_warps(backend, sink_row_of_warp<Rows, Sink>, 32 * search.size(), Rows{search, {}},
                        sink);
  }
  run_rows_alone(backend, search, KeepAll{}, sink);
}

/// The sink for the capped rows that were not set aside.
template <class T, int D>
struct RowsInPlace {
  ListPass<T, D, Device> pass;

  __device__ ListRow<T, D, Device> open(Ball<T, D>& ball) const {
    ball.is_live = ball.is_live && pass.long_rows.is_in_place(lane_item());
    return pass.open(ball);
  }
};

/// The kernel for a pass. Counting and bare ids gain the most from being specialised: they have
/// forms with no radii that combine, and for plain searches.
template <class T, int D, class Filter>
auto warp_kernel_for(const PointSearch<T, D>& search, const ListPass<T, D, Device>& pass) {
  constexpr bool has_plain = keeps_all<Filter>;
  const bool is_symmetric = search.node_radii != nullptr;
  if (!pass.fills()) {
    if (is_symmetric) return count_warp_rows<false, true, T, D, Filter>;
    return search.is_plain() ? count_warp_rows<has_plain, false, T, D, Filter>
                             : count_warp_rows<false, false, T, D, Filter>;
  }
  if (is_symmetric || !pass.has_only_ids()) return fill_warp_rows<false, false, T, D, Filter>;
  return search.is_plain() ? fill_warp_rows<has_plain, true, T, D, Filter>
                           : fill_warp_rows<false, true, T, D, Filter>;
}

template <class Primitive, class Filter>
void run_pass(const Cuda& backend, const TreeSearch<Primitive, Cuda>& search, const Filter& filter,
              const PassFor<TreeSearch<Primitive, Cuda>, Cuda>& pass) {
  const BallRows<TreeSearch<Primitive, Cuda>, Filter> rows{search, filter};
  if (pass.goes_nearest_first) return fill_nearest_first(backend, rows, pass);
  if constexpr (is_point<Primitive>) {
    using T = ScalarOf<Primitive>;
    constexpr int d = Primitive::dimensions;
    if (pass.ranked != nullptr) {
      return launch_warps(backend, sink_warp_rows<false, T, d, Filter, RowsInPlace<T, d>>,
                          search.size(), search, filter, RowsInPlace<T, d>{pass});
    }
    if (search.queries.are_close) {
      launch_warps(backend, warp_kernel_for<T, d, Filter>(search, pass), search.size(), search,
                   filter, pass);
      return finish_long_rows(backend, rows, pass);
    }
  }
  run_lone_pass(backend, rows, pass);
}

}  // namespace mortree::detail
