#pragma once

#include <cstddef>
#include <type_traits>

#include <mortree/config.hpp>
#include <mortree/detail/core/container_traits.hpp>

namespace mortree {

/// Where memory lives. It is part of a span's type, so mixing the two fails to compile.
struct Host {};
struct Device {};

/// Borrowed contiguous memory. Converts from std::vector, std::array, thrust::device_vector,
/// Buffer and other spans in the same kind of memory.
template <class T, class Where>
class Span {
 public:
  using Memory = Where;

  Span() = default;
  MORTREE_HOST_DEVICE constexpr Span(T* data, std::size_t size) : data_(data), size_(size) {}

  MORTREE_ANY_CALLBACK
  template <class Container, class = detail::DataOf<Container>,
            std::enable_if_t<std::is_same_v<detail::MemoryOf<Container>, Where> &&
                                 (std::is_same_v<detail::ElementOf<Container>, T> ||
                                  std::is_same_v<const detail::ElementOf<Container>, T>),
                             int> = 0>
  // NOLINTNEXTLINE(bugprone-forwarding-reference-overload): on a span it is the same copy.
  MORTREE_HOST_DEVICE constexpr Span(Container&& container)
      : data_(detail::raw_pointer(container.data())),
        size_(static_cast<std::size_t>(container.size())) {}

  MORTREE_HOST_DEVICE constexpr T* data() const { return data_; }
  MORTREE_HOST_DEVICE constexpr std::size_t size() const { return size_; }
  MORTREE_HOST_DEVICE constexpr bool empty() const { return size_ == 0; }
  MORTREE_HOST_DEVICE constexpr T* begin() const { return data_; }
  MORTREE_HOST_DEVICE constexpr T* end() const { return data_ + size_; }

  template <class Integer>
  MORTREE_HOST_DEVICE constexpr T& operator[](Integer i) const {
    return data_[i];
  }

  MORTREE_HOST_DEVICE constexpr Span subspan(std::size_t first, std::size_t size) const {
    return {data_ + first, size};
  }

 private:
  T* data_ = nullptr;
  std::size_t size_ = 0;
};

template <class Container>
Span(Container&&) -> Span<detail::ElementOf<Container>, detail::MemoryOf<Container>>;

template <class T>
constexpr Span<T, Host> host_span(T* data, std::size_t size) {
  return {data, size};
}

template <class T>
constexpr Span<T, Device> device_span(T* data, std::size_t size) {
  return {data, size};
}

/// A span in a back end's memory. As a parameter, it takes any container that lies there.
template <class T, class Backend>
using SpanOn = Stated<Span<T, typename Backend::Memory>>;

}  // namespace mortree
