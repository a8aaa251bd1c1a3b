#pragma once

#include <mortree/distance.hpp>
#include <mortree/intersect.hpp>
#include <mortree/traverse.hpp>

// One query at a time, for the caller's own kernel or loop. A query that is not finite, or is past
// `coordinate_limit`, finds nothing. Callbacks may return Walk::stop.
namespace mortree {

template <class T>
struct Neighbor {
  Index id;
  T distance_squared;

  MORTREE_HOST_DEVICE T distance() const { return detail::root(distance_squared); }
};

namespace detail {

/// The k least (squared distance, id) pairs so far, as a max-heap in the caller's two arrays.
template <class T>
class NearestHeap {
 public:
  MORTREE_HOST_DEVICE NearestHeap(Index* ids, T* squares, int capacity, T largest)
      : ids_(ids), squares_(squares), capacity_(capacity), worst_{max_count, largest} {}

  /// The pair to beat. Until the heap is full, anything up to the largest square does.
  MORTREE_HOST_DEVICE const Neighbor<T>& worst() const { return worst_; }

  MORTREE_HOST_DEVICE void offer(const Neighbor<T>& candidate) {
    if (!before(candidate, worst_)) return;
    if (size_ < capacity_) {
      int hole = size_++;
      for (; hole > 0 && before(at((hole - 1) / 2), candidate); hole = (hole - 1) / 2) {
        put(hole, at((hole - 1) / 2));
      }
      put(hole, candidate);
    } else {
      replace_top(candidate, size_);
    }
    if (size_ == capacity_) worst_ = at(0);
  }

  /// Sorts the arrays, nearest first, pads them, and returns the number found.
  MORTREE_HOST_DEVICE int finish() {
    for (int last = size_ - 1; last > 0; --last) {
      const Neighbor<T> displaced = at(last);
      put(last, at(0));
      replace_top(displaced, last);
    }
    for (int i = size_; i < capacity_; ++i) put(i, {no_id, infinity<T>()});
    return size_;
  }

 private:
  MORTREE_HOST_DEVICE static bool before(const Neighbor<T>& a, const Neighbor<T>& b) {
    return a.distance_squared < b.distance_squared ||
           (a.distance_squared == b.distance_squared && a.id < b.id);
  }
  MORTREE_HOST_DEVICE Neighbor<T> at(int i) const { return {ids_[i], squares_[i]}; }
  MORTREE_HOST_DEVICE void put(int i, const Neighbor<T>& neighbor) {
    ids_[i] = neighbor.id;
    squares_[i] = neighbor.distance_squared;
  }
  MORTREE_HOST_DEVICE void replace_top(const Neighbor<T>& candidate, int size) {
    int hole = 0;
    while (hole < size / 2) {
      int child = 2 * hole + 1;
      if (child + 1 < size && before(at(child), at(child + 1))) ++child;
      if (!before(candidate, at(child))) break;
      put(hole, at(child));
      hole = child;
    }
    put(hole, candidate);
  }

