#pragma once

#include <mortree/lists.hpp>

#include "neighbors/edges/edge_job.hpp"
#include "neighbors/lists/scratch_tree.hpp"

// Edges from the rows of a tree in scratch. The tree's list goes straight into the edges' arrays,
// with its ids in the place of the i. Two more passes move those to the j, and write the i.
namespace mortree::detail {

/// A failed build leaves the tree empty, and has reported by itself.
struct MarkEmptyTree {
  const TreeHeader* header;
  Offset* total;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    if (header->count == 0) *total = -1;
  }
};

template <class T, int D>
struct MoveIdToJ {
  EdgePass<T, D> pass;

  MORTREE_HOST_DEVICE void operator()(Offset at) const {
    if (!pass.is_wanted() || at >= pass.offsets[pass.rows]) return;
    write_id(pass.edges, pass.edges.room + at, static_cast<const Index*>(pass.edges.index)[at]);
  }
};

template <class T, int D>
struct WriteRowAsI {
  EdgePass<T, D> pass;

  MORTREE_HOST_DEVICE void operator()(Offset at) const {
    if (!pass.is_wanted() || at >= pass.offsets[pass.rows]) return;
    Index row = 0;
    for (Index span = pass.rows; span > 1; span -= span / 2) {
      row += pass.offsets[row + span / 2] <= at ? span / 2 : 0;
    }
    write_id(pass.edges, at, row);
  }
};

template <class T, int D, class Backend, class Memory>
void list_by_tree(const Backend& backend, const EdgeJob<T, D, Memory>& job,
                  const RadiusStorage<T>& radii, const EdgeTarget<T, D>& target) {
  const PairCutoffs<T>& cutoffs = job.direct.cutoffs;
  Offset* total = job.offsets + job.rows();
  const Bvh<Vec<T, D>, Backend>* tree = nullptr;
  try {
    tree = &ScratchTree<T, D, Backend>::build(backend, job.direct.input);
  } catch (const InputError&) {
    // Only the CPU throws here. It leaves the caller's arrays as the GPU would.
    if constexpr (std::is_same_v<Backend, Cpu>) {
      *total = -1;
      if (!target.provide) finish_edges(backend, target, total, job.padding(), [](const auto&) {});
    }
    throw;
  }
  Radius<T, Memory> radius(0);
  Access::storage(radius) = radii;
  auto queries = own_points(*tree);
  queries.fault = &cutoffs.survey->fault;

  const auto search = [&](const EdgeArrays<T, D>& edges) {
    const auto room = static_cast<std::size_t>(edges.room);
    const auto span = [&](auto* array) {
      return Span<std::remove_pointer_t<decltype(array)>, Memory>(array, array ? room : 0);
    };
    const CsrSpans<T, Memory, D> rows{{job.offsets, tree->size() + 1},
                                      span(static_cast<Index*>(edges.index)),
                                      span(edges.distances),
                                      span(edges.displacements),
                                      span(edges.shifts)};
    static_cast<void>(run_neighbors(backend, *tree, queries, radius, {cutoffs.half},
                                    ListTarget<T, D, Backend>(rows), {}));
    for_each(backend, 1, ForwardFault<T>{queries.fault, query_faults(backend).record(), total});
    for_each(backend, 1, MarkEmptyTree{tree->view().header, total});
  };
  // The caller's own arrays are filled at once, and for others this only counts.
  search(target.fixed);
  finish_edges(backend, target, total, job.padding(), [&](const EdgeArrays<T, D>& edges) {
    if (target.provide) search(edges);
    const EdgePass<T, D> pass{job.offsets, job.rows(), edges};
    for_each_offset(backend, edges.room, MoveIdToJ<T, D>{pass});
    for_each_offset(backend, edges.room, WriteRowAsI<T, D>{pass});
  });
}

}  // namespace mortree::detail
