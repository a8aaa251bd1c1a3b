#pragma once

#include <cstddef>
#include <cstdint>

#include <mortree/closest.hpp>
#include <mortree/detail/mesh/solid_storage.hpp>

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

/// What a mesh encloses: a summary of the surface under each node of its tree. Move-only.
///
/// Its queries throw InputError if the tree has changed since the last update or is gone, or if the
/// mesh has no clear inside. A kernel gets NaN for a number or a distance, and the next blocking
/// call throws.
template <class T, class Backend>
class Solid {
 public:
  using Scalar = T;

  Solid(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree) {
    const detail::ProfileRange range("Solid");
    update(backend, tree);
  }
  Solid(const Backend&, const Bvh<Triangle<T, 3>, Backend>&&) = delete;

  /// Call after each refit or rebuild. Unless the tree has grown, it neither allocates nor waits.
  /// After a rebuild, it repairs the winding anew.
  void update(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& tree) {
    const detail::ProfileRange range("Solid::update");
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
SolidStats stats(const Backend& backend, const Solid<T, Backend>& solid);

/// A Solid as a kernel sees it. It stays valid for as long as its tree's view does.
template <class T>
struct SolidView {
  BvhView<Triangle<T, 3>> tree;

  // The rest is the library's own.
  const detail::Expansion<T>* expansions;  ///< One for each node.
  const std::int8_t* weights;  ///< For each slot: -1 if it is turned round, and 0 for a spare copy.
  const detail::SolidState* state;
  detail::FaultRecord* faults;
};

/// The winding number at one point, for the caller's own kernel or loop. It is zero for a point
/// that is not finite.
template <class T>
MORTREE_HOST_DEVICE T
winding_number(const SolidView<T>& solid, const VecOf<Triangle<T, 3>>& point,
               ScalarOf<Triangle<T, 3>> accuracy = static_cast<T>(default_winding_accuracy));

/// A point on the surface, or within rounding of it, may fall on either side.
template <class T>
MORTREE_HOST_DEVICE bool is_inside(
    const SolidView<T>& solid, const VecOf<Triangle<T, 3>>& point,
    ScalarOf<Triangle<T, 3>> accuracy = static_cast<T>(default_winding_accuracy)) {
  return winding_number(solid, point, accuracy) > T(0.5);
}

/// Negative inside.
template <class T>
MORTREE_HOST_DEVICE T
signed_distance(const SolidView<T>& solid, const VecOf<Triangle<T, 3>>& point,
                ScalarOf<Triangle<T, 3>> max_distance = detail::infinity<T>()) {
  return detail::with_sign(closest_point(solid.tree, point, max_distance).distance,
                           winding_number(solid, point));
}

// The same for a batch. None of these waits or, in a capture, allocates.

template <class T, class Backend>
void winding_numbers(const Backend& backend, const Solid<T, Backend>& solid,
                     const InputOf<Vec<T, 3>, Backend>& queries, SpanOn<T, Backend> numbers,
                     const SolidOptions& options = {});

/// Writes 1 or 0.
template <class T, class Backend>
void are_inside(const Backend& backend, const Solid<T, Backend>& solid,
                const InputOf<Vec<T, 3>, Backend>& queries, SpanOn<std::uint8_t, Backend> inside,
                const SolidOptions& options = {});

template <class T, class Backend>
void signed_distances(const Backend& backend, const Solid<T, Backend>& solid,
                      const InputOf<Vec<T, 3>, Backend>& queries, SpanOn<T, Backend> distances,
                      const SolidOptions& options = {});

/// The closest points, with signed distances.
template <class T, class Backend>
void signed_distances(const Backend& backend, const Solid<T, Backend>& solid,
                      const InputOf<Vec<T, 3>, Backend>& queries,
                      SpanOn<ClosestPoint<T>, Backend> closest, const SolidOptions& options = {});

MORTREE_EXPLAIN_PRECISION(winding_numbers)
MORTREE_EXPLAIN_PRECISION(signed_distances)

}  // namespace mortree

#include <mortree/detail/mesh/solid.inl>
