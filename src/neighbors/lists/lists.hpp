#pragma once

#include <mortree/lists.hpp>
#include <mortree/reduce.hpp>
#include <mortree/search.hpp>

#include "core/radius.hpp"
#include "shapes/instantiate.hpp"
#include "tree/write_list.hpp"

// The batch calls that write lists from a tree: neighbours within a radius, and overlaps with
// boxes. They check the arguments and make a search, which `write_list` runs twice.
namespace mortree::detail {

template <class T>
struct RadiusOfSlot {
  Column<T> radii;
  const Index* names;

  /// A bad radius counts as zero here, and is reported by its own row.
  MORTREE_HOST_DEVICE T operator()(Index slot) const {
    return greater(T(0), radii[names != nullptr ? names[slot] : slot]);
  }
};

struct Greater {
  template <class T>
  MORTREE_HOST_DEVICE T operator()(T a, T b) const {
    return greater(a, b);
  }
};

template <class Primitive, class Backend>
TreeSearch<Primitive, Backend> prepare_search(const Backend& backend,
                                              const Bvh<Primitive, Backend>& tree,
                                              const QueryPoints<Primitive, Backend>& queries,
                                              const RadiusFor<Primitive, Backend>& given,
                                              const NeighborOptions& options) {
  using T = ScalarOf<Primitive>;
  const RadiusStorage<T>& radius = Access::storage(given);
  const BvhView<Primitive> view = tree.view();
  TreeSearch<Primitive, Backend> search{view,
                                        queries,
                                        options.tree_order ? nullptr : view.permutation,
                                        {queries.are_own, options.half},
                                        radius.all,
                                        checked_squared_radius("the radius", radius.all)};
  if (radius.each) {
    require_size("the array of radii (one for each query)", radius.count, queries.size());
    search.radii = *radius.each;
  }
  if (radius.combine != Combine::gather && !queries.are_own) {
    throw InputError("radii combine by max or sum only in a self query");
  }
  // A half list has each pair of the full one once, whichever of its two rows found it.
  const bool is_folded =
      options.half && radius.each && is_point<Primitive> && queries.size() == tree.size();
  if (radius.combine != Combine::gather || is_folded) {
    // With one bound for all, a single large particle would make every search as wide.
    const std::size_t nodes = tree.max_nodes();
    T* node_radii = scratch_array<T>(backend, Scratch::input, nodes);
    reduce_nodes(backend, tree, SpanOn<T, Backend>(node_radii, nodes),
                 RadiusOfSlot<T>{search.radii, search.names}, Greater{});
    search.node_radii = node_radii;
    search.sums_radii = radius.combine == Combine::sum;
  }
  search.queries =
      in_tree_order(backend, tree, with_fault(backend, view, queries, radius.each.has_value()));
  return search;
}

template <class Primitive, class Backend>
CsrStatus<Backend> run_neighbors(
    const Backend& backend, const Bvh<Primitive, Backend>& tree,
    const QueryPoints<Primitive, Backend>& queries, const RadiusFor<Primitive, Backend>& radius,
    const NeighborOptions& options, const TargetFor<Primitive, Backend>& target,
    const FilteredPass<TreeSearch<Primitive, Backend>, Backend>& filtered) {
  const auto lock = lock_scratch(backend);
  const auto search = prepare_search(backend, tree, queries, radius, options);
  const ListRequest request{queries.size(), options.max_neighbors, &Access::storage(tree).faults()};
  return write_list(backend, request, target, [&](const auto& pass) {
    if (filtered) return filtered(backend, search, pass);
    run_pass(backend, search, KeepAll{}, pass);
  });
}

/// The primitives that touch each query box, as a search for `write_rows`.
template <class Primitive, class Backend>
struct BoxSearch {
  BvhView<Primitive> tree;
  InputOf<BoxOf<Primitive>, Backend> queries;

  MORTREE_HOST_DEVICE Index row(Index i) const { return i; }

  template <class Emit>
  MORTREE_HOST_DEVICE void run(Index i, const Emit& emit) const {
    for_each_overlap(tree, queries[i], [&](Index id) { emit(id, ScalarOf<Primitive>{0}); });
  }
};

template <class Primitive, class Backend>
CsrStatus<Backend> run_overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                                const InputOf<BoxOf<Primitive>, Backend>& queries,
                                const TargetFor<Primitive, Backend>& target) {
  checked_count(queries.size(), "queries");
  require_plain(tree.view(), "box queries");
  return write_rows(backend, Access::storage(tree),
                    BoxSearch<Primitive, Backend>{tree.view(), queries}, queries.size(), target);
}

#define MORTREE_INSTANTIATE_LISTS(Backend, Shape, T, D)                                            \
  template TreeSearch<Shape<T, D>, Backend> prepare_search(                                        \
      const Backend&, const Bvh<Shape<T, D>, Backend>&, const QueryPoints<Shape<T, D>, Backend>&,  \
      const Radius<T, Backend::Memory>&, const NeighborOptions&);                                  \
  template CsrStatus<Backend> run_neighbors(                                                       \
      const Backend&, const Bvh<Shape<T, D>, Backend>&, const QueryPoints<Shape<T, D>, Backend>&,  \
      const Radius<T, Backend::Memory>&, const NeighborOptions&, const ListTarget<T, D, Backend>&, \
      const FilteredPass<TreeSearch<Shape<T, D>, Backend>, Backend>&);                             \
  template CsrStatus<Backend> run_overlaps(const Backend&, const Bvh<Shape<T, D>, Backend>&,       \
                                           const Boxes<T, D, Backend::Memory>&,                    \
                                           const ListTarget<T, D, Backend>&);

}  // namespace mortree::detail
