#pragma once

#include <functional>

#include <mortree/detail/neighbors/list_row.hpp>

// How the caller's filter reaches a list query that is compiled into the library.
//
// The library prepares the search and sizes the list, and calls back for each of the two passes. On
// the GPU, that launches a kernel which the caller's file has compiled with the filter. On the CPU,
// it hands the filter back to the library's own pass.
namespace mortree::detail {

/// Runs a pass with the caller's filter. It is empty if there is no filter.
template <class Search, class Backend>
using FilteredPass =
    std::function<void(const Backend&, const Search&, const PassFor<Search, Backend>&)>;

/// On the CPU, the caller's code is called from the library's, which is compiled for vectors and
/// with its own rounding.
template <class Search>
using HostFilter = std::function<bool(const typename Search::PairType&)>;

template <class Primitive, class Backend>
struct TreeSearch;
template <class Scalar, int D>
struct CellListSearch;

template <class Primitive, class Search = TreeSearch<Primitive, Cpu>>
void run_host_pass(const Cpu& backend, const TreeSearch<Primitive, Cpu>& search,
                   const HostFilter<Search>& filter, const PassFor<Search, Cpu>& pass);
template <class T, int D, class Search = CellListSearch<T, D>>
void run_host_pass(const Cpu& backend, const CellListSearch<T, D>& search,
                   const HostFilter<Search>& filter, const PassFor<Search, Cpu>& pass);

template <class Search, class Filter>
void run_pass(const Cpu& backend, const Search& search, const Filter& filter,
              const PassFor<Search, Cpu>& pass) {
  if constexpr (keeps_all<Filter>) {
    run_host_pass(backend, search, {}, pass);
  } else {
    run_host_pass(backend, search, std::cref(filter), pass);
  }
}

#if defined(MORTREE_HAS_CUDA) && !defined(__CUDACC__)
// Without nvcc, these stand in for the kernels, only to say that it is needed.
template <class Search, class Filter>
void run_pass(const Cuda& /*backend*/, const Search& /*search*/, const Filter& /*filter*/,
              const PassFor<Search, Cuda>& /*pass*/) {
  require_cuda_compiler<Filter>();
}

template <class Search, class Sink>
void run_sink(const Cuda& /*backend*/, const Search& /*search*/, const Sink& /*sink*/) {
  require_cuda_compiler<Sink>();
}
#endif

}  // namespace mortree::detail
