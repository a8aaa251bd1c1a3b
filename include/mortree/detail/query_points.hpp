#pragma once

#include <mortree/bvh.hpp>

namespace mortree::detail {

template <class Primitive, class Backend>
using PointsFor = InputOf<VecOf<Primitive>, Backend>;

/// The points of a batch query: the caller's, or the tree's own. Those are taken in slot order,
/// so that neighbouring threads walk the same nodes.
template <class Primitive, class Backend>
struct QueryPoints {
  struct Query {
    Index row;
    VecOf<Primitive> point;
  };

  PointsFor<Primitive, Backend> points;
  const Index* permutation;  ///< Null for the caller's points.
  const TreeHeader* header;

  MORTREE_HOST_DEVICE std::size_t size() const { return points.size(); }
  MORTREE_HOST_DEVICE bool are_own() const { return permutation != nullptr; }

  MORTREE_HOST_DEVICE Query operator[](Index i) const {
    if (!are_own()) return {i, points[i]};
    // A row past the live count finds nothing. Nor does any row once a replayed graph has made
    // the tree larger than the output was sized for.
    const bool live = i < header->count && static_cast<std::size_t>(header->count) <= size();
    return live ? Query{permutation[i], points[i]} : Query{i, BoxOf<Primitive>::empty().min};
  }
};

template <class Primitive, class Backend>
QueryPoints<Primitive, Backend> given_points(const Bvh<Primitive, Backend>& /*tree*/,
                                             const PointsFor<Primitive, Backend>& queries) {
  checked_count(queries.size(), "queries");
  return {queries, nullptr, nullptr};
}

template <class Primitive, class Backend>
QueryPoints<Primitive, Backend> own_points(const Bvh<Primitive, Backend>& tree) {
  static_assert(is_point<Primitive>, "only a tree of points can query itself: pass query points");
  const BvhView<Primitive> view = tree.view();
  return {points(SpanOn<const Primitive, Backend>(view.primitives, tree.size())), view.permutation,
          view.header};
}

}  // namespace mortree::detail
