#pragma once

#include <cstddef>
#include <optional>

#include <mortree/detail/shapes/layout.hpp>
#include <mortree/shapes.hpp>

// Which pairs a neighbour search finds: radii and options.
namespace mortree {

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

/// What a query of a tree of this primitive takes as its radius.
template <class Primitive, class Backend>
using RadiusFor = Radius<ScalarOf<Primitive>, typename Backend::Memory>;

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

/// The filter that keeps every pair.
struct KeepAll {};

}  // namespace mortree
