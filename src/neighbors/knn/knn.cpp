#include "neighbors/knn/knn_packet.hpp"
#include "neighbors/knn/nearest_pool.hpp"

namespace mortree::detail {
namespace {

template <class Primitive>
void find_long_rows(const FindRow<Primitive, Cpu>& job, std::size_t begin, std::size_t end) {
  using T = ScalarOf<Primitive>;
  NearestPool<T> pool(job.k, job.tree.size());
  const T allowance = allowance_for_guess<T>(job.k);
  T guess = infinity<T>();
  for (std::size_t item = begin; item < end; ++item) {
    const auto query = job.queries.at(job.tree, item);
    for (bool guesses = job.queries.are_close && guess < job.squared_radius;; guesses = false) {
      pool.start(guesses ? guess : job.squared_radius, guesses);
      if (query.is_live)
        offer_nearest(job.tree, query.site, job.excluded_from(query.row), pool, job.queries.fault);
      if (!guesses || pool.has_k()) break;
    }
    pool.finish([&](int rank, const NearestEntry<T>& entry) {
      job.write(query.row, rank, entry);
      guess = entry.squared_distance * allowance;
    });
  }
}

}  // namespace

template <class Primitive>
void find_rows(const Cpu& backend, const FindRow<Primitive, Cpu>& job, const KnnPlan& /*plan*/) {
  if (job.k <= largest_shared_k) {
    if constexpr (is_point<Primitive>) {
      if (job.queries.are_close) return find_rows_together(backend, job);
    }
    return for_each(backend, job.queries.size(), job);
  }
  for_each_chunk(backend, job.queries.size(), 32,
                 [&](std::size_t begin, std::size_t end) { find_long_rows(job, begin, end); });
}

MORTREE_EACH_PRIMITIVE(MORTREE_INSTANTIATE_KNN, Cpu)

}  // namespace mortree::detail
