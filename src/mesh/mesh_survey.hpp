#pragma once

#include <mortree/solid.hpp>

#include "core/phases.hpp"
#include "shapes/oriented_box.hpp"

// One pass over a solid's triangles, which says whether the mesh has a rim, and how thin they are.
//
// It adds up a hash of each directed edge, times its triangle's weight. Turning an edge round
// negates its hash, so the sum is zero if the mesh has no rim, and otherwise by a chance of about
// 2^-60. Corners must match exactly here, since a line could slip through any crack.
//
// All sums are of integers, so they are the same on every run and on both back ends.
namespace mortree::detail {

/// Lengths are in units of the mesh's longest side, and their squares in 2^-32 of that.
struct MeshSurvey {
  static constexpr int greatest_aspect = 4096;

  std::uint64_t edge_hash;
  std::uint64_t squared_lengths;  ///< Of each triangle's longest edge.
  std::uint64_t areas;            ///< Twice each triangle's area.
  std::uint64_t aspects;          ///< The first over the second, up to `greatest_aspect` each.

  /// Near the surface, a sum of angles takes about as many triangles as their aspect. Weighing that
  /// by area finds a few large slivers, and by count many small ones.
  MORTREE_HOST_DEVICE bool is_thin(Index triangles) const {
    return squared_lengths / 24 > areas || aspects / 32 > static_cast<std::uint64_t>(triangles);
  }
};

template <class T>
MORTREE_HOST_DEVICE T per_mesh_unit(const BvhView<Triangle<T, 3>>& tree) {
  return 1 / (Expansion<T>::unit_of(tree.nodes[0].box) + underflow_margin<T>());
}

/// A squared length in the survey's units. A failed refit may have left a NaN.
template <class T>
MORTREE_HOST_DEVICE std::uint64_t in_quanta(T squared_length) {
  return static_cast<std::uint64_t>(
      static_cast<std::int64_t>(clamped<T>(squared_length, 0, 8) * T(0x1p32)));
}

/// A triangle's longest edge, squared, and twice its area. They are in a unit of its own, so that
/// they do not vanish beside a far outlier.
template <class T>
struct TriangleSize {
  T unit, longest, area;

  MORTREE_HOST_DEVICE static TriangleSize of(const Triangle<T, 3>& triangle) {
    Vec<T, 3> ab = triangle.b - triangle.a, ac = triangle.c - triangle.a;
    const T unit = sum_of_magnitudes(ab) + sum_of_magnitudes(ac) + underflow_margin<T>();
    ab = ab * (1 / unit);
    ac = ac * (1 / unit);
    return {unit, greater(dot(ab, ab), greater(dot(ac, ac), dot(ac - ab, ac - ab))),
            length(cross(ab, ac))};
  }
};

/// The finalizer of SplitMix64.
MORTREE_HOST_DEVICE inline std::uint64_t scrambled(std::uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return bits ^ bits >> 31;
}

template <class T>
MORTREE_HOST_DEVICE std::uint64_t corner_hash(const Vec<T, 3>& corner) {
  // Adding zero turns -0 into +0.
  const auto bits = [](T value) { return std::uint64_t{same_bits<AtomicBits<T>>(value + 0)}; };
  const std::uint64_t xy = sizeof(T) == 4 ? bits(corner.x) << 32 | bits(corner.y)
                                          : scrambled(bits(corner.x)) + bits(corner.y);
  return scrambled(scrambled(xy + 0x9E3779B97F4A7C15) + bits(corner.z));
}

/// The sum of the hashes of a triangle's edges. Each corner is hashed to a point in a plane, and an
/// edge's hash is the cross product of its ends.
template <class T>
MORTREE_HOST_DEVICE std::uint64_t edges_hash(const Triangle<T, 3>& triangle) {
  const std::uint64_t a = corner_hash(triangle.a), b = corner_hash(triangle.b);
  const std::uint64_t c = corner_hash(triangle.c);
  return (b - a) * (scrambled(c) - scrambled(a)) - (c - a) * (scrambled(b) - scrambled(a));
}

/// Adds a tile of slots to the survey, with the lanes that run in step side by side.
template <class T, class Phases>
struct SurveyTriangles {
  static constexpr Index tile = Phases::lanes > 1 ? 256 : 2048;

  const BvhView<Triangle<T, 3>>& tree;
  const std::int8_t* weights;
  MeshSurvey* survey;

  MORTREE_HOST_DEVICE static Index items(Index triangles) {
    return (triangles + tile - 1) / tile * Phases::lanes;
  }

  MORTREE_ANY_CALLBACK
  MORTREE_HOST_DEVICE void operator()(Index item) const {
    const T per_unit = per_mesh_unit(tree);
    const Index first = item / Phases::lanes * tile;
    const Index end = lesser(tree.size(), first + tile);
    MeshSurvey sums{};
    for (Index slot = first + item % Phases::lanes; slot < end; slot += Phases::lanes) {
      const Triangle<T, 3> triangle = tree.primitives[slot];
      sums.edge_hash +=
          static_cast<std::uint64_t>(std::int64_t{weights[slot]}) * edges_hash(triangle);
      const auto [unit, longest, area] = TriangleSize<T>::of(triangle);
      const T scale = (unit * per_unit) * (unit * per_unit);
      sums.squared_lengths += in_quanta(longest * scale);
      sums.areas += in_quanta(area * scale);
      const T aspect = area > 0 ? clamped<T>(longest / area, 0, sums.greatest_aspect) : 0;
      sums.aspects += static_cast<std::uint64_t>(static_cast<int>(aspect));
    }
    Phases::add(survey->edge_hash, sums.edge_hash);
    Phases::add(survey->squared_lengths, sums.squared_lengths);
    Phases::add(survey->areas, sums.areas);
    Phases::add(survey->aspects, sums.aspects);
  }
};

}  // namespace mortree::detail
