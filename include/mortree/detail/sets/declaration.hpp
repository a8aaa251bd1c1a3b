#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

#include <mortree/name.hpp>
#include <mortree/vec.hpp>

// A name of a schema, and its type in a form that outlives the template.
namespace mortree {

template <class T, int N>
struct Array;

namespace detail {

inline constexpr std::size_t most_names = 128;
inline constexpr std::size_t most_value_bytes = 4096;

enum class FieldKind : std::uint8_t { attribute, constant, array, state };
enum class ScalarKind : std::uint8_t { other, boolean, signed_integer, unsigned_integer, floating };

/// A type, in a form that the host's and the device's compilers agree on. Two structs of one size
/// look alike.
struct TypeTag {
  ScalarKind scalar;
  std::uint8_t dimensions;  ///< Zero unless it is a Vec.
  std::uint16_t scalar_bytes;
  Index length;  ///< Zero unless it is an Array.

  MORTREE_HOST_DEVICE constexpr bool has_elements_of(const TypeTag& other) const {
    return scalar == other.scalar && dimensions == other.dimensions &&
           scalar_bytes == other.scalar_bytes;
  }
  MORTREE_HOST_DEVICE constexpr bool operator==(const TypeTag& other) const {
    return has_elements_of(other) && length == other.length;
  }
};

/// The tag of a type that is taken as neither a Vec nor an Array.
template <class T>
MORTREE_HOST_DEVICE constexpr TypeTag plain_tag() {
  ScalarKind kind = ScalarKind::other;
  if (std::is_integral_v<T>) kind = ScalarKind::unsigned_integer;
  if (std::is_signed_v<T>) kind = ScalarKind::signed_integer;
  if (std::is_floating_point_v<T>) kind = ScalarKind::floating;
  if (std::is_same_v<T, bool>) kind = ScalarKind::boolean;
  return {kind, 0, sizeof(T), 0};
}

template <class T>
MORTREE_HOST_DEVICE constexpr TypeTag tag_for(const T* /*type*/) {
  return plain_tag<T>();
}
template <class T, int D>
MORTREE_HOST_DEVICE constexpr TypeTag tag_for(const Vec<T, D>* /*type*/) {
  return {plain_tag<T>().scalar, D, sizeof(T), 0};
}
template <class T, int N>
MORTREE_HOST_DEVICE constexpr TypeTag tag_for(const Array<T, N>* /*type*/) {
  TypeTag tag = tag_for(static_cast<const T*>(nullptr));
  if (tag.length != 0) tag = plain_tag<T>();  // An inner Array counts as a struct.
  tag.length = N;
  return tag;
}

template <class T>
MORTREE_HOST_DEVICE constexpr TypeTag tag_of() {
  static_assert(!std::is_array_v<T>, "an array is a mortree::Array<T, N>");
  static_assert(std::is_trivially_copyable_v<T>, "named values are moved as bytes");
  static_assert(sizeof(T) <= most_value_bytes, "a named value has at most 4,096 bytes");
  return tag_for(static_cast<const T*>(nullptr));
}

struct Declaration {
  Name name;
  FieldKind kind;
  TypeTag type;
  std::size_t length;  ///< The values in a set-wide array; 1 for a constant, and 0 for a state.
  std::vector<unsigned char> initial;
};

/// Adds a declaration. Throws InputError if its name or hash is taken, or if there are too many.
void declare(std::vector<Declaration>& declarations, Declaration declaration);

struct Access;

}  // namespace detail
}  // namespace mortree
