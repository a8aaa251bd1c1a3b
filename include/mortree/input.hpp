#pragma once

#include <mortree/points.hpp>

// Inputs of shapes, which borrow their data as `points` does.
namespace mortree {

template <class T, int D, class Where>
struct Boxes {
  using Primitive = Box<T, D>;
  using Memory = Where;

  Points<T, D, Where> min, max;

  MORTREE_HOST_DEVICE std::size_t size() const { return min.size(); }
  MORTREE_HOST_DEVICE Primitive operator[](Index i) const { return {min[i], max[i]}; }

  /// Only to say why these do not convert to other boxes.
  template <class Other, int OtherD>
  operator Boxes<Other, OtherD, Where>() const {
    detail::require_alike<Boxes<Other, OtherD, Where>, Boxes>();
    return {};
  }
};

template <class T, int D, class Where>
struct Spheres {
  using Primitive = Sphere<T, D>;
  using Memory = Where;

  Points<T, D, Where> centers;
  detail::Column<T> radii;

  MORTREE_HOST_DEVICE std::size_t size() const { return centers.size(); }
  MORTREE_HOST_DEVICE Primitive operator[](Index i) const { return {centers[i], radii[i]}; }
};

template <class T, int D, class Where>
struct Triangles {
  using Primitive = Triangle<T, D>;
  using Memory = Where;

  Points<T, D, Where> vertices;
  Points<Index, 3, Where> corners;  ///< With no data, each three vertices are a triangle.

  MORTREE_HOST_DEVICE std::size_t size() const { return corners.size(); }
};

/// The caller's own primitives, known to the tree by their boxes.
template <class Element, class Where, class BoundsOf>
struct Bounded {
  using Primitive = std::decay_t<std::invoke_result_t<const BoundsOf&, const Element&>>;
  using Memory = Where;

