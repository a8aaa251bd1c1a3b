#pragma once

#include <cstddef>
#include <memory>
#include <memory_resource>
#include <string>

#include <mortree/detail/core/profile.hpp>
#include <mortree/detail/core/workspace.hpp>
#include <mortree/span.hpp>

struct CUstream_st;  // NOLINT(readability-identifier-naming): cudaStream_t points to one.

namespace mortree {

/// The base of a memory resource that may be asked while its stream is being captured, because it
/// keeps what it gives then for as long as the graph lives. PyTorch's allocator does. With one,
/// scratch and buffers grow in a capture too, and the scratch may be released after it.
class CaptureSafeMemory : public std::pmr::memory_resource {};

/// Runs on the host, under OpenMP. Every call has finished when it returns.
///
/// A back end owns scratch memory, which grows on demand and which its copies share. Keep one
/// for as long as there is work, so that the memory is reused.
class Cpu {
 public:
  using Memory = Host;

  Cpu() : Cpu(0) {}

  /// With `threads` = 0, OpenMP decides. `memory` must outlive all that is allocated from it.
  explicit Cpu(int threads, std::pmr::memory_resource* memory = nullptr);

  int threads() const;
  std::string name() const;

  /// Throws what a checked view has met, if nothing else has thrown it yet.
  void synchronize() const { detail::throw_pending(*this); }

  std::size_t scratch_bytes() const { return workspace_->bytes(); }
  void release_scratch() const { workspace_->release(); }

 private:
  friend detail::Access;
  int threads_;
  std::shared_ptr<detail::Workspace> workspace_;
};

#ifdef MORTREE_HAS_CUDA

/// Queues work on one stream. Calls return before the work is done, unless they say that they
/// block. A call that blocks throws what the work before it has met, such as a bad primitive.
///
/// It belongs to the device that is current at its first use, and throws if another one is later.
///
/// A back end owns its stream's scratch memory, which grows on demand and which its copies share.
/// Keep one per stream: the last copy frees the scratch, which waits for the device, and a
/// captured graph needs it alive.
class Cuda {
 public:
  using Memory = Device;

  Cuda() : Cuda(nullptr) {}

  /// `memory` hands out device memory, and must outlive all that is allocated from it. It must
  /// not reuse a returned block before queued work is done with it. The default is cudaMalloc.
  explicit Cuda(CUstream_st* stream, std::pmr::memory_resource* memory = nullptr);

  /// False on a machine with no GPU or no driver, or if this build has no code for the current GPU.
  static bool available();

  /// A copy that queues its work on another stream, for an object whose callers each bring their
  /// own. It shares this back end's scratch and faults, so the work of the two must not overlap:
  /// make each stream wait for the other's last call, as with cudaStreamWaitEvent.
  [[nodiscard]] Cuda on_stream(CUstream_st* stream) const {
    Cuda copy = *this;
    copy.stream_ = stream;
    return copy;
  }

  CUstream_st* stream() const { return stream_; }
  std::string name() const;

  /// Blocks until the stream is idle, and throws what its work has met.
  void synchronize() const;

  /// Throws what the work has met so far. It blocks only if there is something to throw.
  void poll() const { detail::throw_pending(*this); }

  std::size_t scratch_bytes() const { return workspace_->bytes(); }

  /// Frees the scratch. Graphs that were captured with this back end must not be replayed after.
  void release_scratch() const { workspace_->release(); }

 private:
  friend detail::Access;
  CUstream_st* stream_;
  int multiprocessors_ = 0;
  std::shared_ptr<detail::Workspace> workspace_;
};

#endif

}  // namespace mortree

#include <mortree/detail/core/backend.inl>
