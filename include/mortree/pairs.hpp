#pragma once

#include <optional>

#include <mortree/detail/neighbors/radius_storage.hpp>
#include <mortree/shapes.hpp>

// Which pairs a neighbour search finds: options and radii.
namespace mortree {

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

/// How far pair (i, j) reaches: r_i, max(r_i, r_j), or r_i + r_j.
enum class Combine { gather, max, sum };

/// The radius of a search. A number converts to one radius for all, and `radii` gives one for each.
template <class T, class Memory>
class Radius {
 public:
  Radius(T radius) : storage_{radius} {}

 private:
  friend detail::Access;
  detail::RadiusStorage<T> storage_;
};

/// What a query of a tree of this primitive takes as its radius.
template <class Primitive, class Backend>
using RadiusFor = Radius<ScalarOf<Primitive>, typename Backend::Memory>;

/// A Radius with one for each row, read from the container when the search runs. `max` and `sum`
/// need a self query.
template <class Container>
auto radii(const Container& container, Combine combine = Combine::gather) {
  const auto span = detail::const_span(container);
  return detail::radii_at<detail::MemoryOf<Container>>(span.data(), sizeof(span[0]), span.size(),
                                                       combine);
}

/// Radii from one member of each struct: `radii(particles, &Particle::radius)`.
template <class Container, class T, class Owner>
auto radii(const Container& container, T Owner::*member, Combine combine = Combine::gather) {
  const auto span = detail::const_span(container);
  return detail::radii_at<detail::MemoryOf<Container>>(detail::first_member(span.data(), member),
                                                       sizeof(span[0]), span.size(), combine);
}

}  // namespace mortree
