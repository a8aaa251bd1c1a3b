#pragma once

#include <cstdint>

#include <mortree/vec.hpp>

// What a Scene is built from.
namespace mortree {

/// The mask of an instance that every ray sees, or of a ray that sees every instance.
inline constexpr std::uint32_t all_visible = 0xFFFFFFFF;

/// The map from an object's space to the world's: the rows of a 3 x 4 matrix, with the translation
/// in the last column. By default it is the identity.
template <class T>
struct Transform {
  T rows[3][4] = {{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}};

  MORTREE_HOST_DEVICE Vec<T, 3> operator()(const Vec<T, 3>& point) const {
    const auto row = [&](const T(&r)[4]) {
      return r[0] * point.x + r[1] * point.y + r[2] * point.z + r[3];
    };
    return {row(rows[0]), row(rows[1]), row(rows[2])};
  }
};

/// The transform that only moves an object.
template <class T>
MORTREE_HOST_DEVICE constexpr Transform<T> translation(const Vec<T, 3>& way) {
  return {{{1, 0, 0, way.x}, {0, 1, 0, way.y}, {0, 0, 1, way.z}}};
}

/// One copy of a RayBvh, placed in a Scene.
template <class T>
struct Instance {
  Index geometry = 0;  ///< A position in the scene's list of geometries.
  Transform<T> transform = {};
  std::uint32_t mask = all_visible;  ///< A ray sees the instance if their masks share a bit.
};

}  // namespace mortree