  Span<const Element, Where> elements;
  BoundsOf bounds_of;
};

namespace detail {

template <class Primitive, class Where>
struct InputTraits;
template <class T, int D, class Where>
struct InputTraits<Vec<T, D>, Where> {
  using Input = Points<T, D, Where>;
};
template <class T, int D, class Where>
struct InputTraits<Box<T, D>, Where> {
  using Input = Boxes<T, D, Where>;
};
template <class T, int D, class Where>
struct InputTraits<Sphere<T, D>, Where> {
  using Input = Spheres<T, D, Where>;
};
template <class T, int D, class Where>
struct InputTraits<Triangle<T, D>, Where> {
  using Input = Triangles<T, D, Where>;
};

template <class Primitive, class Backend>
using InputOf = typename InputTraits<Primitive, typename Backend::Memory>::Input;

template <class Container, class Element = ValueOf<Container>, class Vertex = decltype(Element::c)>
auto corner_points(const Container& container, int /*preferred*/) {
  static_assert(sizeof(Element) == 3 * sizeof(Vertex) && offsetof(Element, a) == 0 &&
                    offsetof(Element, b) == sizeof(Vertex),
                "a triangle struct has only its vertices, in the order a, b, c");
  const auto span = const_span(container);
  return strided_points<MemoryOf<Container>>(first_member(span.data(), &Element::a),
                                             3 * span.size(), sizeof(Vertex));
}

template <class Container>
auto corner_points(const Container& container, long /*otherwise*/) {
  return points(container);
}

template <class Input, class = void>
struct IndexedBy {
  static_assert(sizeof(Input) == 0,
                "a tree is built from points(v), boxes(v), spheres(v) or triangles(v, indices), "
                "not from the container itself");
};
template <class Input>
struct IndexedBy<Input, std::void_t<typename Input::Primitive>> {
  using Primitive = typename Input::Primitive;
};

}  // namespace detail

/// Lower and upper corners, each as `points` takes them.
template <class Min, class Max>
auto boxes(const Min& min, const Max& max) {
  const auto lower = points(min);
  using Corners = decltype(lower);
  using Corner = typename Corners::Primitive;
  const Boxes<typename Corner::Scalar, Corner::dimensions, typename Corners::Memory> result{
      lower, points(max)};
  detail::require_size("the array of upper corners", result.max.size(), result.min.size());
  return result;
}

/// A container of Box, or of any struct with members min and max.
template <class Container>
auto boxes(const Container& container) {
  using Element = detail::ValueOf<Container>;
  return boxes(points(container, &Element::min), points(container, &Element::max));
}

/// Centres, as `points` takes them, and one radius each.
template <class Centers, class Radii>
auto spheres(const Centers& centers, const Radii& radii) {
  const auto middles = points(centers);
  using Input = decltype(middles);
  using T = typename Input::Primitive::Scalar;
  const Span<const T, typename Input::Memory> span(radii);
  const Spheres<T, Input::Primitive::dimensions, typename Input::Memory> result{
      middles, detail::column<T>(span.data(), 0, sizeof(T))};
  detail::require_size("the array of radii", span.size(), result.size());
  return result;
}

/// A container of Sphere, or of any struct with members center and radius.
template <class Container>
auto spheres(const Container& container) {
  using Element = detail::ValueOf<Container>;
  using T = decltype(Element::radius);
  const auto centers = points(container, &Element::center);
  const T* radii = detail::first_member(detail::const_span(container).data(), &Element::radius);
  return Spheres<T, decltype(centers)::Primitive::dimensions, detail::MemoryOf<Container>>{
      centers, detail::column<T>(radii, 0, sizeof(Element))};
}

/// Vertices, as `points` takes them, and 32-bit vertex indices: triples, or a flat list.
template <class Vertices, class Indices>
auto triangles(const Vertices& vertices, const Indices& indices) {
  // nvcc 12.4 mistakes decltype(points(vertices)) for another type once Thrust is included.
  const auto positions = points(vertices);
  using Input = decltype(positions);
  using Vertex = typename Input::Primitive;
  const auto triples = points(indices);
  using Triple = typename decltype(triples)::Primitive;
  static_assert(std::is_integral_v<typename Triple::Scalar> && sizeof(Triple) == sizeof(Vec3i),
                "a triangle has three 32-bit indices");
  static_assert(std::is_same_v<typename decltype(triples)::Memory, typename Input::Memory>,
                "vertices and indices must be in the same kind of memory");

  Triangles<typename Vertex::Scalar, Vertex::dimensions, typename Input::Memory> result;
  result.vertices = positions;
  detail::checked_count(result.vertices.size(), "vertices");
  for (int corner = 0; corner < 3; ++corner) {
    result.corners.axes[corner] = {triples.axes[corner].data, triples.axes[corner].stride};
  }
  result.corners.count = triples.size();
  return result;
}

/// With no indices: three vertices for each triangle, as `points` takes them, or a container of
/// Triangle, or of any struct that is three vertices a, b and c.
template <class Container>
auto triangles(const Container& container) {
  const auto vertices = detail::corner_points(container, 0);
  using Input = decltype(vertices);
  using Vertex = typename Input::Primitive;
  if (vertices.size() % 3 != 0) {
    throw InputError(std::to_string(vertices.size()) + " vertices are not whole triangles");
  }
  detail::checked_count(vertices.size(), "vertices");
  return Triangles<typename Vertex::Scalar, Vertex::dimensions, typename Input::Memory>{
      vertices, {{}, vertices.size() / 3}};
}

/// A container of anything, and a MORTREE_HOST_DEVICE function from an element to its Box.
/// On the GPU, nvcc must compile the file that builds from it.
template <class Container, class BoundsOf>
auto bounded(const Container& container, BoundsOf bounds_of) {
  return Bounded<detail::ValueOf<Container>, detail::MemoryOf<Container>, BoundsOf>{container,
                                                                                    bounds_of};
}

}  // namespace mortree
