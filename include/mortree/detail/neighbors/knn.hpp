#pragma once

#include <mortree/bvh.hpp>
#include <mortree/detail/neighbors/query_points.hpp>

namespace mortree {

struct KnnOptions;

namespace detail {

/// Compiled into the library for each primitive and back end.
template <class Primitive, class Backend>
void run_knn(const Backend& backend, const Bvh<Primitive, Backend>& tree,
             const QueryPoints<Primitive, Backend>& queries, int k, SpanOn<Index, Backend> ids,
             SpanOn<ScalarOf<Primitive>, Backend> distances, const KnnOptions& options);

}  // namespace detail
}  // namespace mortree
