#pragma once

#include <mortree/detail/neighbors/pair_sinks.hpp>
#include <mortree/lists.hpp>

// The pairs of a neighbour list, handed to a function with no list stored.
//
// `function(Pair)` is MORTREE_HOST_DEVICE. The calls for a row come one after another, in a
// repeatable order, so they may add to what belongs to `pair.i` without atomics. On the GPU, nvcc
// must compile the calling file.
namespace mortree {

/// Calls `function` for each of the tree's own points, and each other one at most `radius` away.
template <class Primitive, class Backend, class Function>
void for_each_neighbor(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                       const RadiusFor<Primitive, Backend>& radius, const Function& function,
                       const NeighborOptions& options = {}) {
  const detail::ProfileRange range("for_each_neighbor");
  detail::visit_neighbors(backend, tree, detail::own_points(tree, options.tree_order), radius,
                          function, options);
}

/// Calls `function` for each query point, and each primitive at most `radius` away.
template <class Primitive, class Backend, class Function>
void for_each_neighbor(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                       const QueriesFor<Primitive, Backend>& queries,
                       const RadiusFor<Primitive, Backend>& radius, const Function& function,
                       const NeighborOptions& options = {}) {
  const detail::ProfileRange range("for_each_neighbor");
  detail::visit_neighbors(backend, tree, detail::given_points(tree, queries), radius, function,
                          options);
}

/// Pass this in place of a function. It sets `sums[i]` to the sum of what `function(Pair)` returns
/// over row i, starting from `Value{}`. On the GPU the sum stays in registers.
template <class Sums, class Function>
auto sum_into(Sums&& sums, const Function& function) {
  return detail::SumSink<detail::ElementOf<Sums>, detail::MemoryOf<Sums>, Function>{Span(sums),
                                                                                    function};
}

}  // namespace mortree
