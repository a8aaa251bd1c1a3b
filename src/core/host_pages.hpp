#pragma once

#include <cstddef>

#include <mortree/backend.hpp>

// Host memory that kernels can write.
namespace mortree::detail {

/// The size and alignment of what is mapped at once: whole pages on any system.
inline constexpr std::size_t host_page_bytes = 65536;

template <class T>
T* mapped(const Cpu& /*backend*/, T* host) {
  return host;
}

#ifdef MORTREE_HAS_CUDA
/// Maps the page around `host` if that has not been done, or was undone by a reset of the device.
void* map_host_page(void* host);

/// The address that the back end's kernels use for `host`, whose page is never freed.
template <class T>
T* mapped(const Cuda& /*backend*/, T* host) {
  return static_cast<T*>(map_host_page(host));
}
#endif

}  // namespace mortree::detail
