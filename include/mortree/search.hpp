#pragma once

#include <mortree/detail/neighbors/ball_walk.hpp>
#include <mortree/detail/neighbors/nearest_walk.hpp>
#include <mortree/distance.hpp>
#include <mortree/intersect.hpp>
#include <mortree/traverse.hpp>

// One query at a time, for the caller's own kernel or loop. A query that is not finite, or is past
// `coordinate_limit`, finds nothing. Callbacks may return Walk::stop.
//
// A search that cannot be made throws InputError: on the host at once, and from a kernel at the
// next blocking call on the tree, or on the back end that last built it.
namespace mortree {

template <class T>
struct Neighbor {
  Index id;
  T distance_squared;

  MORTREE_HOST_DEVICE T distance() const { return detail::root(distance_squared); }
};

/// A neighbour, with the vector from the query to its nearest point, and the periodic shift in
/// that.
template <class T, int D>
struct PlacedNeighbor : Neighbor<T> {
  Vec<T, D> displacement;
  Vec<Index, D> shift;
};

namespace detail {

MORTREE_ANY_CALLBACK
template <class Callback, class... Arguments>
MORTREE_HOST_DEVICE auto result_of(Callback& callback, const Arguments&... arguments) {
  return callback(arguments...);
}

/// Brings a query into the tree's cell. False if it can find nothing.
template <class Primitive, class T, int D>
MORTREE_HOST_DEVICE bool locate_in(const BvhView<Primitive>& tree, Site<T, D>& site) {
  if (!is_searchable(tree)) return false;
  if (site.locate(systems_of(tree))) return true;
  if (within_limit(site.origin.given)) refuse(tree.faults, Fault::far_query);
  return false;
}

template <class Primitive, class T, int D, class Test>
MORTREE_HOST_DEVICE Hit<T> find_closest_hit(const BvhView<Primitive>& tree, const Ray<T, D>& ray,
                                            const PreparedRay<T, D>& prepared, Test&& test) {
  Hit<T> closest;
  if (!prepared.is_valid()) return closest;
  walk_nearest_first(
      tree, closest.t, [&](Index, const Box<T, D>& box) { return prepared.entry(box); },
      [&](const Index& id, const Primitive& primitive) {
        const Hit<T> hit = result_of(test, id, primitive);
        const bool closer = hit.t < closest.t || (hit.t == closest.t && id < closest.id);
        if (closer && ray.tmin <= hit.t && hit.t <= ray.tmax) closest = {id, hit.t, hit.u, hit.v};
      });
  return closest;
}

}  // namespace detail

/// Calls `callback(PlacedNeighbor)` for each primitive at most `radius` from `point`, in slot
/// order. In a periodic tree, it does so for each image.
template <class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_within(const BvhView<Primitive>& tree,
                                         const detail::VecOf<Primitive>& point,
                                         detail::ScalarOf<Primitive> radius, Callback&& callback) {
  using T = detail::ScalarOf<Primitive>;
  detail::Ball<T, Primitive::dimensions> ball{};
  ball.site = ball.site.in_open_space(point);
  ball.is_live = radius >= 0 && detail::locate_in(tree, ball.site);
  ball.radius = radius;
  ball.square = detail::largest_square(radius);
  if (!ball.find_images(radius)) detail::refuse(tree.faults, detail::Fault::too_many_images);
  detail::for_each_in_ball(tree, ball, [&](Index slot, T square, const auto& steps) {
    PlacedNeighbor<T, Primitive::dimensions> found{{tree.permutation[slot], square}, {}, {}};
    if constexpr (detail::is_point<Primitive>) {
      const auto way =
          ball.site.separation(ball.site.unwrap(tree.domain, slot, tree.primitives[slot]), steps);
      found.displacement = way.displacement;
      found.shift = way.shift;
    } else {
      found.displacement = detail::way_to(point, tree.primitives[slot]);
    }
    return detail::call(callback, found);
  });
}

/// Calls `callback(id)` for each primitive that touches `box`, in slot order. The box may be
/// endless, and the tree may not be periodic.
template <class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_overlap(const BvhView<Primitive>& tree,
                                          const detail::BoxOf<Primitive>& box,
                                          Callback&& callback) {
  if (!detail::is_searchable(tree) || !detail::is_ordered(box)) return;
  const auto* system = detail::systems_of(tree);
  if (system != nullptr &&
      system->lattice.half_height < detail::infinity<detail::ScalarOf<Primitive>>()) {
    return detail::refuse(tree.faults, detail::Fault::periodic_overlap);
  }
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
  using T = detail::ScalarOf<Primitive>;
  auto site = detail::Site<T, Primitive::dimensions>::in_open_space(point);
  const bool is_live = detail::locate_in(tree, site);
  const auto find = [&](detail::FaultRecord* faults) {
    return detail::find_nearest_within_square(tree, is_live ? &site : nullptr, k,
                                              {ids, distances_squared}, excluded,
                                              detail::infinity<T>(), faults);
  };
#ifdef __CUDA_ARCH__
  return find(tree.faults);
#else
  if (site.system == nullptr) return find(nullptr);
  detail::FaultRecord met{};
  const int found = find(&met);
  if (met.word != 0) detail::refuse(tree.faults, detail::fault_in(met.word));
  return found;
#endif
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
