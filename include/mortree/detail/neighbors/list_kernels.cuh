#pragma once

#include <mortree/detail/neighbors/capped_row.cuh>
#include <mortree/detail/neighbors/row_parts.cuh>
#include <mortree/detail/neighbors/row_writer.cuh>
#include <mortree/detail/neighbors/sink_kernels.cuh>

// The GPU's passes over the pairs of a list from a tree, and the choice among them.
//
// Where queries lie close together among points, each warp shares a walk (warp_search.cuh), which
// gives each lane its hits as bits. One kernel counts the bits, and one writes the rows through a
// RowWriter. Other queries, and trees of other shapes, take a lone walk for each row.
//
// Either way, the counting pass has a budget, and row_parts.cuh finishes the rows that pass it. A
// warp that passes its budget sets all of its rows aside, so the filling pass is bounded too.
//
// A kernel clears the fields of its search that the host knows to be null, so that the compiler
// drops their code: IsPlain has no cell or batch, and IsBare writes only ids, at radii that do not
// combine.
namespace mortree::detail {

template <bool IsPlain, bool IsSymmetric, class T, int D, class Filter>
__global__ void __launch_bounds__(32 * query_block_warps,
                                  query_blocks<T, IsPlain>*(IsSymmetric ? 3 : 4) / 4)
    count_warp_rows(PointSearch<T, D> search, Filter filter, ListPass<T, D, Device> pass) {
  if constexpr (IsPlain) search.make_plain();
  if constexpr (!IsSymmetric) search.node_radii = nullptr;
  Ball<T, D> ball = ball_of_lane<IsPlain>(search);
  Offset count = 0;
  WarpBudget<keeps_all<Filter>, !keeps_all<Filter>> budget(pass.long_rows.company, count,
                                                           pass.enough());
  const bool has_many_images = !IsPlain && budget.has_too_many_images(ball);
  if (has_many_images) ball.is_live = false;

  const auto take = [&](const auto&, const Hits& hits, const auto&) { count += hits.count(); };
  const bool has_stopped =
      for_each_hits<IsPlain>(search, ball, filter, take, max_count, true, budget) == Walk::stop ||
      !budget.spend(0);
  const bool is_over = has_many_images || (has_stopped && ball.is_live && budget.wants_more());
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
  Ball<T, D> ball = ball_of_lane<IsPlain>(search);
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

template <class Search, class Filter, class Sink>
void run_rows_alone(const Cuda& backend, const Search& search, const Filter& filter,
                    const Sink& sink) {
  for_each(backend, search.size(), RunRow<Search, Filter, Sink>{search, filter, sink});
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
                          search.size(), search, filter, RowsInPlace<T, d>{pass}, PausedRows{});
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
