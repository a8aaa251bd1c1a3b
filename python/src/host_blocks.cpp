#include "host_blocks.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <new>

// Results are fresh memory at every call, and faulting that in is much of a call's cost. So large
// blocks ask for huge pages, and the last few that were let go serve the next step of a loop.
namespace mortree::python {
namespace {

constexpr std::size_t page = 4096;
constexpr std::size_t huge_page = std::size_t{1} << 21;
constexpr std::size_t least_spare = std::size_t{1} << 16;  ///< Below this, `malloc` keeps its own.
constexpr std::size_t most_spare = std::size_t{1} << 25;
constexpr std::size_t most_in_all_spares = std::size_t{1} << 26;

/// Nobody waits for the lock, which a fork may have copied while it was held.
class SpareBlocks {
 public:
  /// Null if there is none of this size.
  void* take(std::size_t bytes) noexcept {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return nullptr;
    for (std::size_t at = count_; at-- > 0;) {
      if (spares_[at].bytes == bytes) return remove(at);
    }
    return nullptr;
  }

  void keep(void* data, std::size_t bytes) noexcept {
    const std::unique_lock lock(mutex_, std::try_to_lock);
    if (!lock) return std::free(data);
    while (count_ == spares_.size() || bytes_ + bytes > most_in_all_spares) std::free(remove(0));
    spares_[count_++] = {data, bytes};
    bytes_ += bytes;
  }

 private:
  struct Spare {
    void* data;
    std::size_t bytes;
  };

  void* remove(std::size_t at) noexcept {
    const Spare spare = spares_[at];
    std::copy(spares_.data() + at + 1, spares_.data() + count_, spares_.data() + at);
    --count_;
    bytes_ -= spare.bytes;
    return spare.data;
  }

  std::mutex mutex_;
  std::array<Spare, 32> spares_{};  ///< Oldest first.
  std::size_t count_ = 0;
  std::size_t bytes_ = 0;
};

SpareBlocks spare_blocks;

/// At most an eighth more, so that a list which grows a little still fits its last block.
std::size_t rounded_size(std::size_t bytes) {
  std::size_t step = page;
  while (16 * step <= bytes) step *= 2;
  return (bytes + step - 1) / step * step;
}

void* fresh_memory(std::size_t bytes, std::size_t alignment) {
  const bool is_large = bytes >= 2 * huge_page;
  void* data = nullptr;
  if (posix_memalign(&data, is_large ? huge_page : alignment, bytes) != 0) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  if (is_large) madvise(data, bytes, MADV_HUGEPAGE);
#endif
  return data;
}

}  // namespace

Block make_host_block(std::size_t bytes, std::size_t alignment) {
  constexpr std::size_t spare_alignment = 256;
  if (bytes < least_spare || bytes > most_spare || alignment > spare_alignment) {
    void* data = fresh_memory(bytes, alignment);
    return {data, {data, [](void* block) { std::free(block); }}};
  }
  const std::size_t size = rounded_size(bytes);
  void* data = spare_blocks.take(size);
  if (data == nullptr) data = fresh_memory(size, spare_alignment);
  return {data, {data, [size](void* block) { spare_blocks.keep(block, size); }}};
}

}  // namespace mortree::python
