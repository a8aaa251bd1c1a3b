#pragma once

#include <mortree/edges.hpp>

#include "context.hpp"
#include "operator_passes.hpp"

namespace mortree::python {

/// The results of a list that grows to fit: its index, shifts, displacements, distances and count.
/// `search(edges)` fills it.
template <class T, int D, class Backend, class Search>
Results edges_from(const Backend& backend, SharedMemory& memory, bool has_int64,
                   const Search& search) {
  const auto with_ids = [&](auto zero) {
    using Id = decltype(zero);
    Edges<T, Backend, D, Id> edges(Store::shifts | Store::displacements | Store::distances);
    search(edges);
    Buffer<Index, Backend> narrow(backend, has_int64 ? 0 : 1);
    run_pass(backend, narrow.size(), NarrowCount{edges.count().data(), narrow.data()});
    return Results{memory.result<Id>(edges.index()), memory.result<Index>(edges.shifts()),
                   memory.result<T>(edges.displacements()), memory.result<T>(edges.distances()),
                   has_int64 ? memory.result<Offset>(edges.count()) : memory.result<Index>(narrow)};
  };
  return has_int64 ? with_ids(std::int64_t{}) : with_ids(Index{});
}

}  // namespace mortree::python
