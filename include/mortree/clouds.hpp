#pragma once

#include <cstddef>
#include <string>

#include <mortree/detail/neighbors/clouds.hpp>
#include <mortree/knn.hpp>

// Searches of points that are given anew at each call, with no tree to keep.
//
// None of them waits on the GPU, so each can be captured. A bad point makes rows `no_id` and NaN
// there, for its own cloud at least, and the next blocking call throws.
namespace mortree {

/// What `clouds` returns.
template <class T, int D, class Where>
struct Clouds {
  Points<T, D, Where> points;
  Index count;
  Index size;  ///< The points in each.
};

/// Divides `points(...)` into so many clouds of one size, as an array (count, size, D) holds them.
/// No search crosses from one cloud to another, and ids count within each.
template <class T, int D, class Where>
Clouds<T, D, Where> clouds(const Points<T, D, Where>& input, std::size_t count) {
  const Index total = detail::checked_count(input.size(), "points");
  const Index parts = detail::checked_count(count, "clouds");
  if (parts > 0 ? total % parts != 0 : total > 0) {
    throw InputError(std::to_string(total) + " points are not " + std::to_string(parts) +
                     " clouds of one size");
  }
  return {input, parts, parts > 0 ? total / parts : 0};
}

/// The k nearest points of each query, in the cloud with the same number. Rows are as for a tree.
template <class T, int D, class Backend>
void knn(const Backend& backend, const Clouds<T, D, typename Backend::Memory>& input,
         const Clouds<T, D, typename Backend::Memory>& queries, int k,
         const KnnSpans<T, typename Backend::Memory, D>& rows, const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  detail::CloudSearches<T, D, Backend>::knn(backend, input, &queries, k, rows, options);
}

/// The k nearest of each point, in its own cloud.
template <class T, int D, class Backend>
void knn(const Backend& backend, const Clouds<T, D, typename Backend::Memory>& input, int k,
         const KnnSpans<T, typename Backend::Memory, D>& rows, const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  detail::CloudSearches<T, D, Backend>::knn(backend, input, nullptr, k, rows, options);
}

/// The k nearest among `points`, `periodic` or `batch`, exactly as a tree of them would answer.
template <class Backend, class Input>
void knn(const Backend& backend, const Input& input,
         const QueriesFor<PointOf<Input>, Backend>& queries, int k,
         const KnnSpansFor<PointOf<Input>, Backend>& rows, const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  detail::CloudSearchesFor<Input, Backend>::knn(backend, input, &queries, k, rows, options);
}

/// The same, for the points themselves.
template <class Backend, class Input>
void knn(const Backend& backend, const Input& input, int k,
         const KnnSpansFor<PointOf<Input>, Backend>& rows, const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  detail::CloudSearchesFor<Input, Backend>::knn(backend, input, nullptr, k, rows, options);
}

/// Exact farthest-point sampling. `ids` holds the same number of picks for each cloud. The first is
/// point 0, and each next one is the farthest from all before it, with ties to the lowest id. No id
/// comes twice, so picks past a cloud's size are `no_id`.
template <class T, int D, class Backend>
void farthest_points(const Backend& backend, const Clouds<T, D, typename Backend::Memory>& input,
                     SpanOn<Index, Backend> ids) {
  const detail::ProfileRange range("farthest_points");
  detail::CloudSearches<T, D, Backend>::farthest(backend, input, ids);
}

/// The same, for one cloud.
template <class T, int D, class Backend>
void farthest_points(const Backend& backend, const Points<T, D, typename Backend::Memory>& input,
                     SpanOn<Index, Backend> ids) {
  farthest_points(backend, clouds(input, 1), ids);
}

}  // namespace mortree
