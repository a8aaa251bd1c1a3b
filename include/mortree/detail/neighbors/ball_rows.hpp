#pragma once

#include <cstddef>
#include <type_traits>

#include <mortree/detail/neighbors/tree_search.hpp>

// The rows of a neighbour list, in the form that row_parts.hpp searches.
//
// A box is wholly in range if its farthest corner is. That needs no margin of its own: along each
// axis no point of the box is farther than that corner, rounding never reverses an order, and
// `length_squared` squares and adds both in the same way. Where distances are rough, the corner has
// to be below their band. The query's own radius decides, since radii only grow by combining.
namespace mortree::detail {

/// The squared distance to the farthest corner of a box.
template <class T, int D>
MORTREE_HOST_DEVICE T squared_distance_across(const Vec<T, D>& point, const Box<T, D>& box) {
  Vec<T, D> gap{};
  for (int axis = 0; axis < D; ++axis) {
    gap[axis] = greater(point[axis] - box.min[axis], box.max[axis] - point[axis]);
  }
  return length_squared(gap);
}

/// The image that `advance_from_home` comes to after so many others.
template <int D>
MORTREE_HOST_DEVICE Steps<D> steps_at(const StepRange<D>& range, Index position) {
  if (position == 0) return {};
  const auto width = [&](int axis) { return range.last[axis] - range.first[axis] + 1; };
  Index home = 0;
  for (int axis = 0; axis < D; ++axis) home = home * width(axis) - range.first[axis];
  Index rest = position <= home ? position - 1 : position;
  Steps<D> steps{};
  for (int axis = D - 1; axis >= 0; --axis) {
    steps[axis] = range.first[axis] + rest % width(axis);
    rest /= width(axis);
  }
  return steps;
}

template <class Search, class Filter>
struct BallRows {
  using T = typename Search::T;
  static constexpr int d = Search::dimensions;
  using PairType = Pair<T, d>;
  using Primitive = typename decltype(Search::tree)::Primitive;
  static constexpr bool has_images = is_point<Primitive>;

  struct Query : Ball<T, d> {
    Index item;  ///< For one of the tree's own points, its slot.
  };

  struct Probe {
    const BallRows& rows;
    const Query& query;
    Image<T, d> image;
    Band<T> band;
    Index least;  ///< The least name that the rule allows.

    MORTREE_HOST_DEVICE bool nears(Index node, const Box<T, d>& box) const {
      const Search& search = rows.search;
      const T high = search.node_radii != nullptr ? search.reach(query, image, node) : band.high;
      return distance_squared(image.point, box) <= high &&
             (!search.rule.half || search.has_names_from(node, least));
    }

    MORTREE_HOST_DEVICE bool covers(const Box<T, d>& box) const {
      return squared_distance_across(image.point, box) <= band.low;
    }

    /// The distance to a triangle has no such bound as its box's corner.
    MORTREE_HOST_DEVICE bool counts_whole() const {
      return !rows.is_filtered && !std::is_same_v<Primitive, Triangle<T, d>> &&
             rows.search.counts_by_slots();
    }

    MORTREE_HOST_DEVICE Index count(Index first, Index end) const {
      return rows.search.rule.count(query.row, query.item, query.site.side_of(image.steps), first,
                                    end);
    }

    MORTREE_HOST_DEVICE bool finds(Index slot, PairType& pair) const {
      const Search& search = rows.search;
      const Primitive other = search.tree.primitives[slot];
      const Index j = search.name(slot);
      if (is_point<Primitive> && search.node_radii == nullptr &&
          distance_squared(image.point, other) > band.high) {
        return false;
      }
      pair = search.pair(query.site, query.row, slot, image.steps, other, j);
      return search.lists(query, image.steps, pair, rows.filter);
    }
  };

  Search search;
  Filter filter;
  bool is_filtered = !keeps_all<Filter>;

  MORTREE_HOST_DEVICE std::size_t size() const { return search.size(); }
  MORTREE_HOST_DEVICE const BvhView<Primitive>& tree() const { return search.tree; }

  MORTREE_HOST_DEVICE Query query(std::size_t item) const {
    return {search.ball(item), static_cast<Index>(item)};
  }
  MORTREE_HOST_DEVICE SlotRange slots(const Query& query) const { return query.site.slots(); }
  MORTREE_HOST_DEVICE Index image_count(const Query& query) const {
    return has_images ? static_cast<Index>(query.images.size()) : 1;
  }

  MORTREE_HOST_DEVICE Probe probe(const Query& query, Index position) const {
    return probe(query, has_images ? steps_at(query.images, position) : Steps<d>{});
  }

  MORTREE_HOST_DEVICE Probe probe(const Query& query, const Steps<d>& steps) const {
    const Image<T, d> image = query.site.image(steps);
    Band<T> band = image.band(query.radius, query.squared_radius);
    // The distance to a sphere takes a root and a square of that to its centre, which add 3u.
    if constexpr (!is_point<Primitive>) band.low = band_around(query.radius, T(0)).low;
    const Index least =
        search.rule.half ? search.rule.least(query.row, query.site.side_of(steps)) : 0;
    return {*this, query, image, band, least};
  }
};

}  // namespace mortree::detail
