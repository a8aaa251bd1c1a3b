#pragma once

#include <mortree/lists.hpp>

#include "core/radius.hpp"
#include "neighbors/lists/fill_bins.hpp"
#include "shapes/instantiate.hpp"
#include "tree/write_list.hpp"

// The batch call for neighbours with no tree: it fills a cell list, and writes the list from that.
namespace mortree::detail {

/// The memory for a cell list: all in scratch, or with `kept`, only what filling it needs. A kept
/// list is allocated on its first use.
template <class T, int D, class Backend, class Input>
CellListScratch<T, D> take_cell_list(const Backend& backend, const Input& input,
                                     KeptCellList<T, D>* kept) {
  if (kept == nullptr) {
    return stage_scratch(backend,
                         [&](Arena& arena) { return lay_out_cell_list(arena, arena, input); });
  }
  if (kept->block.bytes() == 0) {
    Arena measured, passing;
    lay_out_cell_list(measured, passing, input);
    kept->block = Allocation(Access::workspace(backend).memory(), measured.bytes());
  }
  const auto scratch = stage_scratch(backend, [&](Arena& passing) {
    Arena arena(kept->block.data());
    return lay_out_cell_list(arena, passing, input);
  });
  kept->list = scratch.list;
  return scratch;
}

template <class T, int D, class Backend>
CsrStatus<Backend> run_cell_list(const Backend& backend,
                                 const Systems<T, D, typename Backend::Memory>& input, T radius,
                                 const NeighborOptions& options,
                                 const ListTarget<T, D, Backend>& target,
                                 const FilteredPass<CellListSearch<T, D>, Backend>& filtered,
                                 KeptCellList<T, D>* kept) {
  const T squared_radius = checked_squared_radius("the radius", radius);
  checked_count(input.size(), "points");
  check_systems(input);
  if (options.tree_order) throw InputError("tree_order needs a tree");
  const std::size_t rows = input.size();

  const auto lock = lock_scratch(backend);
  const auto scratch = take_cell_list(backend, input, kept);
  const CellListSearch<T, D> search{
      scratch.list, radius, squared_radius, {true, options.half}, kept != nullptr};
  const ListRequest request{rows, options.max_neighbors, nullptr,
                            rows > 0 ? scratch.list.fault : nullptr,
                            kept != nullptr ? kept->faults : query_faults(backend).record()};
  if (rows > 0) fill_bins(backend, input, radius, scratch);
  return write_list(backend, request, target, [&](const auto& pass) {
    if (filtered) return filtered(backend, search, pass);
    run_pass(backend, search, KeepAll{}, pass);
  });
}

#define MORTREE_INSTANTIATE_CELL_LIST(Backend, Shape, T, D)                                 \
  template CsrStatus<Backend> run_cell_list(                                                \
      const Backend&, const Systems<T, D, Backend::Memory>&, T, const NeighborOptions&,     \
      const ListTarget<T, D, Backend>&, const FilteredPass<CellListSearch<T, D>, Backend>&, \
      KeptCellList<T, D>*);

}  // namespace mortree::detail
