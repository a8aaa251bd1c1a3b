#pragma once

#include <mortree/bvh.hpp>

namespace mortree {

struct ClusterOptions;

namespace detail {

/// Compiled into the library for each kind of point and back end.
template <class T, int D, class Backend>
void run_cluster(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree, T eps,
                 SpanOn<Index, Backend> labels, SpanOn<Index, Backend> count,
                 const ClusterOptions& options);

}  // namespace detail
}  // namespace mortree
