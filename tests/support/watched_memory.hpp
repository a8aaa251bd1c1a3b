#pragma once

#include <algorithm>
#include <limits>
#include <memory_resource>
#include <new>

#include <mortree/backend.hpp>

namespace mortree::test {

/// Counts what goes through it to a back end's default memory, and can fail allocations.
template <class Backend>
class WatchedMemory final : public std::pmr::memory_resource {
 public:
  Backend backend() { return Backend({}, this); }

  int allocations = 0;
  int failing_allocation = -1;
  std::size_t most_bytes = std::numeric_limits<std::size_t>::max();  ///< Of one allocation.
  std::size_t bytes = 0;
  std::size_t peak_bytes = 0;

 private:
  void* do_allocate(std::size_t size, std::size_t alignment) override {
    if (allocations++ == failing_allocation || size > most_bytes) throw std::bad_alloc();
    peak_bytes = std::max(peak_bytes, bytes += size);
    return upstream_->allocate(size, alignment);
  }
  void do_deallocate(void* block, std::size_t size, std::size_t alignment) override {
    bytes -= size;
    upstream_->deallocate(block, size, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::pmr::memory_resource* upstream_ = detail::Access::workspace(Backend{}).memory();
};

}  // namespace mortree::test
