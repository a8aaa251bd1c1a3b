#pragma once

#include <cstddef>
#include <string>
#include <type_traits>

#include <mortree/detail/layout.hpp>
#include <mortree/detail/require.hpp>
#include <mortree/shapes.hpp>
#include <mortree/span.hpp>

// Inputs describe the caller's data where it lies. They copy nothing, and the data must stay
// alive until the work that reads it is done.
namespace mortree {

template <class T, int D, class Where>
struct Points {
  using Primitive = Vec<T, D>;
  using Memory = Where;

  detail::Column<T> axes[static_cast<std::size_t>(D)];
  std::size_t count = 0;

  MORTREE_HOST_DEVICE std::size_t size() const { return count; }
  MORTREE_HOST_DEVICE Primitive operator[](Index i) const {
    Primitive point{};
    for (int axis = 0; axis < D; ++axis) point[axis] = axes[axis][i];
    return point;
  }
};

template <class T, int D, class Where>
struct Boxes {
  using Primitive = Box<T, D>;
  using Memory = Where;

  Points<T, D, Where> min, max;

  MORTREE_HOST_DEVICE std::size_t size() const { return min.size(); }
  MORTREE_HOST_DEVICE Primitive operator[](Index i) const { return {min[i], max[i]}; }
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
  Points<Index, 3, Where> corners;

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

template <class Where, class Element>
auto strided_points(const Element* first, std::size_t count, std::size_t stride) {
  using Vector = VectorLayout<Element>;
  using T = typename Vector::Scalar;
  Points<T, Vector::dimensions, Where> result;
  for (int axis = 0; axis < Vector::dimensions; ++axis) {
    result.axes[axis] = column<T>(first, Vector::offset(axis), stride);
  }
  result.count = count;
  return result;
}

template <class Element, class Member, class Owner>
const Member* first_member(const Element* elements, Member Owner::*member) {
  return elements == nullptr ? nullptr : &(elements->*member);
}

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

/// Lets eigen.hpp teach `points` about matrices.
template <class Container, class = void>
struct PointsAdapter {
  static auto adapt(const Container& container) {
    const auto span = const_span(container);
    using Element = ValueOf<Container>;
    static_assert(!std::is_floating_point_v<Element>,
                  "a flat array needs its dimension: points<3>(Host{}, data, count)");
    if constexpr (std::is_integral_v<Element>) {
      if (span.size() % 3 != 0) {
        throw InputError(std::to_string(span.size()) + " vertex indices are not whole triangles");
      }
      return strided_points<MemoryOf<Container>>(
          reinterpret_cast<const Vec<Element, 3>*>(span.data()), span.size() / 3,
          3 * sizeof(Element));
    } else {
      return strided_points<MemoryOf<Container>>(span.data(), span.size(), sizeof(Element));
    }
  }
};
template <class T, int D, class Where>
struct PointsAdapter<Points<T, D, Where>> {
  static Points<T, D, Where> adapt(const Points<T, D, Where>& input) { return input; }
};

}  // namespace detail

/// A container or span of Vec, float2, float3, float4, std::array, or any struct with x, y (and z).
template <class Container>
auto points(const Container& container) {
  return detail::PointsAdapter<Container>::adapt(container);
}

/// One member of each struct: `points(particles, &Particle::position)`.
template <class Container, class Member, class Owner>
auto points(const Container& container, Member Owner::*member) {
  const auto span = detail::const_span(container);
  return detail::strided_points<detail::MemoryOf<Container>>(
      detail::first_member(span.data(), member), span.size(), sizeof(span[0]));
}

/// D scalars every `stride` bytes: `points<3>(Device{}, pointer, count, 16)`.
template <int D, class Where, class T>
Points<T, D, Where> points(Where /*memory*/, const T* first, std::size_t count,
                           std::size_t stride = D * sizeof(T)) {
  if (first == nullptr && count > 0) throw InputError("the pointer to the points is null");
  if (stride < D * sizeof(T) || stride % sizeof(T) != 0) {
    throw InputError("a stride of " + std::to_string(stride) + " bytes cannot hold " +
                     std::to_string(D) + " aligned scalars of " + std::to_string(sizeof(T)));
  }
  return detail::strided_points<Where>(reinterpret_cast<const Vec<T, D>*>(first), count, stride);
}

/// Separate arrays: `points(x, y)` or `points(x, y, z)`.
template <class Container, class... Others,
          std::enable_if_t<std::is_arithmetic_v<detail::ValueOf<Container>> &&
                               (sizeof...(Others) == 1 || sizeof...(Others) == 2),
                           int> = 0>
auto points(const Container& x, const Others&... others) {
  using T = detail::ValueOf<Container>;
  using Where = detail::MemoryOf<Container>;
  Points<T, 1 + sizeof...(Others), Where> result;
  result.count = detail::const_span(x).size();
  int axis = 0;
  for (const auto& span : {Span<const T, Where>(x), Span<const T, Where>(others)...}) {
    detail::require_size(axis == 1 ? "the y array" : "the z array", span.size(), result.count);
    result.axes[axis++] = detail::column<T>(span.data(), 0, sizeof(T));
  }
  return result;
}

/// Lower and upper corners, each as `points` takes them.
template <class Min, class Max>
auto boxes(const Min& min, const Max& max) {
  using Corners = decltype(points(min));
  using Corner = typename Corners::Primitive;
  const Boxes<typename Corner::Scalar, Corner::dimensions, typename Corners::Memory> result{
      points(min), points(max)};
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
  using Input = decltype(points(centers));
  using T = typename Input::Primitive::Scalar;
  const Span<const T, typename Input::Memory> span(radii);
  const Spheres<T, Input::Primitive::dimensions, typename Input::Memory> result{
      points(centers), detail::column<T>(span.data(), 0, sizeof(T))};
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
  using Input = decltype(points(vertices));
  using Vertex = typename Input::Primitive;
  const auto triples = points(indices);
  using Triple = typename decltype(triples)::Primitive;
  static_assert(std::is_integral_v<typename Triple::Scalar> && sizeof(Triple) == sizeof(Vec3i),
                "a triangle has three 32-bit indices");
  static_assert(std::is_same_v<typename decltype(triples)::Memory, typename Input::Memory>,
                "vertices and indices must be in the same kind of memory");

  Triangles<typename Vertex::Scalar, Vertex::dimensions, typename Input::Memory> result;
  result.vertices = points(vertices);
  detail::checked_count(result.vertices.size(), "vertices");
  for (int corner = 0; corner < 3; ++corner) {
    result.corners.axes[corner] = {triples.axes[corner].data, triples.axes[corner].stride};
  }
  result.corners.count = triples.size();
  return result;
}

/// A container of anything, and a MORTREE_HOST_DEVICE function from an element to its Box.
/// On the GPU, nvcc must compile the file that builds from it.
template <class Container, class BoundsOf>
auto bounded(const Container& container, BoundsOf bounds_of) {
  return Bounded<detail::ValueOf<Container>, detail::MemoryOf<Container>, BoundsOf>{container,
                                                                                    bounds_of};
}

}  // namespace mortree
