#pragma once

#include <array>
#include <cstddef>
#include <type_traits>

#include <mortree/span.hpp>

// Where the coordinates lie in the caller's types.
namespace mortree::detail {

/// Scalars that lie `stride` bytes apart.
template <class T>
struct Column {
  const char* data = nullptr;
  std::size_t stride = 0;

  MORTREE_HOST_DEVICE T operator[](Index i) const {
    return *reinterpret_cast<const T*>(data + static_cast<std::size_t>(i) * stride);
  }
};

template <class T>
Column<T> column(const void* first, std::size_t offset, std::size_t stride) {
  return {first == nullptr ? nullptr : static_cast<const char*>(first) + offset, stride};
}

template <class Element, class Member, class Owner>
const Member* first_member(const Element* elements, Member Owner::*member) {
  return elements == nullptr ? nullptr : &(elements->*member);
}

template <class T, int D>
struct Layout {
  using Scalar = T;
  static constexpr int dimensions = D;

  static std::size_t offset(int axis) { return static_cast<std::size_t>(axis) * sizeof(T); }
};

template <class Element, class = void>
inline constexpr bool has_z = false;
template <class Element>
inline constexpr bool has_z<Element, std::void_t<decltype(Element::z)>> = true;

template <class Element, class = void>
struct XOf {
  static_assert(sizeof(Element) == 0,
                "a point or a triple of indices is an array, or has members x, y and perhaps z; "
                "for one member of a struct, write points(v, &Struct::member)");
};
template <class Element>
struct XOf<Element, std::void_t<decltype(Element::x)>> {
  using Type = decltype(Element::x);
};

/// How an element type holds its coordinates. By default in members x, y and perhaps z.
template <class Element, class = void>
struct VectorLayout : Layout<typename XOf<Element>::Type, has_z<Element> ? 3 : 2> {
  static std::size_t offset(int axis) {
    if constexpr (has_z<Element>) {
      if (axis == 2) return offsetof(Element, z);
    }
    return axis == 0 ? offsetof(Element, x) : offsetof(Element, y);
  }
};
template <class T, std::size_t D>
struct VectorLayout<std::array<T, D>> : Layout<T, D == 2 ? 2 : 3> {
  static_assert(D >= 2 && D <= 4);
};
template <class T, std::size_t D>
struct VectorLayout<T[D]> : VectorLayout<std::array<T, D>> {};

}  // namespace mortree::detail
