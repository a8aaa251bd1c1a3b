#pragma once

#include <optional>

#include <mortree/detail/core/math.hpp>
#include <mortree/detail/shapes/layout.hpp>
#include <mortree/vec.hpp>

// What says which pairs a neighbour search finds, and what it tells of each.
namespace mortree {

/// Query i, and its neighbour j. A box, sphere or triangle is measured to its nearest point.
template <class T, int D>
struct Pair {
  Index i, j;
  T distance_squared;
  Vec<T, D> displacement;  ///< (x_j - x_i) + shift cell, on the coordinates as given.
  Vec<Index, D> shift;

  MORTREE_HOST_DEVICE T distance() const { return detail::root(distance_squared); }
};

/// How far pair (i, j) reaches: r_i, max(r_i, r_j), or r_i + r_j.
enum class Combine { gather, max, sum };

/// One radius for all, which converts from a number, or one for each: see `radii`.
template <class T, class Memory>
struct Radius {
  T all = 0;
  std::optional<detail::Column<T>> each;
  std::size_t count = 0;
  Combine combine = Combine::gather;

  Radius(T radius) : all(radius) {}
  Radius(detail::Column<T> radii, std::size_t size, Combine how)
      : each(radii), count(size), combine(how) {}
};

/// One radius for each row. `max` and `sum` need a self query.
template <class Container>
auto radii(const Container& container, Combine combine = Combine::gather) {
  using T = detail::ValueOf<Container>;
  const auto span = detail::const_span(container);
  return Radius<T, detail::MemoryOf<Container>>(detail::column<T>(span.data(), 0, sizeof(T)),
                                                span.size(), combine);
}

/// One member of each struct: `radii(particles, &Particle::radius)`.
template <class Container, class T, class Owner>
auto radii(const Container& container, T Owner::*member, Combine combine = Combine::gather) {
  const auto span = detail::const_span(container);
  return Radius<T, detail::MemoryOf<Container>>(
      detail::column<T>(detail::first_member(span.data(), member), 0, sizeof(span[0])), span.size(),
      combine);
}

struct NeighborOptions {
  /// Keeps a pair only if i < j, or if it joins a point to an image of itself whose shift is
  /// lexicographically positive. With a radius for each of the tree's points, a pair is kept if
  /// either of its radii reaches, so that the order of the points does not matter.
  bool half = false;
  /// Names the tree's primitives by slot, not by id: in rows, entries, pairs and radii alike.
  bool tree_order = false;
  /// A list keeps only so many of each row: the nearest, sorted by (distance, id, shift).
  std::optional<Index> max_neighbors = {};
};

namespace detail {

/// In place of a filter.
struct KeepAll {};

template <class Filter>
inline constexpr bool keeps_all = std::is_same_v<Filter, KeepAll>;

MORTREE_ANY_CALLBACK
template <class Filter, class T, int D>
MORTREE_HOST_DEVICE bool passes(const Filter& filter, const Pair<T, D>& pair) {
  if constexpr (keeps_all<Filter>) {
    return true;
  } else {
    return filter(pair);
  }
}

/// Which j may stand in row i.
struct PairRule {
  bool is_own;
  bool half;

  /// `image` is the packed steps, so it is zero at home.
  MORTREE_HOST_DEVICE Index least(Index i, Index image) const {
    return half ? i + (is_own && image > 0 ? 0 : 1) : 0;
  }
  MORTREE_HOST_DEVICE Index excluded(Index i, Index image) const {
    return is_own && image == 0 ? i : no_id;
  }
  MORTREE_HOST_DEVICE bool allows(Index i, Index j, Index image) const {
    return j >= least(i, image) && j != excluded(i, image);
  }
};

/// A point with its id. In float it takes one read.
template <class T, int D>
struct alignas(16) Candidate {
  Vec<T, D> point;
  Index id;
};

}  // namespace detail
}  // namespace mortree
