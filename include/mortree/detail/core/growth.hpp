#pragma once

#include <cstddef>

#include <mortree/buffer.hpp>

// Buffers that grow to fit, and keep their memory from call to call.
namespace mortree::detail {

/// Makes room for `size` elements, and loses the old ones if it has to grow.
template <class T, class Backend>
void grow(const Backend& backend, Buffer<T, Backend>& buffer, std::size_t size) {
  if (buffer.size() >= size) return;
  // Some slack, so that a slowly growing array does not allocate at every step.
  const std::size_t slack = buffer.size() + buffer.size() / 8;
  buffer = {};
  buffer = Buffer<T, Backend>(backend, size > slack ? size : slack);
}

/// The front of `buffer`, which grows to fit.
template <class T, class Backend>
SpanOn<T, Backend> provide(const Backend& backend, Buffer<T, Backend>& buffer, std::size_t size) {
  grow(backend, buffer, size);
  return buffer.span().subspan(0, size);
}

/// The front of `buffer`, or nothing if it was never provided or has been moved from.
template <class T, class Backend>
SpanOn<const T, Backend> used(const Buffer<T, Backend>& buffer, std::size_t size) {
  return buffer.span().subspan(0, buffer.size() < size ? 0 : size);
}

}  // namespace mortree::detail
