#pragma once

#include <cstddef>
#include <memory>
#include <mutex>

// What the library does with a back end: scratch, copies, waits and launch checks.
namespace mortree::detail {

/// The library's way into the private parts of its public classes.
struct Access {
  template <class Backend>
  static Workspace& workspace(const Backend& backend) {
    return *backend.workspace_;
  }
  /// A token that all copies of a back end share, and that expires with the last of them.
  template <class Backend>
  static std::weak_ptr<void> identity(const Backend& backend) {
    return backend.workspace_;
  }
  template <class Backend>
  static int multiprocessors(const Backend& backend) {
    return backend.multiprocessors_;
  }
  template <class Owner>
  static auto& storage(Owner& owner) {
    return owner.storage_;
  }
  template <class Owner>
  static auto& domain(Owner& owner) {
    return owner.domain_;
  }
  template <class Owner>
  static auto& life(Owner& owner) {
    return owner.life_;
  }
};

/// Held for as long as a call uses scratch, so that host threads may share a back end.
template <class Backend>
[[nodiscard]] std::unique_lock<Workspace> lock_scratch(const Backend& backend) {
  return std::unique_lock(Access::workspace(backend));
}

// `copy_bytes` is queued, and stays within the back end's memory. `wait`, `upload_bytes` and
// `download_bytes` block but throw no fault, so that they can stand in the middle of a change.
inline void wait(const Cpu& /*backend*/) {}
void* scratch(const Cpu& backend, Scratch layer, std::size_t bytes);
void zero_bytes(const Cpu& backend, void* to, std::size_t bytes);
void copy_bytes(const Cpu& backend, void* to, const void* from, std::size_t bytes);
void upload_bytes(const Cpu& backend, void* to, const void* from, std::size_t bytes);
void download_bytes(const Cpu& backend, void* to, const void* from, std::size_t bytes);

#ifdef MORTREE_HAS_CUDA
/// The stream to launch on. Throws if another device is current than the back end's.
CUstream_st* stream_of(const Cuda& backend);

void wait(const Cuda& backend);
void* scratch(const Cuda& backend, Scratch layer, std::size_t bytes);
void zero_bytes(const Cuda& backend, void* to, std::size_t bytes);
void copy_bytes(const Cuda& backend, void* to, const void* from, std::size_t bytes);
void upload_bytes(const Cuda& backend, void* to, const void* from, std::size_t bytes);
void download_bytes(const Cuda& backend, void* to, const void* from, std::size_t bytes);

/// Throws if the last kernel launch failed.
void check_launch(const char* kernel);

/// For launches in headers, which pass `cudaGetLastError()`: the user's CUDA runtime keeps its
/// errors from the one in a shared mortree.
void check_launch(const char* kernel, int status);

bool is_capturing(const Cuda& backend);

/// Throws if the stream is being captured, before `action` can spoil the capture.
void refuse_in_capture(const Cuda& backend, const char* action);

/// In a capture, only a CaptureSafeMemory may be asked.
bool may_allocate(const Cuda& backend);

inline void require_may_allocate(const Cuda& backend, const char* action) {
  if (!may_allocate(backend)) refuse_in_capture(backend, action);
}

inline bool can_have(const Cuda& backend, Scratch layer, std::size_t bytes) {
  return Access::workspace(backend).holds(layer, bytes) || may_allocate(backend);
}
#endif
inline bool can_have(const Cpu& /*backend*/, Scratch /*layer*/, std::size_t /*bytes*/) {
  return true;
}
inline bool is_capturing(const Cpu& /*backend*/) { return false; }
inline void refuse_in_capture(const Cpu& /*backend*/, const char* /*action*/) {}
inline void require_may_allocate(const Cpu& /*backend*/, const char* /*action*/) {}

template <class T, class Backend>
T* scratch_array(const Backend& backend, Scratch layer, std::size_t count) {
  return static_cast<T*>(scratch(backend, layer, count * sizeof(T)));
}

template <class LayOut>
std::size_t measured_bytes(const LayOut& lay_out) {
  Arena measured;
  lay_out(measured);
  return measured.bytes();
}

/// Calls `lay_out(arena)` once to measure, and again on a block of the layer's scratch.
template <class Backend, class LayOut>
auto laid_out_scratch(const Backend& backend, Scratch layer, const LayOut& lay_out) {
  Arena arena(scratch(backend, layer, measured_bytes(lay_out)));
  return lay_out(arena);
}

template <class Backend, class LayOut>
auto stage_scratch(const Backend& backend, const LayOut& lay_out) {
  return laid_out_scratch(backend, Scratch::stage, lay_out);
}

template <class T, class Backend>
T download(const Backend& backend, const T* from) {
  T value;
  download_bytes(backend, &value, from, sizeof(T));
  return value;
}

}  // namespace mortree::detail
