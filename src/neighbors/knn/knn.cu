#include "neighbors/knn/knn_single.cuh"
#include "neighbors/knn/knn_team.cuh"
#include "neighbors/knn/knn_warp.cuh"

namespace mortree::detail {

KnnPlan plan_knn(const Cuda& backend, std::size_t queries, std::size_t primitives, int k,
                 bool may_be_single) {
  // More queries than this share their walks well enough to repay the sort.
  const bool is_single =
      k == 1 && may_be_single && queries > few_queries(backend, true) && queries <= 1 << 18;
  // Teams gain nothing by an order, unless a long row starts from the last one's reach.
  const bool are_few =
      k <= largest_shared_k && queries <= few_queries(backend, 8 * queries >= primitives);
  return {!is_single && !are_few, is_single};
}

template <class Primitive>
void find_rows(const Cuda& backend, const FindRow<Primitive, Cuda>& job, const KnnPlan& plan) {
  if constexpr (is_point<Primitive>) {
    if (plan.is_single) {
      find_single_nearest(backend, job);
      return find_rows_by_teams(backend, job, TeamRows::unfinished);
    }
  }
  const bool can_share = is_point<Primitive> && job.queries.are_close;
  const bool are_few = job.queries.size() <= few_queries(backend, can_share);
  // Among points, a team always beats a lone walk for 8.
  const int largest_lane_k = is_point<Primitive> && !can_share ? 7 : largest_shared_k;
  if (are_few || job.k > largest_lane_k) return find_rows_by_teams(backend, job, TeamRows::all);

  bool is_shared = false;
  if constexpr (is_point<Primitive>)
    is_shared = job.queries.are_close && find_rows_together(backend, job);
  if (!is_shared) for_each(backend, job.queries.size(), job);
  find_rows_by_teams(backend, job, TeamRows::unfinished);
}

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_KNN, Cuda)

}  // namespace mortree::detail
