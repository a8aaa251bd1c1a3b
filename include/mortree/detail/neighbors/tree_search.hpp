#pragma once

#include <cstddef>

#include <mortree/detail/neighbors/ball_walk.hpp>
#include <mortree/detail/neighbors/pair_rules.hpp>
#include <mortree/detail/neighbors/query_points.hpp>

// Which pairs a neighbour query on a tree has, whichever walk finds them.
//
// A *search* gives a `ball(item)` for each of its `size()` rows, and `run` finds one ball's pairs
// alone. The walks that a warp or a packet shares find the same pairs in the same order.
//
// A search is *symmetric* if both radii of a pair count. Each node then has the greatest radius
// within it, so that one large particle widens only the walks that come near it.
namespace mortree::detail {

template <class Primitive, class Backend>
struct TreeSearch {
  using T = ScalarOf<Primitive>;
  static constexpr int dimensions = Primitive::dimensions;
  using BallType = Ball<T, dimensions>;
  using PairType = Pair<T, dimensions>;

  BvhView<Primitive> tree;
  QueryPoints<Primitive, Backend> queries;
  const Index* names;  ///< What each slot is called in the answer, or null for the slot itself.
  PairRule rule;
  T radius, squared_radius;
  Column<T> radii = {};           ///< By row, in place of the one radius.
  const T* node_radii = nullptr;  ///< The greatest radius in each node. Null unless symmetric.
  bool sums_radii = false;  ///< Whether a symmetric pair reaches the sum, or the greater radius.
  const Index* greatest_ids = nullptr;  ///< By node. Only a capped half list by id has them.

  MORTREE_HOST_DEVICE std::size_t size() const { return queries.size(); }
  MORTREE_HOST_DEVICE Index name(Index slot) const { return names != nullptr ? names[slot] : slot; }
  MORTREE_HOST_DEVICE T combined(T own, T other) const {
    return sums_radii ? own + other : greater(own, other);
  }

  /// Whether a node may hold a name of `least` or more.
  MORTREE_HOST_DEVICE bool has_names_from(Index node, Index least) const {
    if (names == nullptr) return least <= 0 || tree.nodes[tree.nodes[node].skip].first > least;
    return greatest_ids == nullptr || greatest_ids[node] >= least;
  }
  MORTREE_HOST_DEVICE Index least_name(Index node) const {
    return names != nullptr ? tree.least_ids[node] : tree.nodes[node].first;
  }

  /// Whether `rule.count` holds. A half list by id has to read the ids.
  MORTREE_HOST_DEVICE bool counts_by_slots() const { return !rule.half || names == nullptr; }

  /// Kernels for plain searches call `make_plain`, so that the compiler drops the rest.
  bool is_plain() const { return tree.domain.systems == nullptr && node_radii == nullptr; }
  MORTREE_HOST_DEVICE void make_plain() {
    tree.domain = {};
    node_radii = nullptr;
  }

  MORTREE_HOST_DEVICE BallType ball(std::size_t item) const {
    const auto query = queries.at(tree, item);
    BallType found{query.site, query.row, query.is_live, radius, squared_radius, {}};
    if (radii.data != nullptr && found.is_live) {
      found.radius = radii[found.row];
      found.squared_radius = largest_squared_distance(found.radius);
      found.is_live = found.radius >= 0;
      if (!found.is_live) report(queries.fault, Fault::bad_radius, found.row);
    }
    const bool widens = node_radii != nullptr && found.is_live;
    if (!found.find_images(widens ? combined(found.radius, node_radii[0]) : found.radius)) {
      report(queries.fault, Fault::too_many_images);
    }
    return found;
  }

  MORTREE_HOST_DEVICE PairType pair(const Site<T, dimensions>& site, Index row, Index slot,
                                    const Steps<dimensions>& steps) const {
    return pair(site, row, slot, steps, tree.primitives[slot], name(slot));
  }

  /// The same pair, for a caller that has read the slot's primitive and name already.
  MORTREE_HOST_DEVICE PairType pair(const Site<T, dimensions>& site, Index row, Index slot,
                                    const Steps<dimensions>& steps, const Primitive& other,
                                    Index j) const {
    if constexpr (is_point<Primitive>) {
      const auto way = site.separation(site.unwrap(tree.domain, slot, other), steps);
      return {row, j, length_squared(way.displacement), way.displacement, way.shift};
    } else {
      return {row, j, distance_squared(site.point, other), way_to(site.point, other), {}};
    }
  }

  MORTREE_HOST_DEVICE bool is_in_range(const BallType& ball, const PairType& pair) const {
    if (node_radii == nullptr) return pair.distance_squared <= ball.squared_radius;
    return pair.distance() <= combined(ball.radius, radii[pair.j]);
  }

  /// The rough squared distance from the image beyond which nothing in the node is in range.
  MORTREE_HOST_DEVICE T reach(const BallType& ball, const Image<T, dimensions>& image,
                              Index node) const {
    if (node_radii == nullptr) return image.band(ball.radius, ball.squared_radius).high;
    return band_around(combined(ball.radius, node_radii[node]), image.margin).high;
  }

  /// Whether a pair of the ball, at the image so many steps away, is one of the answer's.
  template <class Filter>
  MORTREE_HOST_DEVICE bool lists(const BallType& ball, const Steps<dimensions>& steps,
                                 const PairType& pair, const Filter& filter) const {
    return rule.allows(pair.i, pair.j, ball.site.side_of(steps)) && is_in_range(ball, pair) &&
           passes(filter, pair);
  }

  /// Calls `emit(slot, steps, pair)` for each of the ball's pairs.
  template <class Filter, class Emit>
  MORTREE_HOST_DEVICE void run(const BallType& ball, const Filter& filter, const Emit& emit) const {
    for_each_candidate(
        tree, ball, [&](const auto& image, Index node) { return reach(ball, image, node); },
        [&](const Image<T, dimensions>& image, Index slot, T /*squared_distance*/) {
          const PairType found = pair(ball.site, ball.row, slot, image.steps);
          if (lists(ball, image.steps, found, filter)) emit(slot, image.steps, found);
        });
  }
};

/// Checks the arguments, and makes the search. It may point into the back end's scratch, whose lock
/// the caller holds for as long as it uses it.
template <class Primitive, class Backend>
TreeSearch<Primitive, Backend> prepare_search(const Backend& backend,
                                              const Bvh<Primitive, Backend>& tree,
                                              const QueryPoints<Primitive, Backend>& queries,
                                              const RadiusFor<Primitive, Backend>& radius,
                                              const NeighborOptions& options);

/// Runs one row of a search alone. A *sink* has `open(ball)`, which may kill the ball, and which
/// gives a row with `add(slot, steps, pair)` and `close(search, ball)`.
template <class Search, class Filter, class Sink>
struct RunRow {
  Search search;
  Filter filter;
  Sink sink;

  MORTREE_HOST_DEVICE void operator()(Index item) const {
    auto ball = search.ball(static_cast<std::size_t>(item));
    auto row = sink.open(ball);
    search.run(ball, filter, [&](Index slot, const auto& steps, const auto& pair) {
      row.add(slot, steps, pair);
    });
    row.close(search, ball);
  }
};

}  // namespace mortree::detail
