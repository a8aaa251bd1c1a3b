#pragma once

#include <mortree/detail/neighbors/row_writer.cuh>
#include <mortree/detail/neighbors/warp_search.cuh>

// The GPU's passes over the pairs from a tree, and the choice among them.
//
// Where queries lie close together among points, each warp shares a walk (warp_search.cuh), which
// gives each lane its hits as bits. Three kernels use those: one counts the bits, one writes the
// rows through a RowWriter, and one hands each pair to a sink, such as the caller's function or a
// capped row. Other queries, and trees of other shapes, take a lone walk for each row.
//
// A kernel clears the fields of its search that the host knows to be null, so that the compiler
// drops their code: IsPlain has no cell or batch, and IsBare writes only ids, at radii that do not
// combine.
namespace mortree::detail {

template <bool IsPlain, class T, int D, class Filter>
__global__ void __launch_bounds__(32 * query_block_warps, query_blocks<T, IsPlain>)
    count_warp_rows(PointSearch<T, D> search, Filter filter, ListPass<T, D, Device> pass) {
  if constexpr (IsPlain) search.make_plain();
  search.node_radii = nullptr;
  const Ball<T, D> ball = search.ball(lane_item());
  Offset count = 0;
  for_each_hits<IsPlain>(search, ball, filter, [&](const auto&, const Hits& hits, const auto&) {
    count += hits.count();
  });
  pass.write_count(ball.row, count);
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
  run_rows_alone(backend, search, KeepAll{}, sink);
}

/// The kernel for a pass. Counting and bare ids gain the most from being specialised: they leave
/// radii that combine to the other kernels, and have a second form for plain searches.
template <class T, int D, class Filter>
auto warp_kernel_for(const PointSearch<T, D>& search, const ListPass<T, D, Device>& pass) {
  constexpr bool has_plain = keeps_all<Filter>;
  const bool is_symmetric = search.node_radii != nullptr;
  if (!pass.fills() && !is_symmetric) {
    return search.is_plain() ? count_warp_rows<has_plain, T, D, Filter>
                             : count_warp_rows<false, T, D, Filter>;
  }
  if (!pass.fills() || pass.ranked != nullptr)
    return sink_warp_rows<false, T, D, Filter, ListPass<T, D, Device>>;
  if (is_symmetric || !pass.has_only_ids()) return fill_warp_rows<false, false, T, D, Filter>;
  return search.is_plain() ? fill_warp_rows<has_plain, true, T, D, Filter>
                           : fill_warp_rows<false, true, T, D, Filter>;
}

template <class Primitive, class Filter>
void run_pass(const Cuda& backend, const TreeSearch<Primitive, Cuda>& search, const Filter& filter,
              const PassFor<TreeSearch<Primitive, Cuda>, Cuda>& pass) {
  if constexpr (is_point<Primitive>) {
    if (search.queries.are_close) {
      const auto kernel =
          warp_kernel_for<ScalarOf<Primitive>, Primitive::dimensions, Filter>(search, pass);
      return launch_warps(backend, kernel, search.size(), search, filter, pass);
    }
  }
  run_rows_alone(backend, search, filter, pass);
}

}  // namespace mortree::detail
