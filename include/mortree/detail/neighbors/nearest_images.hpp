#pragma once

#include <mortree/detail/core/work.hpp>
#include <mortree/shapes.hpp>
#include <mortree/traverse.hpp>

// What any search for the k nearest of one query needs, whether one thread walks or a whole warp.
//
// Neighbours are ordered by (squared distance, id). A *keeper* holds the best so far, and its
// `worst` is the one to beat. A node is skipped unless its least distance and its least id could
// beat that, so ties prune too.
//
// In a periodic cell, the image that is nearest to the tree comes first, and the limit that it
// leaves decides which others follow. A point counts only at its nearest image, so no id comes
// twice, and a node whose points are all nearer at another image is skipped.
namespace mortree::detail {

template <class T>
struct alignas(2 * sizeof(T)) NearestEntry {
  Index id;
  T squared_distance;

  MORTREE_HOST_DEVICE bool is_before(const NearestEntry& other) const {
    return squared_distance < other.squared_distance ||
           (squared_distance == other.squared_distance && id < other.id);
  }
};

/// The images that may hold the nearest image of a point within `squared_radius`. If they are too
/// many, reports that and gives only home.
template <class T, int D>
MORTREE_HOST_DEVICE StepRange<D> nearest_images(const Site<T, D>& site, T squared_radius,
                                                FaultRecord* fault) {
  if (site.system == nullptr || squared_radius < 0) return {};
  const StepRange<D> range = site.images(root(squared_radius), true);
  if (range.is_searchable()) return range;
  report(fault, Fault::too_many_images);
  return {};
}

/// Whether a node has none of a system's slots.
template <class Primitive>
MORTREE_HOST_DEVICE bool lies_outside(const BvhView<Primitive>& tree, Index node,
                                      const SlotRange& slots) {
  return tree.nodes[node].first >= slots.end ||
         tree.nodes[tree.nodes[node].skip].first <= slots.begin;
}

/// The distances from one image of a query to the nodes and primitives in some slots.
template <class Primitive>
class ImageDistances {
 public:
  using T = ScalarOf<Primitive>;
  using Point = VecOf<Primitive>;
  static constexpr int dimensions = Primitive::dimensions;

  MORTREE_HOST_DEVICE ImageDistances(const BvhView<Primitive>& tree,
                                     const Site<T, dimensions>& site, const SlotRange& slots,
                                     const Steps<dimensions>& steps)
      : tree_(tree),
        site_(site),
        slots_(slots),
        image_(site.image(steps)),
        margins_(image_.is_exact ? Point{} : site.margins(steps)),
        surely_nearest_(site.surely_nearest(image_)),
        plain_below_(image_.is_exact && !is_part() ? surely_nearest_ : -1) {}

  MORTREE_HOST_DEVICE const SlotRange& slots() const { return slots_; }

  /// No more than the defining squared distance to anything in a node, or infinity if nothing there
  /// can beat `worst`.
  MORTREE_HOST_DEVICE T to_node(Index node, const BoxOf<Primitive>& box,
                                const NearestEntry<T>& worst) const {
    const T least = at_least(box);
    if (least > worst.squared_distance) return infinity<T>();
    return least < lesser(plain_below_, worst.squared_distance) ? least
                                                                : refined(node, box, least, worst);
  }

  /// No more than the defining squared distance to a shape, and at home usually just that.
  template <class Shape>
  MORTREE_HOST_DEVICE T at_least(const Shape& shape) const {
    if (!is_point<Primitive> || image_.is_exact) return distance_squared(image_.point, shape);
    return within_margins(bounds(shape));
  }

  /// The defining squared distance to the primitive in a slot, given `at_least` for it. NaN if it
  /// is nearer at another image.
  MORTREE_HOST_DEVICE T to_slot([[maybe_unused]] Index slot,
                                [[maybe_unused]] const Primitive& shape, T least) const {
    if constexpr (is_point<Primitive>) {
      if (least >= plain_below_ && is_rough(least))
        return site_.squared_distance_if_nearest(site_.unwrap(tree_.domain, slot, shape), image_);
    }
    return least;
  }

  /// No less than the defining squared distance to anything in a box, or infinity.
  MORTREE_HOST_DEVICE T at_most(const BoxOf<Primitive>& box) const {
    if (!is_point<Primitive>) return infinity<T>();
    Point gaps{};
    for (int axis = 0; axis < dimensions; ++axis)
      gaps[axis] = greater(box.max[axis] - image_.point[axis], image_.point[axis] - box.min[axis]);
    return image_.widened(length_squared(gaps));
  }

