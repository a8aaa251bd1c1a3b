#pragma once

#include <cstdint>

#include <mortree/buffer.hpp>
#include <mortree/closest.hpp>
#include <mortree/detail/solid_angle.hpp>

// Inside and outside, by the winding number: 1 inside a closed mesh whose triangles run
// counter-clockwise seen from outside, 0 outside it, and passing smoothly between the two across a
// hole. A point is inside if that is more than 1/2.
namespace mortree {

/// A node is summed as a whole from this many times its radius.
inline constexpr double default_winding_accuracy = 2;

struct SolidOptions {
  /// At least 1. Twice as much gives about a quarter of the error; infinity sums every triangle.
  double accuracy = default_winding_accuracy;
  /// For signed distances: a point that is farther from the mesh gets plus or minus infinity.
  double max_distance = detail::infinity<double>();
};

/// A Solid as a kernel sees it. It stays valid for as long as its tree's view does.
template <class T>
struct SolidView {
  BvhView<Triangle<T, 3>> tree;
  const detail::Expansion<T>* expansions;  ///< One for each node.
};

namespace detail {

/// Where the winding number of a query goes. Only one is set.
template <class T>
struct WindingTarget {
  T* numbers = nullptr;
  std::uint8_t* inside = nullptr;
  T* distances = nullptr;
  ClosestPoint<T>* closest = nullptr;
};

/// Compiled into the library for each precision and back end.
template <class T, class Backend>
struct Winding {
  static void expand(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree,
                     Buffer<Expansion<T>, Backend>& expansions);
  static void query(const Backend& backend, const SolidView<T>& solid,
                    const InputOf<Vec<T, 3>, Backend>& queries, const WindingTarget<T>& target,
                    std::size_t target_size, const SolidOptions& options);
};

/// A point on the surface keeps its plus zero.
template <class T>
MORTREE_HOST_DEVICE T with_sign(T distance, bool is_inside) {
  return is_inside && distance > 0 ? -distance : distance;
}

}  // namespace detail

/// What a mesh encloses: a summary of the surface under each node of its tree. Move-only. The tree
/// must outlive it.
template <class T, class Backend>
class Solid {
 public:
  Solid(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree) { update(backend, tree); }
  Solid(const Backend&, const Bvh<Triangle<T, 3>, Backend>&&) = delete;

  /// Call after each refit or rebuild. Unless the tree has grown, it neither allocates nor waits.
  void update(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree) {
    detail::Winding<T, Backend>::expand(backend, tree, expansions_);
    tree_ = tree.view();
  }
  void update(const Backend&, const Bvh<Triangle<T, 3>, Backend>&&) = delete;

  SolidView<T> view() const& {
    if (expansions_.size() == 0) throw Error("the solid was moved from, or its update failed");
    return {tree_, expansions_.data()};
  }
  void view() const&& = delete;

  std::size_t memory_bytes() const { return expansions_.size() * sizeof(detail::Expansion<T>); }

 private:
  BvhView<Triangle<T, 3>> tree_{};
  Buffer<detail::Expansion<T>, Backend> expansions_;
};

/// Zero for a point that is not finite.
template <class T>
MORTREE_HOST_DEVICE T winding_number(
    const SolidView<T>& solid, const detail::VecOf<Triangle<T, 3>>& point,
    detail::ScalarOf<Triangle<T, 3>> accuracy = static_cast<T>(default_winding_accuracy)) {
  using Expansion = detail::Expansion<T>;
  if (!detail::within_limit(point)) return 0;
  const T diagonals_squared = accuracy * accuracy / 4;
  T angle = 0;
  traverse(
      solid.tree,
      [&](Index node, const Box<T, 3>& box) {
        const Vec<T, 3> offset = Expansion::to_center(point, box);
        const Vec<T, 3> diagonal = box.max - box.min;
        if (!(dot(offset, offset) > diagonals_squared * dot(diagonal, diagonal))) return true;
        angle += solid.expansions[node].solid_angle(offset, Expansion::unit_of(box));
        return false;
      },
      [&](const Index&, const Triangle<T, 3>& triangle) {
        angle += detail::solid_angle(point, triangle);
      });
  constexpr double full_sphere = 12.566370614359172;
  return angle * static_cast<T>(1 / full_sphere);
}

/// A point on the surface, or within rounding of it, may fall on either side.
template <class T>
MORTREE_HOST_DEVICE bool is_inside(
    const SolidView<T>& solid, const detail::VecOf<Triangle<T, 3>>& point,
    detail::ScalarOf<Triangle<T, 3>> accuracy = static_cast<T>(default_winding_accuracy)) {
  return winding_number(solid, point, accuracy) > T(0.5);
}

/// Negative inside.
template <class T>
MORTREE_HOST_DEVICE T
signed_distance(const SolidView<T>& solid, const detail::VecOf<Triangle<T, 3>>& point,
                detail::ScalarOf<Triangle<T, 3>> max_distance = detail::infinity<T>()) {
  return detail::with_sign(closest_point(solid.tree, point, max_distance).distance,
                           is_inside(solid, point));
}

// The same for a batch. None of these waits or, in a capture, allocates.

template <class T, class Backend>
void winding_numbers(const Backend& backend, const Solid<T, Backend>& solid,
                     const detail::InputOf<Vec<T, 3>, Backend>& queries,
                     detail::SpanOn<T, Backend> numbers, const SolidOptions& options = {}) {
  detail::WindingTarget<T> target;
  target.numbers = numbers.data();
  detail::Winding<T, Backend>::query(backend, solid.view(), queries, target, numbers.size(),
                                     options);
}

/// Writes 1 or 0.
template <class T, class Backend>
void are_inside(const Backend& backend, const Solid<T, Backend>& solid,
                const detail::InputOf<Vec<T, 3>, Backend>& queries,
                detail::SpanOn<std::uint8_t, Backend> inside, const SolidOptions& options = {}) {
  detail::WindingTarget<T> target;
  target.inside = inside.data();
  detail::Winding<T, Backend>::query(backend, solid.view(), queries, target, inside.size(),
                                     options);
}

template <class T, class Backend>
void signed_distances(const Backend& backend, const Solid<T, Backend>& solid,
                      const detail::InputOf<Vec<T, 3>, Backend>& queries,
                      detail::SpanOn<T, Backend> distances, const SolidOptions& options = {}) {
  detail::WindingTarget<T> target;
  target.distances = distances.data();
  detail::Winding<T, Backend>::query(backend, solid.view(), queries, target, distances.size(),
                                     options);
}

/// The closest points, with signed distances.
template <class T, class Backend>
void signed_distances(const Backend& backend, const Solid<T, Backend>& solid,
                      const detail::InputOf<Vec<T, 3>, Backend>& queries,
                      detail::SpanOn<ClosestPoint<T>, Backend> closest,
                      const SolidOptions& options = {}) {
  detail::WindingTarget<T> target;
  target.closest = closest.data();
  detail::Winding<T, Backend>::query(backend, solid.view(), queries, target, closest.size(),
                                     options);
}

}  // namespace mortree
