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
};

/// The exact k nearest primitives of each query point. `ids` and `distances` hold k per query.
/// Rows are sorted by (distance, id), and padded with `no_id` and infinity. In a periodic tree
/// each id comes once, at its nearest image.
template <class Primitive, class Backend>
void knn(const Backend& backend, const Bvh<Primitive, Backend>& tree,
         const QueriesFor<Primitive, Backend>& queries, int k, SpanOn<Index, Backend> ids,
         SpanOn<ScalarOf<Primitive>, Backend> distances, const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  detail::run_knn(backend, tree, detail::given_points(tree, queries), k, ids, distances, options);
}

/// The k nearest of each of the tree's own points: row i belongs to id i.
template <class Primitive, class Backend>
void knn(const Backend& backend, const Bvh<Primitive, Backend>& tree, int k,
         SpanOn<Index, Backend> ids, SpanOn<ScalarOf<Primitive>, Backend> distances,
         const KnnOptions& options = {}) {
  const detail::ProfileRange range("knn");
  detail::run_knn(backend, tree, detail::own_points(tree), k, ids, distances, options);
}

MORTREE_EXPLAIN_PRECISION(knn)

}  // namespace mortree
