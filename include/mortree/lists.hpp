#pragma once

#include <mortree/bvh.hpp>
#include <mortree/csr.hpp>
#include <mortree/detail/query_points.hpp>

// Batch queries whose rows differ in length. Within a row, entries come in a repeatable order
// that is not sorted. Each writes to a Csr, or to the caller's buffers.
namespace mortree {

struct NeighborOptions {
  /// Keeps id j in row i only if i < j.
  bool half = false;
};

namespace detail {

template <class Primitive, class Backend>
CsrStatus<Backend> run_neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                                 const QueryPoints<Primitive, Backend>& queries,
                                 ScalarOf<Primitive> radius, const NeighborOptions& options,
                                 const ListTarget<ScalarOf<Primitive>, Backend>& target);

template <class Primitive, class Backend>
CsrStatus<Backend> run_overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                                const InputOf<BoxOf<Primitive>, Backend>& queries,
                                const ListTarget<ScalarOf<Primitive>, Backend>& target);

template <class T, int D, class Backend>
CsrStatus<Backend> run_cell_list(const Backend& backend,
                                 const Points<T, D, typename Backend::Memory>& input, T radius,
                                 const NeighborOptions& options,
                                 const ListTarget<T, Backend>& target);

}  // namespace detail

/// For each query point, the primitives at most `radius` away.
template <class Primitive, class Backend>
void neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               const detail::PointsFor<Primitive, Backend>& queries,
               detail::ScalarOf<Primitive> radius, Csr<detail::ScalarOf<Primitive>, Backend>& list,
               const NeighborOptions& options = {}) {
  static_cast<void>(detail::run_neighbors(backend, tree, detail::given_points(tree, queries),
                                          radius, options, {{}, &detail::Access::storage(list)}));
}

template <class Primitive, class Backend>
CsrStatus<Backend> neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const detail::PointsFor<Primitive, Backend>& queries,
                             detail::ScalarOf<Primitive> radius,
                             const detail::SpansFor<Primitive, Backend>& list,
                             const NeighborOptions& options = {}) {
  return detail::run_neighbors(backend, tree, detail::given_points(tree, queries), radius, options,
                               {list, nullptr});
}

/// For each of the tree's own points, the others at most `radius` away: row i belongs to id i.
template <class Primitive, class Backend>
void neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               detail::ScalarOf<Primitive> radius, Csr<detail::ScalarOf<Primitive>, Backend>& list,
               const NeighborOptions& options = {}) {
  static_cast<void>(detail::run_neighbors(backend, tree, detail::own_points(tree), radius, options,
                                          {{}, &detail::Access::storage(list)}));
}

template <class Primitive, class Backend>
CsrStatus<Backend> neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             detail::ScalarOf<Primitive> radius,
                             const detail::SpansFor<Primitive, Backend>& list,
                             const NeighborOptions& options = {}) {
  return detail::run_neighbors(backend, tree, detail::own_points(tree), radius, options,
                               {list, nullptr});
}

/// The same list with no tree, through a cell list in the back end's scratch. On the GPU it is the
/// faster way for evenly spread points. A bad point leaves every row empty and the last offset
/// negative, and is thrown by the status.
template <class T, int D, class Backend>
void neighbors(const Backend& backend, const Points<T, D, typename Backend::Memory>& input,
               detail::ScalarOf<Vec<T, D>> radius, Csr<T, Backend>& list,
               const NeighborOptions& options = {}) {
  static_cast<void>(
      detail::run_cell_list(backend, input, radius, options, {{}, &detail::Access::storage(list)}));
}

template <class T, int D, class Backend>
CsrStatus<Backend> neighbors(const Backend& backend,
                             const Points<T, D, typename Backend::Memory>& input,
                             detail::ScalarOf<Vec<T, D>> radius,
                             const detail::SpansFor<Vec<T, D>, Backend>& list,
                             const NeighborOptions& options = {}) {
  return detail::run_cell_list(backend, input, radius, options, {list, nullptr});
}

/// For each query box, the primitives that touch it. Their distances are zero.
template <class Primitive, class Backend>
void overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
              const detail::InputOf<detail::BoxOf<Primitive>, Backend>& queries,
              Csr<detail::ScalarOf<Primitive>, Backend>& list) {
  static_cast<void>(
      detail::run_overlaps(backend, tree, queries, {{}, &detail::Access::storage(list)}));
}

template <class Primitive, class Backend>
CsrStatus<Backend> overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                            const detail::InputOf<detail::BoxOf<Primitive>, Backend>& queries,
                            const detail::SpansFor<Primitive, Backend>& list) {
  return detail::run_overlaps(backend, tree, queries, {list, nullptr});
}

}  // namespace mortree
