#include "neighbors/knn/knn_packet.hpp"
#include "neighbors/knn/nearest_pool.hpp"

namespace mortree::detail {

template <class Primitive>
void find_rows(const Cpu& backend, const FindRow<Primitive, Cpu>& job) {
  if (job.k <= largest_shared_k) {
    if constexpr (is_point<Primitive>) {
      if (job.queries.are_close) return find_rows_together(backend, job);
    }
    return for_each(backend, job.queries.size(), job);
  }
  for_each_chunk(backend, job.queries.size(), 16, [&](std::size_t begin, std::size_t end) {
    NearestPool<ScalarOf<Primitive>> pool(job.k, job.tree.size(), job.squared_radius);
    for (std::size_t item = begin; item < end; ++item) {
      const auto query = job.queries.at(job.tree, item);
      pool.clear();
      if (query.is_live)
        offer_nearest(job.tree, query.site, job.excluded_from(query.row), pool, job.queries.fault);
      pool.finish([&](int rank, const auto& entry) { job.write(query.row, rank, entry); });
    }
  });
}

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_KNN, Cpu)

}  // namespace mortree::detail
