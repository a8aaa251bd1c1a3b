#pragma once

#include <utility>

#include <mortree/for_each.hpp>
#include <mortree/morton.hpp>

#include "core/sort.hpp"
#include "shapes/sampled_bounds.hpp"

// Puts query points in order along a space-filling curve, so that neighbours walk the same nodes.
namespace mortree::detail {

template <class T, class Memory>
struct OrderedQueries {
  Points<T, 3, Memory> points;
  const Index* rows;  ///< Null for the order as given.

  MORTREE_HOST_DEVICE std::size_t size() const { return points.size(); }
  MORTREE_HOST_DEVICE Index row(Index i) const { return rows != nullptr ? rows[i] : i; }
};

template <class T>
struct CurveCube {
  Vec<T, 3> corner;
  T per_side;
};

template <class T, class Memory>
struct SampleCube {
  Points<T, 3, Memory> points;
  CurveCube<T>* cube;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    const Box<T, 3> box = sampled_bounds(points);
    const Vec<T, 3> extent = box.max - box.min;
    const T side = greater(extent.x, greater(extent.y, extent.z));
    *cube = {box.min - Vec<T, 3>{side, side, side} * T(0.25), 1 / (side * T(1.5))};
  }
};

/// The place of a cell along Hilbert's curve (Skilling 2004). Unlike Morton's it never jumps, so
/// a run of queries is always in one place.
MORTREE_HOST_DEVICE inline std::uint32_t hilbert_key(Vec<std::uint32_t, 3> cell, int bits) {
  for (std::uint32_t bit = 1U << (bits - 1); bit > 1; bit /= 2) {
    MORTREE_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      const bool reflects = (cell[axis] & bit) != 0;
      const std::uint32_t exchanged = reflects ? 0 : (cell.x ^ cell[axis]) & (bit - 1);
      cell.x ^= reflects ? bit - 1 : exchanged;
      cell[axis] ^= exchanged;
    }
  }
  auto key = static_cast<std::uint32_t>(morton_encode(cell));
  for (int shift = 1; shift < 32; shift *= 2) key ^= key >> shift;  // From its Gray code.
  return key;
}

template <class T, class Memory>
struct WriteCurveKey {
  Points<T, 3, Memory> points;
  const CurveCube<T>* cube;
  int bits;  ///< For each axis.
  KeyedIds<std::uint32_t> pairs;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Vec<T, 3> share = (points[i] - cube->corner) * cube->per_side;
    const auto cells = static_cast<T>(1 << bits);
    Vec<std::uint32_t, 3> cell{};
    for (int axis = 0; axis < 3; ++axis) {
      cell[axis] = static_cast<std::uint32_t>(clamped(share[axis] * cells, T(0), cells - 1));
    }
    pairs.keys[i] = hilbert_key(cell, bits);
    pairs.ids[i] = i;
  }
};

/// The order lies in the stage's scratch, which the caller has locked.
template <class Backend, class T, class Memory>
OrderedQueries<T, Memory> along_curve(const Backend& backend, const Points<T, 3, Memory>& points) {
  const Index count = checked_count(points.size(), "queries");
  const int bits = count <= 1 << 21 ? 8 : 10;
  const auto write_keys = [&](const KeyedIds<std::uint32_t>& pairs, void* spare) {
    auto* cube = static_cast<CurveCube<T>*>(spare);
    for_each(backend, 1, SampleCube<T, Memory>{points, cube});
    for_each(backend, points.size(), WriteCurveKey<T, Memory>{points, cube, bits, pairs});
  };
  return {points, sort_queries(backend, points.size(), 3 * bits, sizeof(CurveCube<T>), write_keys)};
}

}  // namespace mortree::detail