 private:
  /// Narrows each gap to a box by its own margin. Rounding never reverses an order, so the sum
  /// needs none, and a query that is far off along an open axis still sees its ties.
  MORTREE_HOST_DEVICE T within_margins(const BoxOf<Primitive>& box) const {
    Point gaps{};
    for (int axis = 0; axis < dimensions; ++axis) {
      const T gap = greater(box.min[axis] - image_.point[axis], image_.point[axis] - box.max[axis]);
      const T doubt =
          margins_[axis] != 0 ? margins_[axis] + rounding_bound<T>() * greater(T(0), gap) : 0;
      gaps[axis] = greater(T(0), gap - doubt);
    }
    return length_squared(gaps);
  }

  MORTREE_HOST_DEVICE bool is_part() const { return slots_.begin > 0 || slots_.end < max_count; }

  /// `to_node`, where slots, images or ties have a say.
  MORTREE_HOST_DEVICE T refined(Index node, const BoxOf<Primitive>& box, T least,
                                const NearestEntry<T>& worst) const {
    if (is_part() && lies_outside(tree_, node, slots_)) return infinity<T>();
    if constexpr (is_point<Primitive>) {
      if (is_rough(least) && is_pile(box)) {
        least = to_slot(greater(tree_.nodes[node].first, slots_.begin), box.min, least);
      } else if (least >= surely_nearest_ && site_.system != nullptr &&
                 site_.system->lattice.has_nearer_image(
                     {box.min - image_.point, box.max - image_.point}, image_.margin)) {
        return infinity<T>();
      }
    }
    const bool may_win = least < worst.squared_distance ||
                         (least == worst.squared_distance && tree_.least_ids[node] < worst.id);
    return may_win ? least : infinity<T>();
  }

  MORTREE_HOST_DEVICE bool is_rough(T least) const {
    return site_.system != nullptr && (!image_.is_exact || least >= surely_nearest_);
  }

  /// Whether one point stands for all in the box.
  MORTREE_HOST_DEVICE bool is_pile(const BoxOf<Primitive>& box) const {
    return box.min == box.max &&
           !(site_.meets_wraps && site_.system->occupancy.has_mixed_pile != 0);
  }

  const BvhView<Primitive>& tree_;
  const Site<T, dimensions>& site_;
  SlotRange slots_;
  Image<T, dimensions> image_;
  Point margins_;
  T surely_nearest_;
  T plain_below_;  ///< Below this squared distance, the search is that of a plain tree.
};

/// The image of a site that is likely to hold its nearest: across a vacuum, that need not be home.
template <class Primitive, class T, int D>
MORTREE_HOST_DEVICE Steps<D> first_image(const BvhView<Primitive>& tree, const Site<T, D>& site) {
  if (site.system == nullptr) return {};
  const Box<T, D> box = tree.nodes[site.slots().root].box;
  if (overlaps(box, site.point)) return {};
  const Vec<T, D> way = (box.min + box.max) / 2 - site.point;
  // In a batch, the box may have other systems in it, which lie anywhere.
  const bool is_near = size_of(site.system->lattice.fractions(way)) < 2 * D;
  return is_near ? site.system->lattice.rounded_steps(way) : Steps<D>{};
}

/// Whether to search as if no point had been wrapped, and check afterwards that none was in reach.
/// That pays where a stray, which may have come from afar, would widen every margin.
template <class T, int D>
MORTREE_HOST_DEVICE bool ignores_wraps_at_first(const Site<T, D>& site) {
  return site.meets_wraps && site.system->occupancy.stray_count > 0 &&
         site.system->has_clear_places();
}

/// Calls `search(ImageDistances)` for each image that may have something for the keeper, which has
/// `worst()` and `clear()`. If a search returns false, so does this, at once.
MORTREE_ANY_CALLBACK
template <class Primitive, class T, int D, class Keeper, class Search>
MORTREE_HOST_DEVICE bool search_nearest_images(const BvhView<Primitive>& tree,
                                               const Site<T, D>& query, const SlotRange& slots,
                                               Keeper& keeper, FaultRecord* fault,
                                               const Search& search) {
  if (lesser(slots.end, tree.size()) <= slots.begin) return true;
  Site<T, D> site = is_point<Primitive> ? query : Site<T, D>::in_open_space(query.point);
  site.meets_wraps = site.meets_wraps && !ignores_wraps_at_first(site);
  const Steps<D> first = first_image(tree, site);
  // One loop, since the walk is compiled into each place that calls it.
  Steps<D> steps = first;
  StepRange<D> range{};
  for (bool is_first = true;;) {
    count_work();
    if ((is_first || steps != first) &&
        !search(ImageDistances<Primitive>(tree, site, slots, steps)))
      return false;
    if (site.system == nullptr) return true;
    const T limit = keeper.worst().squared_distance;
    if (is_first) {
      range = nearest_images(site, limit, fault);
      steps = range.first;
      is_first = false;
    } else if (!range.advance(steps)) {
      if (site.meets_wraps == query.meets_wraps || query.is_clear(root(limit))) return true;
      site.meets_wraps = is_first = true;
      steps = first;
      keeper.clear();
    }
  }
}

}  // namespace mortree::detail
