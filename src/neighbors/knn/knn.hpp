#pragma once

#include <string>

#include <mortree/knn.hpp>
#include <mortree/search.hpp>

#include "core/radius.hpp"
#include "shapes/instantiate.hpp"

// The batch call for the k nearest, and its choice of walk.
//
// Queries that lie close together among points share their walks, up to `largest_shared_k`: a
// packet at a time on the CPU (knn_packet.hpp), and a warp at a time on the GPU (knn_warp.cuh). All
// others take a lone walk, as does a query that gives up a shared one. Every way gives the same
// rows.
namespace mortree::detail {

/// The arguments of a call. As a function, it finds the row of one item by a lone walk.
template <class Primitive, class Backend>
struct FindRow {
  using T = ScalarOf<Primitive>;

  BvhView<Primitive> tree;
  QueryPoints<Primitive, Backend> queries;
  int k;
  bool exclude_self;
  T squared_radius;  ///< The largest square whose root is within `max_distance`.
  Index* ids;
  T* distances;

  MORTREE_HOST_DEVICE void operator()(Index item) const {
    const auto query = queries.at(tree, static_cast<std::size_t>(item));
    Index* row_ids = ids + Offset{query.row} * k;
    T* row_distances = distances + Offset{query.row} * k;

    // A short heap lives in the thread's own memory, which a GPU interleaves across the warp.
    // A long one is built in the output row.
    constexpr int short_heap = 64;
    Index own_ids[short_heap];
    T own_squared_distances[short_heap];
    Index* found_ids = k <= short_heap ? own_ids : row_ids;
    T* squared_distances = k <= short_heap ? own_squared_distances : row_distances;
    find_nearest_within(tree, query.is_live ? &query.site : nullptr, k,
                        {found_ids, squared_distances}, exclude_self ? query.row : no_id,
                        squared_radius, queries.fault);
    for (int j = 0; j < k; ++j) {
      row_ids[j] = found_ids[j];
      row_distances[j] = root(squared_distances[j]);
    }
  }
};

/// Finds all the rows by shared walks. Each back end defines its own.
template <class T, int D>
void find_rows_together(const Cpu& backend, const FindRow<Vec<T, D>, Cpu>& job);
#ifdef MORTREE_HAS_CUDA
template <class T, int D>
void find_rows_together(const Cuda& backend, const FindRow<Vec<T, D>, Cuda>& job);
#endif
inline constexpr int largest_shared_k = 64;

template <class Primitive, class Backend>
void run_knn(const Backend& backend, const Bvh<Primitive, Backend>& tree,
             const QueryPoints<Primitive, Backend>& queries, int k, SpanOn<Index, Backend> ids,
             SpanOn<ScalarOf<Primitive>, Backend> distances, const KnnOptions& options) {
  if (k < 0) throw InputError("k is negative: " + std::to_string(k));
  const auto squared_radius = checked_squared_radius(
      "max_distance", static_cast<ScalarOf<Primitive>>(options.max_distance));
  const std::size_t entries = queries.size() * static_cast<std::size_t>(k);
  require_size("the array of ids (k for each query)", ids.size(), entries);
  require_size("the array of distances (k for each query)", distances.size(), entries);
  if (entries == 0) return;

  auto lock = lock_scratch(backend);
  const FindRow<Primitive, Backend> job{
      tree.view(),
      in_tree_order(backend, tree, with_fault(backend, tree.view(), queries)),
      k,
      options.exclude_self,
      squared_radius,
      ids.data(),
      distances.data()};
  // Only sorted queries use scratch, and only a fault needs the back end's record.
  const bool is_sorted = !job.queries.are_own && job.queries.order != nullptr;
  if (!is_sorted && job.queries.fault == nullptr) lock.unlock();
  if constexpr (is_point<Primitive>) {
    if (job.queries.are_close && k <= largest_shared_k) {
      find_rows_together(backend, job);
      return report_query_fault(backend, job.queries);
    }
  }
  for_each(backend, queries.size(), job);
  report_query_fault(backend, job.queries);
}

#define MORTREE_INSTANTIATE_KNN(Backend, Shape, T, D)                                          \
  template void run_knn(const Backend&, const Bvh<Shape<T, D>, Backend>&,                      \
                        const QueryPoints<Shape<T, D>, Backend>&, int, SpanOn<Index, Backend>, \
                        SpanOn<T, Backend>, const KnnOptions&);

}  // namespace mortree::detail
