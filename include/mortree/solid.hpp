#pragma once

#include <cstdint>
#include <optional>

#include <mortree/buffer.hpp>
#include <mortree/closest.hpp>
#include <mortree/detail/mesh/solid_angle.hpp>

// Inside and outside, by the winding number: 1 inside a closed mesh, 0 outside it, and passing
// smoothly between the two across a hole. A point is inside if that is more than 1/2.
//
// The winding of a closed part is repaired first. That of an open surface is the one that most of
// its triangles have: they run counter-clockwise seen from outside.
namespace mortree {

/// A node is summed as a whole from this many times its radius.
inline constexpr double default_winding_accuracy = 2;

struct SolidOptions {
  /// At least 1. Twice as much gives about a quarter of the error; infinity sums every triangle.
  double accuracy = default_winding_accuracy;
  /// For signed distances: a point that is farther from the mesh gets plus or minus infinity.
  double max_distance = detail::infinity<double>();
};

/// The most triangles in a Solid's tree.
inline constexpr std::size_t max_solid_triangles = 500'000'000;

struct SolidStats {
  /// Whether the mesh has no border: no edge of one triangle alone, with corners matched by
  /// position.
  bool is_closed = false;
  /// What a closed mesh encloses, with the overlap of two parts counted twice. NaN if it is open,
  /// or has no clear inside.
  double volume = 0;
};

namespace detail {

struct SolidState {
  Generation followed;     ///< The tree's, at the last update.
  Generation repaired_at;  ///< That of the build which the weights are for.
  Index is_watertight;
  Index is_closed;  ///< But for small holes and cracks.
  Index has_no_inside;
};

}  // namespace detail

/// A Solid as a kernel sees it. It stays valid for as long as its tree's view does.
template <class T>
struct SolidView {
  BvhView<Triangle<T, 3>> tree;
  const detail::Expansion<T>* expansions;  ///< One for each node.
  const std::int8_t* weights;  ///< For each slot: -1 if it is turned round, and 0 for a spare copy.
  const detail::SolidState* state;
  detail::FaultRecord* faults;
};

namespace detail {

template <class T, class Backend>
struct SolidStorage {
  BvhView<Triangle<T, 3>> tree{};
  Recall recall;                          ///< Null until an update has succeeded.
  std::optional<std::uint64_t> rebuilds;  ///< The tree's, at the last update.
  FaultSlot faults;
  Buffer<Expansion<T>, Backend> expansions;
  Buffer<std::int8_t, Backend> weights;
  Buffer<SolidState, Backend> state;
};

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
  static void update(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree,
                     SolidStorage<T, Backend>& solid);
  static void query(const Backend& backend, const SolidView<T>& solid,
                    const InputOf<Vec<T, 3>, Backend>& queries, const WindingTarget<T>& target,
                    std::size_t target_size, const SolidOptions& options);
};

/// Blocks, and throws if the solid is stale.
template <class T, class Backend>
SolidState read_state(const Backend& backend, const SolidView<T>& solid) {
  const SolidState state = download(backend, solid.state);
  const Generation generation = download(backend, &solid.tree.header->generation);
  throw_pending(backend);
  if (state.followed != generation) throw_fault(Fault::stale_solid);
  return state;
}

/// A point on the surface keeps its plus zero, and a winding number that is NaN is passed on.
template <class T>
MORTREE_HOST_DEVICE T with_sign(T distance, T winding) {
  if (std::isnan(winding)) return winding;
  return winding > T(0.5) && distance > 0 ? -distance : distance;
}

}  // namespace detail

/// What a mesh encloses: a summary of the surface under each node of its tree. Move-only.
///
/// Its queries throw InputError if the tree has changed since the last update or is gone, or if the
/// mesh has no clear inside. A kernel gets NaN for a number or a distance, and the next blocking
/// call throws.
template <class T, class Backend>
class Solid {
 public:
  using Scalar = T;

  Solid(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree) { update(backend, tree); }
  Solid(const Backend&, const Bvh<Triangle<T, 3>, Backend>&&) = delete;

  /// Call after each refit or rebuild. Unless the tree has grown, it neither allocates nor waits.
  /// After a rebuild, it repairs the winding anew.
  void update(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree) {
    detail::Winding<T, Backend>::update(backend, tree, storage_);
  }
  void update(const Backend&, const Bvh<Triangle<T, 3>, Backend>&&) = delete;

  /// Blocks, and throws what a query would.
  void check(const Backend& backend) const {
    if (detail::read_state(backend, view()).has_no_inside == 0) return;
    detail::throw_fault(detail::Fault::no_inside);
  }

  SolidView<T> view() const& {
    if (!storage_.recall) throw Error("the solid was moved from, or its update failed");
    if (*storage_.recall) detail::throw_fault(detail::Fault::stale_solid);
    return {storage_.tree, storage_.expansions.data(), storage_.weights.data(),
            storage_.state.data(), storage_.faults.record()};
  }
  void view() const&& = delete;

  std::size_t memory_bytes() const {
    return storage_.expansions.size() * sizeof(detail::Expansion<T>) + storage_.weights.size();
  }

 private:
  detail::SolidStorage<T, Backend> storage_;
};

/// Blocks.
template <class T, class Backend>
SolidStats stats(const Backend& backend, const Solid<T, Backend>& solid) {
  const SolidView<T> view = solid.view();
  const detail::SolidState state = detail::read_state(backend, view);
  const bool has_volume = state.is_watertight != 0 && state.has_no_inside == 0;
  return {
      state.is_watertight != 0,
      has_volume ? std::fabs(detail::download(backend, view.expansions).volume()) : std::nan("")};
}

/// Zero for a point that is not finite.
template <class T>
MORTREE_HOST_DEVICE T winding_number(
    const SolidView<T>& solid, const detail::VecOf<Triangle<T, 3>>& point,
    detail::ScalarOf<Triangle<T, 3>> accuracy = static_cast<T>(default_winding_accuracy)) {
  using Expansion = detail::Expansion<T>;
  const bool is_stale = solid.state->followed != solid.tree.header->generation;
  if (is_stale || solid.state->has_no_inside != 0) {
    detail::refuse(solid.faults, is_stale ? detail::Fault::stale_solid : detail::Fault::no_inside);
    return static_cast<T>(NAN);
  }
  if (!detail::within_limit(point)) return 0;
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
                           winding_number(solid, point));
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

MORTREE_EXPLAIN_PRECISION(winding_numbers)
MORTREE_EXPLAIN_PRECISION(signed_distances)

}  // namespace mortree
