#pragma once

#include <mortree/detail/neighbors/ball_walk.hpp>
#include <mortree/detail/neighbors/nearest_walk.hpp>

// The bodies of <mortree/search.hpp>.
namespace mortree {

namespace detail {

/// Brings a query into the tree's cell. Returns false if it can find nothing.
template <class Primitive, class T, int D>
MORTREE_HOST_DEVICE bool locate_in(const BvhView<Primitive>& tree, Site<T, D>& site) {
  if (!is_searchable(tree)) return false;
  if (site.locate(systems_of(tree))) return true;
  if (within_limit(site.origin.given)) refuse(tree.faults, Fault::far_query);
  return false;
}

}  // namespace detail

template <class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_within(const BvhView<Primitive>& tree,
                                         const VecOf<Primitive>& point, ScalarOf<Primitive> radius,
                                         Callback&& callback) {
  using T = ScalarOf<Primitive>;
  detail::Ball<T, Primitive::dimensions> ball{};
  ball.site = ball.site.in_open_space(point);
  ball.is_live = radius >= 0 && detail::locate_in(tree, ball.site);
  ball.radius = radius;
  ball.squared_radius = detail::largest_squared_distance(radius);
  if (!ball.find_images(radius)) detail::refuse(tree.faults, detail::Fault::too_many_images);
  detail::for_each_in_ball(tree, ball, [&](Index slot, T squared_distance, const auto& steps) {
    PlacedNeighbor<T, Primitive::dimensions> found{
        {tree.permutation[slot], squared_distance}, {}, {}};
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

template <class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_overlap(const BvhView<Primitive>& tree,
                                          const BoxOf<Primitive>& box, Callback&& callback) {
  if (!detail::is_searchable(tree) || !detail::is_ordered(box)) return;
  const auto* system = detail::systems_of(tree);
  if (system != nullptr && system->lattice.half_height < detail::infinity<ScalarOf<Primitive>>()) {
    return detail::refuse(tree.faults, detail::Fault::periodic_overlap);
  }
  traverse(
      tree, [&](Index, const BoxOf<Primitive>& node) { return overlaps(box, node); },
      [&](const Index& id, const Primitive& primitive) {
        return overlaps(box, primitive) ? detail::call(callback, id) : Walk::proceed;
      });
}

template <class Primitive>
MORTREE_HOST_DEVICE int find_nearest(const BvhView<Primitive>& tree, const VecOf<Primitive>& point,
                                     int k, Index* ids, ScalarOf<Primitive>* distances_squared,
                                     Index excluded) {
  using T = ScalarOf<Primitive>;
  auto site = detail::Site<T, Primitive::dimensions>::in_open_space(point);
  const bool is_live = detail::locate_in(tree, site);
  const auto find = [&](detail::FaultRecord* faults) {
    return detail::find_nearest_within(tree, is_live ? &site : nullptr, k, {ids, distances_squared},
                                       excluded, detail::infinity<T>(), faults);
  };
#ifdef __CUDA_ARCH__
  return find(tree.faults);
#else
  if (site.system == nullptr) return find(nullptr);
  // On the host a fault is thrown at once, and not left in the tree's record.
  detail::FaultRecord met{};
  const int found = find(&met);
  if (met.word != 0) detail::refuse(tree.faults, detail::fault_in(met.word));
  return found;
#endif
}

template <int K, class Primitive, class Callback>
MORTREE_HOST_DEVICE void for_each_nearest(const BvhView<Primitive>& tree,
                                          const VecOf<Primitive>& point, Callback&& callback,
                                          Index excluded) {
  using T = ScalarOf<Primitive>;
  Index ids[static_cast<unsigned>(K)];
  T squared_distances[static_cast<unsigned>(K)];
  const int found = find_nearest(tree, point, K, ids, squared_distances, excluded);
  for (int i = 0; i < found; ++i) {
    if (detail::call(callback, Neighbor<T>{ids[i], squared_distances[i]}) == Walk::stop) return;
  }
}

}  // namespace mortree
