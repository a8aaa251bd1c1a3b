#pragma once

#include <mortree/detail/core/heap.hpp>
#include <mortree/shapes.hpp>
#include <mortree/traverse.hpp>

// A lone walk for the k nearest of one query.
//
// It takes the nearer child first, and keeps the best k so far in a heap, ordered by (squared
// distance, id). The worst of those is the limit beyond which nodes are skipped. A node exactly at
// the limit is still opened, since it may hold a lower id.
//
// In a periodic cell, home is searched first, and the limit that it leaves decides which other
// images are. A point is offered only at its nearest image, so no id comes twice.
namespace mortree::detail {

/// The places of a heap, in a row of ids and a row of squared distances.
template <class T>
struct NearestArrays {
  struct Entry {
    Index id;
    T squared_distance;

    MORTREE_HOST_DEVICE bool is_before(const Entry& other) const {
      return squared_distance < other.squared_distance ||
             (squared_distance == other.squared_distance && id < other.id);
    }
  };

  Index* ids;
  T* squared_distances;

  MORTREE_HOST_DEVICE Entry at(int i) const { return {ids[i], squared_distances[i]}; }
  MORTREE_HOST_DEVICE void put(int i, const Entry& entry) const {
    ids[i] = entry.id;
    squared_distances[i] = entry.squared_distance;
  }
};

template <class T>
using NearestHeap = LeastHeap<typename NearestArrays<T>::Entry, NearestArrays<T>>;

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

/// Offers the heap all that may get in from one image.
template <class Primitive, class T, int D>
MORTREE_HOST_DEVICE void offer_image(const BvhView<Primitive>& tree, const Site<T, D>& site,
                                     const Image<T, D>& image, Index excluded,
                                     NearestHeap<T>& heap) {
  const SlotRange slots = site.slots();
  const bool is_part = slots.begin > 0 || slots.end < max_count;
  const T surely_nearest = site.surely_nearest(image);
  T limit = image.widened(heap.worst().squared_distance);

  const auto node_distance = [&](Index index, const Box<T, D>& box) {
    if (is_part && lies_outside(tree, index, slots)) return infinity<T>();
    const T squared_distance = distance_squared(image.point, box);
    // A build leaves coincident primitives in order of id, so the first stands for them all.
    // Without this, every query near a pile of duplicates would read the whole pile.
    const bool loses_tie = squared_distance == heap.worst().squared_distance && image.is_exact &&
                           box.min == box.max && tree.header->was_refitted == 0 &&
                           tree.permutation[tree.nodes[index].first] > heap.worst().id;
    return loses_tie ? infinity<T>() : squared_distance;
  };
  walk_nearest_first(tree, limit, node_distance, [&](const Index& id, const Primitive& shape) {
    T squared_distance = distance_squared(image.point, shape);
    if (squared_distance > limit || id == excluded || id < slots.begin || id >= slots.end) return;
    if constexpr (is_point<Primitive>) {
      if (!image.is_exact || squared_distance >= surely_nearest) {
        const auto slot = static_cast<Index>(&shape - tree.primitives);
        squared_distance =
            site.squared_distance_if_nearest(site.unwrap(tree.domain, slot, shape), image);
      }
    }
    heap.offer({id, squared_distance});
    limit = image.widened(heap.worst().squared_distance);
  });
}

/// Writes a sorted and padded row of k, and returns the number found. A null site finds none.
template <class Primitive, class T, int D>
MORTREE_HOST_DEVICE int find_nearest_within(const BvhView<Primitive>& tree, const Site<T, D>* site,
                                            int k, const NearestArrays<T>& row, Index excluded,
                                            T squared_radius, FaultRecord* fault) {
  NearestHeap<T> heap(row, k, {max_count, squared_radius});
  if (k > 0 && site != nullptr) {
    Steps<D> steps{};
    StepRange<D> range{};
    do {
      offer_image(tree, *site, site->image(steps), excluded, heap);
      if (steps == Steps<D>{}) range = nearest_images(*site, heap.worst().squared_distance, fault);
    } while (is_point<Primitive> && range.advance_from_home(steps));
  }
  const int found = heap.finish();
  for (int i = found; i < k; ++i) row.put(i, {no_id, infinity<T>()});
  return found;
}

}  // namespace mortree::detail
