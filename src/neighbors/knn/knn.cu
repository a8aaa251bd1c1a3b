#include "neighbors/knn/knn_team.cuh"
#include "neighbors/knn/knn_warp.cuh"

namespace mortree::detail {

template <class Primitive>
void find_rows(const Cuda& backend, const FindRow<Primitive, Cuda>& job) {
  // A team takes more instructions for a row than a lane does, but far less time. So it wins while
  // the rows are too few to fill the card with lanes. Among points, it always beats a lone walk
  // for 8.
  const auto multiprocessors = static_cast<std::size_t>(Access::multiprocessors(backend));
  const bool can_share = is_point<Primitive> && job.queries.are_close;
  const bool are_few = job.queries.size() <= (can_share ? 64 : 256) * multiprocessors;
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
