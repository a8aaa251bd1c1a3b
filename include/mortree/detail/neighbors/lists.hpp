#pragma once

#include <mortree/bvh.hpp>
#include <mortree/csr.hpp>
#include <mortree/detail/neighbors/cell_list_search.hpp>
#include <mortree/detail/neighbors/filtered_pass.hpp>
#include <mortree/detail/neighbors/tree_search.hpp>

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)
#include <mortree/detail/neighbors/cell_list_kernels.cuh>
#include <mortree/detail/neighbors/list_kernels.cuh>
#endif

// The list queries that are compiled into the library, for each primitive and back end.
namespace mortree::detail {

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

/// With `kept`, the cell list goes there and not into scratch, and a row has each other id once.
template <class T, int D, class Backend>
CsrStatus<Backend> run_cell_list(const Backend& backend,
                                 const Systems<T, D, typename Backend::Memory>& input, T radius,
                                 const NeighborOptions& options,
                                 const ListTarget<T, D, Backend>& target,
                                 const FilteredPass<CellListSearch<T, D>, Backend>& filtered,
                                 KeptCellList<T, D>* kept = nullptr);

template <class Primitive, class Backend, class Filter>
auto tree_filter(const Bvh<Primitive, Backend>& /*tree*/, const Filter& filter) {
  return with_filter<TreeSearch<Primitive, Backend>, Backend>(filter);
}

template <class Backend, class T, int D, class Filter>
CsrStatus<Backend> list_without_tree(const Backend& backend,
                                     const Systems<T, D, typename Backend::Memory>& input, T radius,
                                     const ListTarget<T, D, Backend>& target,
                                     const NeighborOptions& options, const Filter& filter) {
  return run_cell_list(backend, input, radius, options, target,
                       with_filter<CellListSearch<T, D>, Backend>(filter));
}

}  // namespace mortree::detail
