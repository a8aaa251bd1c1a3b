#pragma once

#include <cmath>
#include <cstdint>

// The bodies of <mortree/solid.hpp>.
namespace mortree {

template <class T, class Backend>
SolidStats stats(const Backend& backend, const Solid<T, Backend>& solid) {
  const detail::ProfileRange range("stats");
  const SolidView<T> view = solid.view();
  const detail::SolidState state = detail::read_state(backend, view);
  const bool has_volume = state.is_watertight != 0 && state.has_no_inside == 0;
  return {
      state.is_watertight != 0,
      has_volume ? std::fabs(detail::download(backend, view.expansions).volume()) : std::nan("")};
}

template <class T>
MORTREE_HOST_DEVICE T winding_number(const SolidView<T>& solid, const Stated<Vec<T, 3>>& point,
                                     Stated<T> accuracy) {
  using Expansion = detail::Expansion<T>;
  const bool is_stale = solid.state->followed != solid.tree.header->generation;
  if (is_stale || solid.state->has_no_inside != 0) {
    detail::refuse(solid.faults, is_stale ? detail::Fault::stale_solid : detail::Fault::no_inside);
    return static_cast<T>(NAN);
  }
  if (!detail::within_limit(point)) return 0;
  // A node's radius is half its diagonal. One that is far enough away is summed whole, not opened.
  const T diagonals_squared = accuracy * accuracy / 4;
  T angle = 0;
  detail::walk_slots(
      solid.tree, {},
      [&](Index node, const Box<T, 3>& box) {
        const Vec<T, 3> offset = Expansion::to_center(point, box);
        const Vec<T, 3> diagonal = box.max - box.min;
        if (!(dot(offset, offset) > diagonals_squared * dot(diagonal, diagonal))) return true;
        angle += solid.expansions[node].solid_angle(offset, Expansion::unit_of(box));
        return false;
      },
      [&](Index slot) {
        angle += static_cast<T>(solid.weights[slot]) *
                 detail::solid_angle(point, solid.tree.primitives[slot]);
      });
  constexpr double full_sphere = 12.566370614359172;
  const T number = angle * static_cast<T>(1 / full_sphere);
  // A closed mesh may still be inside out: a refit may have mirrored it.
  return number < T(-0.5) && solid.state->is_closed != 0 ? -number : number;
}

template <class T>
MORTREE_HOST_DEVICE bool is_inside(const SolidView<T>& solid, const Stated<Vec<T, 3>>& point,
                                   Stated<T> accuracy) {
  return winding_number(solid, point, accuracy) > T(0.5);
}

template <class T>
MORTREE_HOST_DEVICE T signed_distance(const SolidView<T>& solid, const Stated<Vec<T, 3>>& point,
                                      Stated<T> max_distance) {
  return detail::with_sign(closest_point(solid.tree, point, max_distance).distance,
                           winding_number(solid, point));
}

template <class T, class Backend>
void winding_numbers(const Backend& backend, const Solid<T, Backend>& solid,
                     const InputOf<Vec<T, 3>, Backend>& queries, SpanOn<T, Backend> numbers,
                     const SolidOptions& options) {
  const detail::ProfileRange range("winding_numbers");
  detail::WindingTarget<T> target;
  target.numbers = numbers.data();
  detail::Winding<T, Backend>::query(backend, solid.view(), queries, target, numbers.size(),
                                     options);
}

template <class T, class Backend>
void are_inside(const Backend& backend, const Solid<T, Backend>& solid,
                const InputOf<Vec<T, 3>, Backend>& queries, SpanOn<std::uint8_t, Backend> inside,
                const SolidOptions& options) {
  const detail::ProfileRange range("are_inside");
  detail::WindingTarget<T> target;
  target.inside = inside.data();
  detail::Winding<T, Backend>::query(backend, solid.view(), queries, target, inside.size(),
                                     options);
}

template <class T, class Backend>
void signed_distances(const Backend& backend, const Solid<T, Backend>& solid,
                      const InputOf<Vec<T, 3>, Backend>& queries, SpanOn<T, Backend> distances,
                      const SolidOptions& options) {
  const detail::ProfileRange range("signed_distances");
  detail::WindingTarget<T> target;
  target.distances = distances.data();
  detail::Winding<T, Backend>::query(backend, solid.view(), queries, target, distances.size(),
                                     options);
}

template <class T, class Backend>
void signed_distances(const Backend& backend, const Solid<T, Backend>& solid,
                      const InputOf<Vec<T, 3>, Backend>& queries,
                      SpanOn<ClosestPoint<T>, Backend> closest, const SolidOptions& options) {
  const detail::ProfileRange range("signed_distances");
  detail::WindingTarget<T> target;
  target.closest = closest.data();
  detail::Winding<T, Backend>::query(backend, solid.view(), queries, target, closest.size(),
                                     options);
}

}  // namespace mortree