  Index* ids_;
  T* squares_;
  int capacity_;
  int size_ = 0;
  Neighbor<T> worst_;
};

template <class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_within_square(const BvhView<Primitive>& tree,
                                                const VecOf<Primitive>& point,
                                                ScalarOf<Primitive> square, Callback&& callback) {
  if (!within_limit(point)) return;
  traverse(
      tree,
      [&](Index, const BoxOf<Primitive>& box) { return distance_squared(point, box) <= square; },
      [&](const Index& id, const Primitive& primitive) {
        const auto found = distance_squared(point, primitive);
        return found <= square ? call(callback, Neighbor<ScalarOf<Primitive>>{id, found})
                               : Walk::proceed;
      });
}

template <class Primitive>
MORTREE_HOST_DEVICE int find_nearest_within_square(const BvhView<Primitive>& tree,
                                                   const VecOf<Primitive>& point, int k, Index* ids,
                                                   ScalarOf<Primitive>* squares, Index excluded,
                                                   ScalarOf<Primitive> largest) {
  using T = ScalarOf<Primitive>;
  NearestHeap<T> heap(ids, squares, k, largest);
  if (k <= 0 || !within_limit(point)) return heap.finish();

  const auto node_distance = [&](Index node, const BoxOf<Primitive>& box) {
    const T square = distance_squared(point, box);
    // A build leaves coincident primitives in order of id, so the first stands for them all.
    // Without this, every query near a pile of duplicates would read the whole pile.
    const bool loses_tie = square == heap.worst().distance_squared && box.min == box.max &&
                           tree.header->was_refitted == 0 &&
                           tree.permutation[tree.nodes[node].first] > heap.worst().id;
    return loses_tie ? infinity<T>() : square;
  };
  traverse_nearest_first(tree, heap.worst().distance_squared, node_distance,
                         [&](const Index& id, const Primitive& primitive) {
                           const T square = distance_squared(point, primitive);
                           if (square <= heap.worst().distance_squared && id != excluded) {
                             heap.offer({id, square});
                           }
                         });
  return heap.finish();
}

MORTREE_ANY_CALLBACK
template <class Callback, class... Arguments>
MORTREE_HOST_DEVICE auto result_of(Callback& callback, const Arguments&... arguments) {
  return callback(arguments...);
}

template <class Primitive, class T, int D, class Test>
MORTREE_HOST_DEVICE Hit<T> find_closest_hit(const BvhView<Primitive>& tree, const Ray<T, D>& ray,
                                            const PreparedRay<T, D>& prepared, Test&& test) {
  Hit<T> closest;
  if (!prepared.is_valid()) return closest;
  traverse_nearest_first(
      tree, closest.t, [&](Index, const Box<T, D>& box) { return prepared.entry(box); },
      [&](const Index& id, const Primitive& primitive) {
        const Hit<T> hit = result_of(test, id, primitive);
        const bool closer = hit.t < closest.t || (hit.t == closest.t && id < closest.id);
        if (closer && ray.tmin <= hit.t && hit.t <= ray.tmax) closest = {id, hit.t, hit.u, hit.v};
      });
  return closest;
}

}  // namespace detail

/// Calls `callback(Neighbor)` for each primitive at most `radius` from `point`, in slot order.
template <class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_within(const BvhView<Primitive>& tree,
                                         const detail::VecOf<Primitive>& point,
                                         detail::ScalarOf<Primitive> radius, Callback&& callback) {
  detail::for_each_within_square(tree, point, detail::largest_square(radius), callback);
}

/// Calls `callback(id)` for each primitive that touches `box`, in slot order.
template <class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_overlap(const BvhView<Primitive>& tree,
                                          const detail::BoxOf<Primitive>& box,
                                          Callback&& callback) {
  if (!detail::within_limit(box.min) || !detail::within_limit(box.max)) return;
  if (!detail::is_ordered(box)) return;
  traverse(
      tree, [&](Index, const detail::BoxOf<Primitive>& node) { return overlaps(box, node); },
      [&](const Index& id, const Primitive& primitive) {
        return overlaps(box, primitive) ? detail::call(callback, id) : Walk::proceed;
      });
}

/// Writes the k nearest primitives other than `excluded` to two arrays of k, sorted by
/// (squared distance, id) and padded with `no_id` and infinity. Returns the number found.
template <class Primitive>
MORTREE_HOST_DEVICE int find_nearest(const BvhView<Primitive>& tree,
                                     const detail::VecOf<Primitive>& point, int k, Index* ids,
                                     detail::ScalarOf<Primitive>* distances_squared,
                                     Index excluded = no_id) {
  return detail::find_nearest_within_square(tree, point, k, ids, distances_squared, excluded,
                                            detail::infinity<detail::ScalarOf<Primitive>>());
}

/// Calls `callback(Neighbor)` for the K nearest primitives other than `excluded`, nearest first.
template <int K, class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_nearest(const BvhView<Primitive>& tree,
                                          const detail::VecOf<Primitive>& point,
                                          Callback&& callback, Index excluded = no_id) {
  using T = detail::ScalarOf<Primitive>;
  Index ids[static_cast<unsigned>(K)];
  T squares[static_cast<unsigned>(K)];
  const int found = find_nearest(tree, point, K, ids, squares, excluded);
  for (int i = 0; i < found; ++i) {
    if (detail::call(callback, Neighbor<T>{ids[i], squares[i]}) == Walk::stop) return;
  }
}

/// The first triangle, sphere or box along the ray. Ties go to the lowest id.
template <class Primitive>
MORTREE_HOST_DEVICE Hit<detail::ScalarOf<Primitive>> closest_hit(
    const BvhView<Primitive>& tree, const detail::RayOf<Primitive>& ray) {
  static_assert(!detail::is_point<Primitive>, "rays cannot hit points: index spheres");
  const detail::PreparedRay<detail::ScalarOf<Primitive>, Primitive::dimensions> prepared(ray);
  return detail::find_closest_hit(
      tree, ray, prepared,
      [&](const Index&, const Primitive& primitive) { return prepared.intersect(primitive); });
}

/// The same with the caller's own test: `test(id, primitive)` returns a Hit, or `Hit{}` to miss.
template <class Primitive, class Test>
MORTREE_HOST_DEVICE Hit<detail::ScalarOf<Primitive>> closest_hit(
    const BvhView<Primitive>& tree, const detail::RayOf<Primitive>& ray, Test&& test) {
  const detail::PreparedRay<detail::ScalarOf<Primitive>, Primitive::dimensions> prepared(ray);
  return detail::find_closest_hit(tree, ray, prepared, test);
}

}  // namespace mortree
