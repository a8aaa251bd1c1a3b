#pragma once

#include <cstddef>
#include <string>
#include <type_traits>

#include <mortree/bvh.hpp>

// The queries of a batch call. An *item* is a query's position in the order of the work, and a
// *row* its position in the answer.
namespace mortree::detail {

template <class Primitive, class Backend>
using PointsFor = InputOf<VecOf<Primitive>, Backend>;

/// The points of a batch call: the caller's, or the tree's own. Those are taken in slot order,
/// so that neighbouring threads walk the same nodes.
template <class Primitive, class Backend>
struct QueryPoints {
  using SiteType = Site<ScalarOf<Primitive>, Primitive::dimensions>;

  /// A query that is not live finds nothing.
  struct Query {
    SiteType site;
    Index row;
    bool is_live;
  };

  PointsFor<Primitive, Backend> points;
  const Index* starts;  ///< Where each system's queries start, or null for one system.
  const Index* order;   ///< The row of each item, or null if they are the same.
  bool are_own;         ///< Whether the points are the tree's own, so that item i is slot i.
  bool are_close;       ///< Whether consecutive items lie close enough to share a walk.
  FaultRecord* fault = nullptr;  ///< The back end's record, or null if no query can fail.

  MORTREE_HOST_DEVICE std::size_t size() const { return points.size(); }

  /// Whether `order` lies in the stage's scratch.
  bool are_sorted() const { return !are_own && order != nullptr; }

  /// The query of an item. Past the last item, its row is `no_id`.
  MORTREE_HOST_DEVICE Query at(const BvhView<Primitive>& tree, std::size_t item) const {
    if (item >= size()) return {{}, no_id, false};
    const auto i = static_cast<Index>(item);
    // A graph may be replayed after the tree has changed in a way that its launches do not fit.
    if (!is_current(tree) || (are_own && static_cast<std::size_t>(tree.size()) > size())) {
      if (i == 0) report(tree.faults, Fault::stale_view);
      return {{}, i, false};
    }
    if (are_own) {
      if (i >= tree.size()) return {{}, i, false};
      const SiteType site = SiteType::of_slot(tree.domain, i, i, points[i]);
      return {site, order != nullptr ? order[i] : i, within_limit(site.point)};
    }
    const Index row = order != nullptr ? order[i] : i;
    auto site = SiteType::in_open_space(points[row]);
    const auto* system = systems_of(tree);
    if (system != nullptr && starts != nullptr) {
      system += system_at(starts, tree.domain.system_count, row);
    }
    if (site.locate(system)) return {site, row, true};
    if (system != nullptr && fault != nullptr && within_limit(site.origin.given)) {
      report(fault, Fault::far_query);
    }
    return {{}, row, false};
  }
};

template <class Primitive, class Backend>
QueryPoints<Primitive, Backend> given_points(const Bvh<Primitive, Backend>& tree,
                                             const QueriesFor<Primitive, Backend>& queries) {
  checked_count(queries.size(), "queries");
  if (queries.is_periodic())
    throw InputError("queries take the tree's cell, and none of their own");
  const auto systems = static_cast<std::size_t>(tree.view().domain.system_count);
  if (queries.system_count() != systems) {
    throw InputError("the queries are of " + std::to_string(queries.system_count()) +
                     " systems, and the tree of " + std::to_string(systems) +
                     ": pass batch(queries, starts) with as many");
  }
  return {queries.points, queries.is_batch() ? queries.starts.data() : nullptr, nullptr, false,
          false};
}

/// The tree's own points as queries. Row i belongs to id i, or with `by_slot` to slot i.
template <class Primitive, class Backend>
QueryPoints<Primitive, Backend> own_points(const Bvh<Primitive, Backend>& tree,
                                           bool by_slot = false) {
  static_assert(is_point<Primitive>, "only a tree of points can query itself: pass query points");
  const BvhView<Primitive> view = tree.view();
  return {points(SpanOn<const Primitive, Backend>(view.primitives, tree.size())), nullptr,
          by_slot ? nullptr : view.permutation, true, true};
}

/// Checks the caller's queries and, if they are many and it `may_sort`, sorts them into the tree's
/// order. That takes the stage's scratch, whose lock the caller holds for as long as it uses the
/// result.
template <class Primitive, class Backend>
QueryPoints<Primitive, Backend> in_tree_order(const Backend& backend,
                                              const Bvh<Primitive, Backend>& tree,
                                              QueryPoints<Primitive, Backend> queries,
                                              bool may_sort = true);

/// Gives the queries a record for faults if they need one. Only a cell, a batch or radii of their
/// own can make them fail on the device. Queries that bring a record keep it.
template <class Primitive, class Backend>
QueryPoints<Primitive, Backend> with_fault(const Backend& backend, const BvhView<Primitive>& tree,
                                           QueryPoints<Primitive, Backend> queries,
                                           bool has_radii = false) {
  const bool can_fail = tree.domain.systems != nullptr || queries.starts != nullptr || has_radii;
  if (can_fail && queries.fault == nullptr) queries.fault = query_faults(backend).record();
  return queries;
}

/// On the CPU, throws a query's fault at once, since the work has finished.
template <class Primitive, class Backend>
void report_query_fault(const Backend& backend, const QueryPoints<Primitive, Backend>& queries) {
  if (std::is_same_v<Backend, Cpu> && queries.fault != nullptr) query_faults(backend).throw_own();
}

}  // namespace mortree::detail
