#pragma once

#include <mortree/bvh.hpp>
#include <mortree/csr.hpp>

// Pairs of primitives, within one tree or between two. Row i belongs to id i of the first tree, and
// holds ids of the second in a repeatable order that is not sorted. Distances are zero. Each call
// writes to a Csr, or to the caller's buffers; their status reports bad input in the first tree,
// and `other.check()` in the second.
namespace mortree {

struct CollideOptions {
  /// Within one tree, keeps id j in row i only if i < j.
  bool half = false;
};

/// The pairs in one tree whose bounds touch.
template <class Primitive, class Backend>
void box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               CsrFor<Primitive, Backend>& list, const CollideOptions& options = {});

template <class Primitive, class Backend>
CsrStatus<Backend> box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const CsrSpansFor<Primitive, Backend>& list,
                             const CollideOptions& options = {});

/// The pairs, one from each tree, whose bounds touch. The trees may hold different kinds of shape.
template <class Primitive, class Other, class Backend>
void box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
               const Bvh<Other, Backend>& other, CsrFor<Primitive, Backend>& list);

template <class Primitive, class Other, class Backend>
CsrStatus<Backend> box_pairs(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                             const Bvh<Other, Backend>& other,
                             const CsrSpansFor<Primitive, Backend>& list);

/// The pairs of a mesh's triangles for which `self_intersects` holds.
template <class T, class Backend>
void triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                    Csr<T, Backend>& list, const CollideOptions& options = {});

template <class T, class Backend>
CsrStatus<Backend> triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                                  const CsrSpansFor<Triangle<T, 3>, Backend>& list,
                                  const CollideOptions& options = {});

/// The pairs of triangles, one from each mesh, that have a point in common.
template <class T, class Backend>
void triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                    const Bvh<Triangle<T, 3>, Backend>& other, Csr<T, Backend>& list);

template <class T, class Backend>
CsrStatus<Backend> triangle_pairs(const Backend& backend, const Bvh<Triangle<T, 3>, Backend>& mesh,
                                  const Bvh<Triangle<T, 3>, Backend>& other,
                                  const CsrSpansFor<Triangle<T, 3>, Backend>& list);

// Two triangles, decided exactly on the coordinates as given, which are within `coordinate_limit`.
// A degenerate triangle is the segment or the point that it covers.

/// Whether they have a point in common. Touching counts.
template <class T>
MORTREE_HOST_DEVICE bool overlaps(const Triangle<T, 3>& a, const Triangle<T, 3>& b);

/// For two triangles of one mesh: whether they have a point in common that is not on a corner or
/// an edge of both. Corners are compared by position.
template <class T>
MORTREE_HOST_DEVICE bool self_intersects(const Triangle<T, 3>& a, const Triangle<T, 3>& b);

}  // namespace mortree

#include <mortree/detail/mesh/collide.inl>
