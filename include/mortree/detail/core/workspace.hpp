#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <utility>
#include <vector>

#include <mortree/detail/core/fault_mailbox.hpp>

namespace mortree::detail {

struct Access;

/// Owns one block from a memory resource.
class Allocation {
 public:
  static constexpr std::size_t alignment = 256;

  Allocation() = default;
  /// Throws OutOfMemory.
  Allocation(std::pmr::memory_resource* memory, std::size_t bytes);

  void* data() const { return block_.get(); }
  std::size_t bytes() const { return block_ ? block_.get_deleter().bytes : 0; }

 private:
  struct Return {
    std::pmr::memory_resource* memory;
    std::size_t bytes;
    void operator()(void* block) const { memory->deallocate(block, bytes, alignment); }
  };
  std::unique_ptr<void, Return> block_;
};

/// One block of scratch per layer, so that a stage can call a primitive while it holds its own.
/// `outermost` is for a call that is made of builds and other queries.
enum class Scratch { primitive, result, stage, input, output, outermost, layers };

/// Orders the work of threads that share scratch but not a stream.
class Handover {
 public:
  virtual ~Handover() = default;
  virtual void enter() = 0;
  virtual void leave() noexcept = 0;
};

/// Scratch that is more than a block of bytes, such as a tree.
class ScratchObject {
 public:
  virtual ~ScratchObject() = default;
  virtual std::size_t bytes() const = 0;
};

/// What one back end and its copies share: scratch memory, and the lock on it.
class Workspace {
 public:
  /// With `keep_outgrown`, a block that has become too small stays allocated: queued kernels and
  /// captured graphs may still use it, and freeing it would wait for the whole device.
  Workspace(std::pmr::memory_resource* memory, bool keep_outgrown,
            std::unique_ptr<Handover> handover = nullptr)
      : memory_(memory), keep_outgrown_(keep_outgrown), handover_(std::move(handover)) {}

  std::pmr::memory_resource* memory() const { return memory_; }

  /// A thread may lock the scratch more than once.
  void lock();
  void unlock();

  bool holds(Scratch layer, std::size_t bytes) { return block(layer).bytes() >= bytes; }
  /// The layer's block, which loses its contents if it has to grow.
  void* get(Scratch layer, std::size_t bytes);
  /// These stay until the scratch is released. The caller holds the lock.
  std::vector<std::unique_ptr<ScratchObject>>& objects() { return objects_; }
  std::size_t bytes();
  void release();

  /// Where batch queries report. It is empty until the first query that needs it.
  FaultMailbox& query_faults() { return query_faults_; }

  /// The GPU that was current at the first use, or -1.
  std::atomic<int>& device() { return device_; }

 private:
  Allocation& block(Scratch layer) { return blocks_[static_cast<std::size_t>(layer)]; }

  std::pmr::memory_resource* memory_;
  bool keep_outgrown_;
  std::unique_ptr<Handover> handover_;
  std::recursive_mutex mutex_;
  int lock_depth_ = 0;
  std::array<Allocation, static_cast<std::size_t>(Scratch::layers)> blocks_;
  std::vector<Allocation> outgrown_;
  std::vector<std::unique_ptr<ScratchObject>> objects_;
  FaultMailbox query_faults_;
  std::atomic<int> device_{-1};
};

/// Lays arrays out in one block. With no block, it only measures.
class Arena {
 public:
  explicit Arena(void* block = nullptr) : block_(static_cast<char*>(block)) {}

  template <class T>
  T* take(std::size_t count) {
    void* array = block_ == nullptr ? nullptr : block_ + bytes_;
    constexpr std::size_t step = Allocation::alignment;
    bytes_ += (count * sizeof(T) + step - 1) / step * step;
    return static_cast<T*>(array);
  }

  std::size_t bytes() const { return bytes_; }

 private:
  char* block_;
  std::size_t bytes_ = 0;
};

}  // namespace mortree::detail
