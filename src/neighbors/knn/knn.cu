#include "neighbors/knn/knn_team.cuh"
#include "neighbors/knn/knn_warp.cuh"

namespace mortree::detail {

template <class Primitive>
void find_rows(const Cuda& backend, const FindRow<Primitive, Cuda>& job) {
  // A team takes more instructions for a row than a lane does, but far less time. So it wins while
  // the rows are too few to fill the card with lanes.
  const auto multiprocessors = static_cast<std::size_t>(Access::multiprocessors(backend));
  const bool are_few = job.queries.size() <= 128 * multiprocessors;
  if (are_few || job.k > largest_shared_k) return find_rows_by_teams(backend, job, TeamRows::all);

  bool is_shared = false;
  if constexpr (is_point<Primitive>)
    is_shared = job.queries.are_close && find_rows_together(backend, job);
  if (!is_shared) for_each(backend, job.queries.size(), job);
  find_rows_by_teams(backend, job, TeamRows::unfinished);
}

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_KNN, Cuda)

}  // namespace mortree::detail
