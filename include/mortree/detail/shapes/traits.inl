#pragma once

#include <type_traits>

// Each kind of primitive has one header beside this one, with its ShapeTraits and these functions:
//
// - `bounds`, `distance_squared` from a point and `overlaps` with a box, which are public;
// - `check_primitive`, which says why a builder refuses it;
// - `way_to`, the vector from a point to its nearest point, and `cross_line`: see ray.inl.
//
// A new kind also joins PrimitiveKind, and the lists in src/shapes/instantiate.hpp.
namespace mortree::detail {

template <class Shape>
struct ShapeTraits;

template <class Shape>
inline constexpr bool is_point = std::is_same_v<Shape, VecOf<Shape>>;

}  // namespace mortree::detail
