#pragma once

#include <cstddef>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include <mortree/backend.hpp>
#include <mortree/error.hpp>

namespace mortree {

/// An uninitialised array in a back end's memory, for code that is written once for both.
template <class T, class Backend>
class Buffer {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using Memory = typename Backend::Memory;

  Buffer() = default;
  Buffer(const Backend& backend, std::size_t size) {
    if (size > std::numeric_limits<std::size_t>::max() / 2 / sizeof(T)) {
      throw OutOfMemory("out of memory: cannot allocate " + std::to_string(size) + " elements");
    }
    detail::require_may_allocate(backend, "allocate");
    block_ = detail::Allocation(detail::Access::workspace(backend).memory(), size * sizeof(T));
  }

  T* data() { return static_cast<T*>(block_.data()); }
  const T* data() const { return static_cast<const T*>(block_.data()); }
  std::size_t size() const { return block_.bytes() / sizeof(T); }

  Span<T, Memory> span() { return {data(), size()}; }
  Span<const T, Memory> span() const { return {data(), size()}; }

 private:
  detail::Allocation block_;
};

/// Copies a host container into the back end's memory. Blocks.
template <class Backend, class Container>
auto to_backend(const Backend& backend, const Container& container) {
  const detail::ProfileRange range("to_backend");
  using T = std::remove_const_t<detail::ElementOf<const Container>>;
  const Span<const T, Host> from(container);
  Buffer<T, Backend> to(backend, from.size());
  detail::upload_bytes(backend, to.data(), from.data(), from.size() * sizeof(T));
  detail::throw_pending(backend);
  return to;
}

/// Copies a container or span in the back end's memory into a std::vector. Blocks.
template <class Backend, class Container>
auto to_host(const Backend& backend, const Container& container) {
  const detail::ProfileRange range("to_host");
  using T = std::remove_const_t<detail::ElementOf<const Container>>;
  const SpanOn<const T, Backend> from(container);
  std::vector<T> to(from.size());
  detail::download_bytes(backend, to.data(), from.data(), from.size() * sizeof(T));
  detail::throw_pending(backend);
  return to;
}

/// Copies a container or span in the back end's memory into a new Buffer there. The copy is queued.
template <class Backend, class Container>
auto copy_of(const Backend& backend, const Container& container) {
  const detail::ProfileRange range("copy_of");
  using T = std::remove_const_t<detail::ElementOf<const Container>>;
  const SpanOn<const T, Backend> from(container);
  Buffer<T, Backend> to(backend, from.size());
  detail::copy_bytes(backend, to.data(), from.data(), from.size() * sizeof(T));
  return to;
}

}  // namespace mortree
