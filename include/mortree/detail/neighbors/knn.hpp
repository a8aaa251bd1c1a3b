#pragma once

#include <mortree/bvh.hpp>
#include <mortree/detail/neighbors/query_points.hpp>

namespace mortree {

struct KnnOptions;

template <class T, class Memory, int D>
struct KnnSpans;

// These are compiled into the library for each primitive and back end.
namespace detail {

/// Finds each id at its nearest image, whatever `options.all_images` says.
template <class Primitive, class Backend>
void run_knn(const Backend& backend, const Bvh<Primitive, Backend>& tree,
             const QueryPoints<Primitive, Backend>& queries, int k, SpanOn<Index, Backend> ids,
             SpanOn<ScalarOf<Primitive>, Backend> distances, const KnnOptions& options);

template <class T, int D, class Backend>
void run_knn_ways(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree,
                  const QueryPoints<Vec<T, D>, Backend>& queries, int k,
                  const KnnSpans<T, typename Backend::Memory, D>& rows, const KnnOptions& options);

}  // namespace detail
}  // namespace mortree
