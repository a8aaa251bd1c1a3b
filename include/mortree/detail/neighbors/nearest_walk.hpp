#pragma once

#include <mortree/detail/core/heap.hpp>
#include <mortree/distance.hpp>
#include <mortree/traverse.hpp>

// The k nearest of one query.
namespace mortree::detail {

template <class T>
struct NearestArrays {
  struct Entry {
    Index id;
    T square;

    MORTREE_HOST_DEVICE bool is_before(const Entry& other) const {
      return square < other.square || (square == other.square && id < other.id);
    }
  };

  Index* ids;
  T* squares;

  MORTREE_HOST_DEVICE Entry at(int i) const { return {ids[i], squares[i]}; }
  MORTREE_HOST_DEVICE void put(int i, const Entry& entry) const {
    ids[i] = entry.id;
    squares[i] = entry.square;
  }
};

template <class T>
using NearestHeap = LeastHeap<typename NearestArrays<T>::Entry, NearestArrays<T>>;

/// The images that may hold a nearer point than `square` at its nearest.
template <class T, int D>
MORTREE_HOST_DEVICE StepRange<D> nearest_images(const Site<T, D>& site, T square,
                                                FaultRecord* fault) {
  if (site.system == nullptr || square < 0) return {};
  const StepRange<D> range = site.images(root(square), true);
  if (range.is_searchable()) return range;
  report(fault, Fault::too_many_images);
  return {};
}

template <class Primitive>
MORTREE_HOST_DEVICE bool lies_outside(const BvhView<Primitive>& tree, Index node,
                                      const SlotRange& slots) {
  return tree.nodes[node].first >= slots.end ||
         tree.nodes[tree.nodes[node].skip].first <= slots.begin;
}

template <class Primitive, class T, int D>
MORTREE_HOST_DEVICE void offer_image(const BvhView<Primitive>& tree, const Site<T, D>& site,
                                     const Image<T, D>& image, Index excluded,
                                     NearestHeap<T>& heap) {
  const SlotRange slots = site.slots();
  const bool is_part = slots.begin > 0 || slots.end < max_count;
  const T surely_nearest = site.surely_nearest(image);
  T limit = image.widened(heap.worst().square);

  const auto node_distance = [&](Index index, const Box<T, D>& box) {
    if (is_part && lies_outside(tree, index, slots)) return infinity<T>();
    const T square = distance_squared(image.point, box);
    // A build leaves coincident primitives in order of id, so the first stands for them all.
    // Without this, every query near a pile of duplicates would read the whole pile.
    const bool loses_tie = square == heap.worst().square && image.is_exact && box.min == box.max &&
                           tree.header->was_refitted == 0 &&
                           tree.permutation[tree.nodes[index].first] > heap.worst().id;
    return loses_tie ? infinity<T>() : square;
  };
  walk_nearest_first(tree, limit, node_distance, [&](const Index& id, const Primitive& shape) {
    T square = distance_squared(image.point, shape);
    if (square > limit || id == excluded || id < slots.begin || id >= slots.end) return;
    if constexpr (is_point<Primitive>) {
      if (!image.is_exact || square >= surely_nearest) {
        const auto slot = static_cast<Index>(&shape - tree.primitives);
        square = site.square_if_nearest(site.unwrap(tree.domain, slot, shape), image);
      }
    }
    heap.offer({id, square});
    limit = image.widened(heap.worst().square);
  });
}

/// Writes a sorted and padded row of k, and returns the number found. Without a site, that is none.
template <class Primitive, class T, int D>
MORTREE_HOST_DEVICE int find_nearest_within_square(const BvhView<Primitive>& tree,
                                                   const Site<T, D>* site, int k,
                                                   const NearestArrays<T>& row, Index excluded,
                                                   T largest, FaultRecord* fault) {
  NearestHeap<T> heap(row, k, {max_count, largest});
  if (k > 0 && site != nullptr) {
    Steps<D> steps{};
    StepRange<D> range{};
    do {
      offer_image(tree, *site, site->image(steps), excluded, heap);
      if (steps == Steps<D>{}) range = nearest_images(*site, heap.worst().square, fault);
    } while (is_point<Primitive> && range.advance_from_home(steps));
  }
  const int found = heap.finish();
  for (int i = found; i < k; ++i) row.put(i, {no_id, infinity<T>()});
  return found;
}

}  // namespace mortree::detail
