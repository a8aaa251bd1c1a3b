#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include <mortree/detail/sets/declaration.hpp>
#include <mortree/name.hpp>
#include <mortree/vec.hpp>

namespace mortree {

/// The names that a particle set, a message list, or a graph's vertices or edges will have. Values
/// are of any trivially copyable type. Each call throws InputError for a name that is taken, or
/// that has the hash of another.
class Schema {
 public:
  /// One value for each particle, vertex or edge.
  template <class T>
  Schema& attribute(std::string_view name, const Stated<T>& initial = T{}) {
    return add(name, detail::FieldKind::attribute, 1, initial);
  }

  /// One value for the whole set, which kernels read.
  template <class T>
  Schema& constant(std::string_view name, const Stated<T>& value) {
    return add(name, detail::FieldKind::constant, 1, value);
  }

  /// `length` values for the whole set, which kernels read and write: see atomic.hpp.
  template <class T>
  Schema& array(std::string_view name, std::size_t length, const Stated<T>& initial = T{}) {
    return add(name, detail::FieldKind::array, length, initial);
  }

  /// A state that a particle can be in. Particles start in the first.
  Schema& state(std::string_view name) {
    return add(name, detail::FieldKind::state, 0, std::uint8_t{});
  }

 private:
  template <class T>
  Schema& add(std::string_view name, detail::FieldKind kind, std::size_t length, const T& value) {
    const auto* bytes = reinterpret_cast<const unsigned char*>(&value);
    detail::declare(storage_,
                    {Name(name), kind, detail::tag_of<T>(), length, {bytes, bytes + sizeof(T)}});
    return *this;
  }

  friend detail::Access;
  std::vector<detail::Declaration> storage_;
};

/// The type of an attribute or a constant that is an array.
template <class T, int N>
struct Array {
  T values[static_cast<unsigned>(N)];

  MORTREE_HOST_DEVICE constexpr T& operator[](Index k) { return values[k]; }
  MORTREE_HOST_DEVICE constexpr const T& operator[](Index k) const { return values[k]; }
};

}  // namespace mortree
