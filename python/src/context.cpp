#include "context.hpp"

#include <cstring>

#include "host_blocks.hpp"

namespace mortree::python {

Block SharedMemory::find(const void* data) {
  const std::lock_guard lock(mutex_);
  return entries_.at(data).block;
}

void* SharedMemory::do_allocate(std::size_t bytes, std::size_t alignment) {
  const Block block = make_block(bytes, alignment);
  const std::lock_guard lock(mutex_);
  entries_[block.data] = {block, epoch_};
  return block.data;
}

void SharedMemory::do_deallocate(void* data, std::size_t /*bytes*/, std::size_t /*alignment*/) {
  std::unique_lock lock(mutex_);
  const auto entry = entries_.extract(data);
  lock.unlock();
  retire(entry.mapped().epoch);
}

void Context<Cpu>::run(const Caller& caller, Use use, const std::function<void(const Cpu&)>& work) {
  auto waiting = cancellable_lock<std::unique_lock>(turnstile_);
  if (use == Use::write) {
    const auto alone = cancellable_lock<std::unique_lock>(tree_mutex_);
    try {
      return work(writer_);
    } catch (...) {
      // The scratch of a build that was too large would leave no memory for the tree that stays.
      writer_.release_scratch();
      throw;
    }
  }
  const auto reading = cancellable_lock<std::shared_lock>(tree_mutex_);
  waiting.unlock();
  work(Cpu(caller.threads, this));
}

Block Context<Cpu>::make_block(std::size_t bytes, std::size_t alignment) {
  return make_host_block(bytes, alignment);
}

#ifndef MORTREE_HAS_CUDA
void order_streams(int /*device*/, CUstream_st* /*leader*/,
                   std::optional<CUstream_st*> /*follower*/) {}
void copy_on_default_stream(int /*device*/, void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}
int current_device() { return 0; }
void release_when_idle(Block block) noexcept { block.owner.reset(); }
#endif

}  // namespace mortree::python
