#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <memory_resource>
#include <mutex>
#include <vector>

namespace mortree::detail {

struct Access;
class LaunchCache;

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
enum class Scratch { primitive, result, stage, input, output, fault, slots };

/// The scratch memory of one back end and its copies.
class Workspace {
 public:
  /// With `keep_outgrown`, a block that has become too small stays allocated: queued kernels and
  /// captured graphs may still use it, and freeing it would wait for the whole device.
  Workspace(std::pmr::memory_resource* memory, bool keep_outgrown)
      : memory_(memory), keep_outgrown_(keep_outgrown) {}

  std::pmr::memory_resource* memory() const { return memory_; }
  std::unique_lock<std::recursive_mutex> lock() { return std::unique_lock(mutex_); }

  bool holds(Scratch slot, std::size_t bytes) { return block(slot).bytes() >= bytes; }
  void* get(Scratch slot, std::size_t bytes);
  std::size_t bytes();
  void release();

  /// Expires when pointers that were handed out so far stop being valid.
  std::weak_ptr<void> lifetime() const { return lifetime_; }

  /// Recorded launches of calls that have no tree to keep them.
  std::shared_ptr<LaunchCache>& launches() { return launches_; }

 private:
  Allocation& block(Scratch slot) { return blocks_[static_cast<std::size_t>(slot)]; }

  std::pmr::memory_resource* memory_;
  bool keep_outgrown_;
  std::recursive_mutex mutex_;
  std::array<Allocation, static_cast<std::size_t>(Scratch::slots)> blocks_;
  std::vector<Allocation> outgrown_;
  std::shared_ptr<LaunchCache> launches_;
  std::shared_ptr<void> lifetime_ = std::make_shared<char>();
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
