#pragma once

#include <mortree/bvh.hpp>
#include <mortree/csr.hpp>
#include <mortree/detail/neighbors/cell_search.hpp>
#include <mortree/detail/neighbors/tree_search.hpp>
#include <mortree/detail/tree/list_pass.hpp>
#include <mortree/pairs.hpp>

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)
#include <mortree/detail/neighbors/cell_kernels.cuh>
#include <mortree/detail/neighbors/list_kernels.cuh>
#endif

// Batch queries whose rows differ in length. Within a row, entries come in a repeatable order
// that is not sorted. Each writes to a Csr, or to the caller's buffers.
//
// A radius is a number or `radii(...)`. A filter is a MORTREE_HOST_DEVICE function from a Pair to
// whether it stays, and is asked once in each of two passes. On the GPU, nvcc must compile a file
// that passes one.
namespace mortree {
namespace detail {

template <class Search, class Backend, class Filter>
FilteredPass<Search, Backend> with_filter(const Filter& filter) {
  if constexpr (keeps_all<Filter>) {
    return {};
  } else {
    return
        [filter](const Backend& backend, const Search& search,
                 const PassFor<Search, Backend>& pass) { run_pass(backend, search, filter, pass); };
  }
}

template <class Primitive, class Backend>
CsrStatus<Backend> run_neighbors(
    const Backend& backend, const Bvh<Primitive, Backend>& tree,
    const QueryPoints<Primitive, Backend>& queries, const RadiusFor<Primitive, Backend>& radius,
    const NeighborOptions& options, const TargetFor<Primitive, Backend>& target,
    const FilteredPass<TreeSearch<Primitive, Backend>, Backend>& filtered);

template <class Primitive, class Backend>
CsrStatus<Backend> run_overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                                const InputOf<BoxOf<Primitive>, Backend>& queries,
                                const TargetFor<Primitive, Backend>& target);

/// With `kept`, the cells go there and not into scratch, and a row has each other id once.
template <class T, int D, class Backend>
CsrStatus<Backend> run_cell_list(const Backend& backend,
                                 const Systems<T, D, typename Backend::Memory>& input, T radius,
                                 const NeighborOptions& options,
                                 const ListTarget<T, D, Backend>& target,
                                 const FilteredPass<CellSearch<T, D>, Backend>& filtered,
                                 KeptCells<T, D>* kept = nullptr);

template <class Primitive, class Backend, class Filter>
auto tree_filter(const Bvh<Primitive, Backend>& /*tree*/, const Filter& filter) {
  return with_filter<TreeSearch<Primitive, Backend>, Backend>(filter);
}

/// The point type of `points`, `periodic` or `batch`, and of nothing else.
template <class Input>
using PointOf = std::enable_if_t<is_point<typename Input::Primitive>, typename Input::Primitive>;

template <class Backend, class T, int D, class Filter>
CsrStatus<Backend> list_through_cells(const Backend& backend,
                                      const Systems<T, D, typename Backend::Memory>& input,
                                      T radius, const ListTarget<T, D, Backend>& target,
                                      const NeighborOptions& options, const Filter& filter) {
  return run_cell_list(backend, input, radius, options, target,
                       with_filter<CellSearch<T, D>, Backend>(filter));
}

}  // namespace detail

/// For each query point, the primitives at most `radius` away.
template <class Primitive, class Backend, class Filter = detail::KeepAll>
void neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               const detail::QueriesFor<Primitive, Backend>& queries,
               const detail::RadiusFor<Primitive, Backend>& radius,
               detail::CsrFor<Primitive, Backend>& list, const NeighborOptions& options = {},
               const Filter& filter = {}) {
  static_cast<void>(detail::run_neighbors(backend, tree, detail::given_points(tree, queries),
                                          radius, options, list,
                                          detail::tree_filter(tree, filter)));
}

template <class Primitive, class Backend, class Filter = detail::KeepAll>
CsrStatus<Backend> neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const detail::QueriesFor<Primitive, Backend>& queries,
                             const detail::RadiusFor<Primitive, Backend>& radius,
                             const detail::SpansFor<Primitive, Backend>& list,
                             const NeighborOptions& options = {}, const Filter& filter = {}) {
  return detail::run_neighbors(backend, tree, detail::given_points(tree, queries), radius, options,
                               list, detail::tree_filter(tree, filter));
}

/// For each of the tree's own points, the others at most `radius` away: row i belongs to id i.
template <class Primitive, class Backend, class Filter = detail::KeepAll>
void neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               const detail::RadiusFor<Primitive, Backend>& radius,
               detail::CsrFor<Primitive, Backend>& list, const NeighborOptions& options = {},
               const Filter& filter = {}) {
  static_cast<void>(detail::run_neighbors(backend, tree,
                                          detail::own_points(tree, options.tree_order), radius,
                                          options, list, detail::tree_filter(tree, filter)));
}

template <class Primitive, class Backend, class Filter = detail::KeepAll>
CsrStatus<Backend> neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const detail::RadiusFor<Primitive, Backend>& radius,
                             const detail::SpansFor<Primitive, Backend>& list,
                             const NeighborOptions& options = {}, const Filter& filter = {}) {
  return detail::run_neighbors(backend, tree, detail::own_points(tree, options.tree_order), radius,
                               options, list, detail::tree_filter(tree, filter));
}

/// The same list with no tree, from `points`, `periodic` or `batch`, through a cell list in the
/// back end's scratch. On the GPU it is the faster way for evenly spread points. Bad input leaves
/// the entries unwritten and the last offset negative, and the next blocking call throws.
template <class Backend, class Input, class Filter = detail::KeepAll>
void neighbors(const Backend& backend, const Input& input,
               detail::ScalarOf<detail::PointOf<Input>> radius,
               detail::CsrFor<detail::PointOf<Input>, Backend>& list,
               const NeighborOptions& options = {}, const Filter& filter = {}) {
  static_cast<void>(detail::list_through_cells(backend, detail::SystemsOf<Input>(input), radius,
                                               {list}, options, filter));
}

template <class Backend, class Input, class Filter = detail::KeepAll>
CsrStatus<Backend> neighbors(const Backend& backend, const Input& input,
                             detail::ScalarOf<detail::PointOf<Input>> radius,
                             const detail::SpansFor<detail::PointOf<Input>, Backend>& list,
                             const NeighborOptions& options = {}, const Filter& filter = {}) {
  return detail::list_through_cells(backend, detail::SystemsOf<Input>(input), radius, {list},
                                    options, filter);
}

/// For each query box, the primitives that touch it. Their distances are zero.
template <class Primitive, class Backend>
void overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
              const detail::InputOf<detail::BoxOf<Primitive>, Backend>& queries,
              detail::CsrFor<Primitive, Backend>& list) {
  static_cast<void>(detail::run_overlaps(backend, tree, queries, list));
}

template <class Primitive, class Backend>
CsrStatus<Backend> overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                            const detail::InputOf<detail::BoxOf<Primitive>, Backend>& queries,
                            const detail::SpansFor<Primitive, Backend>& list) {
  return detail::run_overlaps(backend, tree, queries, list);
}

}  // namespace mortree
