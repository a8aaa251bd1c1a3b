#pragma once

#include <mortree/knn.hpp>
#include <mortree/search.hpp>

#include "neighbors/knn/knn_request.hpp"
#include "shapes/instantiate.hpp"

// The batch call for the k nearest, and its choice of walk.
//
// Queries that lie close together among points share their walks, up to `largest_shared_k`: a
// packet at a time on the CPU (knn_packet.hpp), and a warp at a time on the GPU (knn_warp.cuh).
// Others take a lone walk. On the GPU both have a budget, and a team (knn_team.cuh) finishes the
// rows that pass it. Longer rows are kept in a pool (nearest_pool.hpp). Every way gives the same
// rows.
namespace mortree::detail {

inline constexpr int largest_shared_k = 64;

/// The arguments of a call. As a function, it finds the row of one item by a lone walk, for a k up
/// to `largest_shared_k`.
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
    // The heap lives in the thread's own memory, which a GPU interleaves across the warp.
    Index found_ids[largest_shared_k];
    T squared_distances[largest_shared_k];
    // On the GPU, a few times the nodes that a usual walk meets.
    const Offset budget = std::is_same_v<Backend, Cpu> ? no_budget : 256 + 8 * k;
    if (find_nearest_within(tree, query.is_live ? &query.site : nullptr, k,
                            {found_ids, squared_distances}, excluded_from(query.row),
                            squared_radius, queries.fault, budget) < 0) {
      return leave_unfinished(query.row, item);
    }
    for (int j = 0; j < k; ++j) write(query.row, j, {found_ids[j], squared_distances[j]});
  }

  MORTREE_HOST_DEVICE Index excluded_from(Index row) const { return exclude_self ? row : no_id; }

  MORTREE_HOST_DEVICE void write(Index row, int rank, const NearestEntry<T>& entry) const {
    ids[Offset{row} * k + rank] = entry.id;
    distances[Offset{row} * k + rank] = root(entry.squared_distance);
  }

  /// An unfinished row holds its item in place of its first id, so no scratch is needed.
  MORTREE_HOST_DEVICE void leave_unfinished(Index row, Index item) const {
    ids[Offset{row} * k] = ~(item + 1);
  }
  /// The item of an unfinished row. For any other row it is negative.
  MORTREE_HOST_DEVICE Index unfinished_item(Offset row) const {
    return ~lesser(ids[row * k], Index{no_id}) - 1;
  }
};

/// How the rows of a call are best found.
struct KnnPlan {
  bool sorts_queries = true;
  bool is_single = false;  ///< Whether the kernel for k = 1 takes them (knn_single.cuh).
};

inline KnnPlan plan_knn(const Cpu& /*backend*/, std::size_t /*queries*/, std::size_t /*primitives*/,
                        int /*k*/, bool /*may_be_single*/) {
  return {};
}

#ifdef MORTREE_HAS_CUDA
/// Up to so many queries, teams take all the rows. A team takes more instructions for a row than a
/// lane does, but far less time, so it wins while the rows are too few to fill the card with lanes.
inline std::size_t few_queries(const Cuda& backend, bool can_share) {
  return (can_share ? 64 : 256) * static_cast<std::size_t>(Access::multiprocessors(backend));
}

KnnPlan plan_knn(const Cuda& backend, std::size_t queries, std::size_t primitives, int k,
                 bool may_be_single);
#endif

/// Finds all the rows. Each back end defines its own.
template <class Primitive>
void find_rows(const Cpu& backend, const FindRow<Primitive, Cpu>& job, const KnnPlan& plan);
#ifdef MORTREE_HAS_CUDA
template <class Primitive>
void find_rows(const Cuda& backend, const FindRow<Primitive, Cuda>& job, const KnnPlan& plan);
#endif

template <class Primitive, class Backend>
void run_knn(const Backend& backend, const Bvh<Primitive, Backend>& tree,
             const QueryPoints<Primitive, Backend>& queries, int k, SpanOn<Index, Backend> ids,
             SpanOn<ScalarOf<Primitive>, Backend> distances, const KnnOptions& options) {
  const auto squared_radius = check_knn_request(queries.size(), k, ids, distances, options);
  if (ids.empty()) return;

  // A tree's own points are in order already, and then share their walks at any k.
  const bool may_be_single = is_point<Primitive> && !tree.is_periodic() && !queries.are_own;
  const KnnPlan plan = plan_knn(backend, queries.size(), tree.size(), k, may_be_single);
  auto lock = lock_scratch(backend);
  const FindRow<Primitive, Backend> job{
      tree.view(),
      in_tree_order(backend, tree, with_fault(backend, tree.view(), queries), plan.sorts_queries),
      k,
      options.exclude_self,
      squared_radius,
      ids.data(),
      distances.data()};
  // Only sorted queries use scratch, and only a fault needs the back end's record.
  const bool is_sorted = !job.queries.are_own && job.queries.order != nullptr;
  if (!is_sorted && job.queries.fault == nullptr) lock.unlock();
  find_rows(backend, job, plan);
  report_query_fault(backend, job.queries);
}

#define MORTREE_INSTANTIATE_KNN(Backend, Shape, T, D)                                          \
  template void run_knn(const Backend&, const Bvh<Shape<T, D>, Backend>&,                      \
                        const QueryPoints<Shape<T, D>, Backend>&, int, SpanOn<Index, Backend>, \
                        SpanOn<T, Backend>, const KnnOptions&);

}  // namespace mortree::detail
