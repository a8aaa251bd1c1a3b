#pragma once

#include <cstddef>
#include <string>
#include <type_traits>

#include <mortree/detail/core/mismatch.hpp>
#include <mortree/detail/core/require.hpp>
#include <mortree/detail/shapes/layout.hpp>
#include <mortree/shapes.hpp>
#include <mortree/span.hpp>

// Inputs describe the caller's data where it lies. They copy nothing, and the data must stay
// alive until the work that reads it is done, so do not keep an input made from a temporary.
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

  /// Only to say why these do not convert to other points.
  template <class Other, int OtherD>
  operator Points<Other, OtherD, Where>() const {
    detail::require_alike<Points<Other, OtherD, Where>, Points>();
    return {};
  }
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

/// One vector of your own, for the queries that take a Vec: float3, or any struct with x, y (and
/// z).
template <class Element>
MORTREE_HOST_DEVICE constexpr auto to_vec(const Element& v) {
  using T = typename detail::XOf<Element>::Type;
  if constexpr (detail::has_z<Element>) {
    return Vec<T, 3>{v.x, v.y, v.z};
  } else {
    return Vec<T, 2>{v.x, v.y};
  }
}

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

}  // namespace mortree
