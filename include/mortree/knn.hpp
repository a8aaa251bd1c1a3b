#pragma once

#include <limits>

#include <mortree/bvh.hpp>
#include <mortree/detail/neighbors/knn.hpp>

namespace mortree {

struct KnnOptions {
  /// Leaves id i out of row i. Other primitives at the same place stay.
  bool exclude_self = false;
  /// Primitives farther than this are left out, and the row is padded.
  double max_distance = std::numeric_limits<double>::infinity();
  /// Counts each periodic image of a point as a neighbour, so that rows are sorted by (distance,
  /// id, shift). `exclude_self` then leaves out only the point at home, and needs a self query.
  bool all_images = false;
};

/// Where the nearest points go, with the way to each. Every array has k entries for each query.
template <class T, class Memory, int D = 3>
struct KnnSpans {
  Span<Index, Memory> ids;
  Span<T, Memory> distances;
  // These two may be empty. They are zero where a row is padded. See Pair.
  Span<Vec<T, D>, Memory> displacements = {};
  Span<Vec<Index, D>, Memory> shifts = {};
};

template <class Point, class Backend>
using KnnSpansFor = KnnSpans<ScalarOf<Point>, typename Backend::Memory, Point::dimensions>;

/// The exact k nearest primitives of each query point. `ids` and `distances` hold k per query.
/// Rows are sorted by (distance, id), and padded with `no_id` and infinity. In a periodic tree
/// each id comes once, at its nearest image, unless the options ask for all.
template <class Primitive, class Backend>
void knn(const Backend& backend, const Bvh<Primitive, Backend>& tree,
         const QueriesFor<Primitive, Backend>& queries, int k, SpanOn<Index, Backend> ids,
         SpanOn<ScalarOf<Primitive>, Backend> distances, const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  const auto asking = detail::given_points(tree, queries);
  if constexpr (detail::is_point<Primitive>) {
    if (options.all_images)
      return detail::run_knn_ways(backend, tree, asking, k, {ids, distances}, options);
  }
  detail::run_knn(backend, tree, asking, k, ids, distances, options);
}

/// The k nearest of each of the tree's own points: row i belongs to id i.
template <class Primitive, class Backend>
void knn(const Backend& backend, const Bvh<Primitive, Backend>& tree, int k,
         SpanOn<Index, Backend> ids, SpanOn<ScalarOf<Primitive>, Backend> distances,
         const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  const auto asking = detail::own_points(tree);
  if (options.all_images)
    return detail::run_knn_ways(backend, tree, asking, k, {ids, distances}, options);
  detail::run_knn(backend, tree, asking, k, ids, distances, options);
}

/// The k nearest in a tree of points, with displacements and shifts.
template <class T, int D, class Backend>
void knn(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree,
         const QueriesFor<Vec<T, D>, Backend>& queries, int k,
         const KnnSpans<T, typename Backend::Memory, D>& rows, const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  detail::run_knn_ways(backend, tree, detail::given_points(tree, queries), k, rows, options);
}

/// The same, for the tree's own points.
template <class T, int D, class Backend>
void knn(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree, int k,
         const KnnSpans<T, typename Backend::Memory, D>& rows, const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  detail::run_knn_ways(backend, tree, detail::own_points(tree), k, rows, options);
}

MORTREE_EXPLAIN_PRECISION(knn)

}  // namespace mortree
