#pragma once

#include <type_traits>
#include <utility>

#include <mortree/config.hpp>

// What the caller's containers hold, and in which memory.
namespace mortree {

struct Host;
struct Device;

template <class T, class Where>
class Span;

namespace detail {

template <class Container>
using DataOf = decltype(std::declval<Container&>().data());

// Thrust's device containers hand out a wrapped pointer, which tells them from host containers
// without including Thrust.
template <class T>
MORTREE_HOST_DEVICE constexpr T* raw_pointer(T* pointer) {
  return pointer;
}
MORTREE_ANY_CALLBACK
template <class Wrapped>
MORTREE_HOST_DEVICE constexpr auto raw_pointer(const Wrapped& pointer) -> decltype(pointer.get()) {
  return pointer.get();
}

template <class Container, class = void>
struct MemoryTraits {
  using Memory = std::conditional_t<std::is_pointer_v<DataOf<Container>>, Host, Device>;
};
template <class Container>
struct MemoryTraits<Container, std::void_t<typename Container::Memory>> {
  using Memory = typename Container::Memory;
};

template <class Container>
using MemoryOf = typename MemoryTraits<std::remove_reference_t<Container>>::Memory;
template <class Container>
using ElementOf = std::remove_pointer_t<decltype(raw_pointer(std::declval<DataOf<Container>>()))>;

template <class Container>
using ValueOf = std::remove_const_t<ElementOf<const Container>>;

template <class Container>
auto const_span(const Container& container) {
  return Span<const ElementOf<const Container>, MemoryOf<Container>>(container);
}

}  // namespace detail
}  // namespace mortree
