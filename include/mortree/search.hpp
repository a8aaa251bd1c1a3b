#pragma once

#include <mortree/traverse.hpp>

// One query at a time, for the caller's own kernel or loop. A query that is not finite, or is past
// `coordinate_limit`, finds nothing. Callbacks may return Walk::stop.
//
// A search that cannot be made throws InputError: on the host at once, and from a kernel at the
// next blocking call on the tree, or on the back end that last built it.
namespace mortree {

/// A primitive that a search has found.
template <class T>
struct Neighbor {
  Index id;
  T distance_squared;

  MORTREE_HOST_DEVICE T distance() const { return detail::root(distance_squared); }
};

/// A neighbour, with the vector from the query to its nearest point, and the periodic shift in
/// that vector.
template <class T, int D>
struct PlacedNeighbor : Neighbor<T> {
  Vec<T, D> displacement;
  Vec<Index, D> shift;
};

/// Calls `callback(PlacedNeighbor)` for each primitive at most `radius` from `point`, in slot
/// order. In a periodic tree, it does so for each image.
template <class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_within(const BvhView<Primitive>& tree,
                                         const VecOf<Primitive>& point, ScalarOf<Primitive> radius,
                                         Callback&& callback);

/// Calls `callback(id)` for each primitive that touches `box`, in slot order. The box may be
/// endless, and the tree may not be periodic.
template <class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_overlap(const BvhView<Primitive>& tree,
                                          const BoxOf<Primitive>& box, Callback&& callback);

/// Writes the k nearest primitives other than `excluded` to two arrays of k, sorted by
/// (squared distance, id) and padded with `no_id` and infinity. Returns the number found.
template <class Primitive>
MORTREE_HOST_DEVICE int find_nearest(const BvhView<Primitive>& tree, const VecOf<Primitive>& point,
                                     int k, Index* ids, ScalarOf<Primitive>* distances_squared,
                                     Index excluded = no_id);

/// Calls `callback(Neighbor)` for the K nearest primitives other than `excluded`, nearest first.
template <int K, class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_nearest(const BvhView<Primitive>& tree,
                                          const VecOf<Primitive>& point, Callback&& callback,
                                          Index excluded = no_id);

}  // namespace mortree

#include <mortree/detail/neighbors/search.inl>
