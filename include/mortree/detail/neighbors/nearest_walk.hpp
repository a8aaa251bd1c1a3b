#pragma once

#include <mortree/detail/core/heap.hpp>
#include <mortree/detail/neighbors/nearest_images.hpp>

// A lone walk for the k nearest of one query. It takes the nearer child first.
namespace mortree::detail {

/// The places of a heap, in a row of ids and a row of squared distances.
template <class T>
struct NearestArrays {
  Index* ids;
  T* squared_distances;

  MORTREE_HOST_DEVICE NearestEntry<T> at(int i) const { return {ids[i], squared_distances[i]}; }
  MORTREE_HOST_DEVICE void put(int i, const NearestEntry<T>& entry) const {
    ids[i] = entry.id;
    squared_distances[i] = entry.squared_distance;
  }
};

template <class T>
using NearestHeap = LeastHeap<NearestEntry<T>, NearestArrays<T>>;

inline constexpr Offset no_budget = Offset{1} << 62;

/// Offers the keeper all that may get in. Returns false if that takes more than `budget` nodes.
MORTREE_ANY_CALLBACK
template <class Primitive, class T, int D, class Keeper>
MORTREE_HOST_DEVICE bool offer_nearest(const BvhView<Primitive>& tree, const Site<T, D>& site,
                                       Index excluded, Keeper& keeper, FaultRecord* fault,
                                       Offset budget = no_budget) {
  const SlotRange slots = site.slots();
  const auto search = [&](const ImageDistances<Primitive>& distances) {
    const auto to_node = [&](Index node, const Box<T, D>& box) {
      return --budget < 0 ? infinity<T>() : distances.to_node(node, box, keeper.worst());
    };
    const auto offer = [&](const Index& id, const Primitive& shape) {
      const T least = distances.at_least(shape);
      if (least > keeper.worst().squared_distance) return;
      if (id == excluded || id < slots.begin || id >= slots.end) return;
      keeper.offer(
          {id, distances.to_slot(static_cast<Index>(&shape - tree.primitives), shape, least)});
    };
    walk_nearest_first(tree, keeper.worst().squared_distance, to_node, offer, slots.root);
    return budget >= 0;
  };
  return search_nearest_images(tree, site, slots, keeper, fault, search);
}

/// Writes a sorted and padded row of k, and returns the number found, or -1 past the budget. A null
/// site finds none.
template <class Primitive, class T, int D>
MORTREE_HOST_DEVICE int find_nearest_within(const BvhView<Primitive>& tree, const Site<T, D>* site,
                                            int k, const NearestArrays<T>& row, Index excluded,
                                            T squared_radius, FaultRecord* fault,
                                            Offset budget = no_budget) {
  NearestHeap<T> heap(row, k, {max_count, squared_radius});
  if (k > 0 && site != nullptr && !offer_nearest(tree, *site, excluded, heap, fault, budget))
    return -1;
  const int found = heap.finish();
  for (int i = found; i < k; ++i) row.put(i, {no_id, infinity<T>()});
  return found;
}

}  // namespace mortree::detail
