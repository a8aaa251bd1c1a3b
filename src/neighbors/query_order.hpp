#pragma once

#include <mortree/detail/neighbors/query_points.hpp>

#include "core/sort.hpp"
#include "shapes/instantiate.hpp"
#include "tree/systems.hpp"

// Sorts the caller's queries into the tree's order, so that neighbouring threads need the same
// nodes.
//
// Each query descends to one leaf, and the queries are sorted by where that leaf starts. Only the
// order of the work changes: each answer still goes to its query's row. Sorted queries share walks
// if there is one for every eight primitives or more. Fewer lie too far apart to gain by it.
namespace mortree::detail {

/// A query's key is the first slot of the leaf that it reaches by always taking the nearer child.
/// Unlike a Morton code, that is as fine as the tree is, wherever the query lies.
template <class T, int D, class Backend>
struct FindQueryKey {
  BvhView<Vec<T, D>> tree;  ///< Without its primitives, so that one kernel serves all kinds.
  QueryPoints<Vec<T, D>, Backend> queries;
  KeyedIds<std::uint32_t> pairs;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const auto query = queries.at(tree, static_cast<std::size_t>(i));
    const SlotRange slots = query.site.slots();
    Index index = slots.root;
    Node<T, D> node = tree.nodes[index];
    while (query.is_live && node.skip > index + 1) {
      const Node<T, D> left = tree.nodes[index + 1];
      const Node<T, D> right = tree.nodes[left.skip];
      const bool is_nearer = distance_squared(query.site.point, right.box) <
                             distance_squared(query.site.point, left.box);
      const bool goes_right = right.first <= slots.begin || (right.first < slots.end && is_nearer);
      index = goes_right ? left.skip : index + 1;
      node = goes_right ? right : left;
    }
    pairs.keys[i] = static_cast<std::uint32_t>(node.first);
    pairs.ids[i] = i;
  }
};

/// Reports a system whose range of queries is out of order.
struct CheckQueryStarts {
  const Index* starts;
  std::size_t system_count;
  Index query_count;
  FaultRecord* fault;

  MORTREE_HOST_DEVICE void operator()(Index system) const {
    if (!has_good_range(starts, system_count, system, query_count)) {
      report(fault, Fault::bad_starts, system);
    }
  }
};

template <class Primitive, class Backend>
QueryPoints<Primitive, Backend> in_tree_order(const Backend& backend,
                                              const Bvh<Primitive, Backend>& tree,
                                              QueryPoints<Primitive, Backend> queries,
                                              bool may_sort) {
  if (queries.are_own) return queries;
  const BvhView<Primitive> view = tree.view();
  const std::size_t size = queries.size();
  if (queries.starts != nullptr) {
    const auto systems = static_cast<std::size_t>(view.domain.system_count);
    for_each(backend, systems,
             CheckQueryStarts{queries.starts, systems, static_cast<Index>(size), queries.fault});
  }
  if (!may_sort) return queries;
  const auto write_keys = [&](const KeyedIds<std::uint32_t>& pairs, void* /*spare*/) {
    for_each(backend, size,
             FindQueryKey<ScalarOf<Primitive>, Primitive::dimensions, Backend>{
                 {view.nodes, nullptr, nullptr, nullptr, view.header, view.domain,
                  view.domain_serial, view.faults},
                 {queries.points, queries.starts, nullptr, false, false},
                 pairs});
  };
  const int bits = highest_bit(tree.capacity() | 1) + 1;
  queries.order = sort_queries(backend, size, bits, 0, write_keys);
  queries.are_close = queries.order != nullptr && 8 * size >= tree.size();
  return queries;
}

#define MORTREE_INSTANTIATE_QUERY_ORDER(Backend, Shape, T, D) \
  template QueryPoints<Shape<T, D>, Backend> in_tree_order(   \
      const Backend&, const Bvh<Shape<T, D>, Backend>&, QueryPoints<Shape<T, D>, Backend>, bool);

}  // namespace mortree::detail
