#pragma once

#include <mortree/bvh.hpp>
#include <mortree/csr.hpp>
#include <mortree/detail/neighbors/lists.hpp>
#include <mortree/pairs.hpp>

// Batch calls whose rows differ in length. Within a row, entries come in a repeatable order
// that is not sorted. Each writes to a Csr, or to the caller's buffers.
//
// A radius is a number or `radii(...)`. A filter is a MORTREE_HOST_DEVICE function from a Pair to
// whether it stays, and may be asked about a pair several times. On the GPU, nvcc must compile a
// file that passes one.
namespace mortree {

/// For each query point, the primitives at most `radius` away.
template <class Primitive, class Backend, class Filter = KeepAll>
void neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               const QueriesFor<Primitive, Backend>& queries,
               const RadiusFor<Primitive, Backend>& radius, CsrFor<Primitive, Backend>& list,
               const NeighborOptions& options = {}, const Filter& filter = {}) {
  const detail::ProfileRange range("neighbors");
  static_cast<void>(detail::run_neighbors(backend, tree, detail::given_points(tree, queries),
                                          radius, options, list,
                                          detail::tree_filter(tree, filter)));
}

/// The neighbours of query points, into the caller's buffers.
template <class Primitive, class Backend, class Filter = KeepAll>
CsrStatus<Backend> neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const QueriesFor<Primitive, Backend>& queries,
                             const RadiusFor<Primitive, Backend>& radius,
                             const CsrSpansFor<Primitive, Backend>& list,
                             const NeighborOptions& options = {}, const Filter& filter = {}) {
  const detail::ProfileRange range("neighbors");
  return detail::run_neighbors(backend, tree, detail::given_points(tree, queries), radius, options,
                               list, detail::tree_filter(tree, filter));
}

/// For each of the tree's own points, the others at most `radius` away: row i belongs to id i.
template <class Primitive, class Backend, class Filter = KeepAll>
void neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               const RadiusFor<Primitive, Backend>& radius, CsrFor<Primitive, Backend>& list,
               const NeighborOptions& options = {}, const Filter& filter = {}) {
  const detail::ProfileRange range("neighbors");
  static_cast<void>(detail::run_neighbors(backend, tree,
                                          detail::own_points(tree, options.tree_order), radius,
                                          options, list, detail::tree_filter(tree, filter)));
}

/// The neighbours of the tree's own points, into the caller's buffers.
template <class Primitive, class Backend, class Filter = KeepAll>
CsrStatus<Backend> neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const RadiusFor<Primitive, Backend>& radius,
                             const CsrSpansFor<Primitive, Backend>& list,
                             const NeighborOptions& options = {}, const Filter& filter = {}) {
  const detail::ProfileRange range("neighbors");
  return detail::run_neighbors(backend, tree, detail::own_points(tree, options.tree_order), radius,
                               options, list, detail::tree_filter(tree, filter));
}

/// The neighbours among `points`, `periodic` or `batch`, with no tree, through a cell list in the
/// back end's scratch. That is usually faster than building a tree for one list. With
/// `max_neighbors` and no filter, it builds a tree there. Bad input leaves the entries unwritten
/// and the last offset negative, and the next blocking call throws.
template <class Backend, class Input, class Filter = KeepAll>
void neighbors(const Backend& backend, const Input& input, ScalarOf<PointOf<Input>> radius,
               CsrFor<PointOf<Input>, Backend>& list, const NeighborOptions& options = {},
               const Filter& filter = {}) {
  const detail::ProfileRange range("neighbors");
  static_cast<void>(
      detail::list_without_tree(backend, SystemsOf<Input>(input), radius, {list}, options, filter));
}

/// The neighbours with no tree, into the caller's buffers.
template <class Backend, class Input, class Filter = KeepAll>
CsrStatus<Backend> neighbors(const Backend& backend, const Input& input,
                             ScalarOf<PointOf<Input>> radius,
                             const CsrSpansFor<PointOf<Input>, Backend>& list,
                             const NeighborOptions& options = {}, const Filter& filter = {}) {
  const detail::ProfileRange range("neighbors");
  return detail::list_without_tree(backend, SystemsOf<Input>(input), radius, {list}, options,
                                   filter);
}

/// For each query box, the primitives that touch it. Their distances are zero.
template <class Primitive, class Backend>
void overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
              const InputOf<BoxOf<Primitive>, Backend>& queries, CsrFor<Primitive, Backend>& list) {
  const detail::ProfileRange range("overlaps");
  static_cast<void>(detail::run_overlaps(backend, tree, queries, list));
}

/// The overlaps with query boxes, into the caller's buffers.
template <class Primitive, class Backend>
CsrStatus<Backend> overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                            const InputOf<BoxOf<Primitive>, Backend>& queries,
                            const CsrSpansFor<Primitive, Backend>& list) {
  const detail::ProfileRange range("overlaps");
  return detail::run_overlaps(backend, tree, queries, list);
}

}  // namespace mortree
