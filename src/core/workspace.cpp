#include <mortree/detail/core/workspace.hpp>

#include <algorithm>
#include <new>
#include <string>

#include <mortree/error.hpp>

namespace mortree::detail {

Allocation::Allocation(std::pmr::memory_resource* memory, std::size_t bytes) {
  if (bytes == 0) return;
  try {
    block_ = {memory->allocate(bytes, alignment), Return{memory, bytes}};
  } catch (const std::bad_alloc&) {
    throw OutOfMemory("out of memory: cannot allocate " + std::to_string(bytes) + " bytes");
  }
}

void Workspace::lock() {
  std::unique_lock held(mutex_);
  if (lock_depth_ == 0 && handover_) handover_->enter();
  ++lock_depth_;
  held.release();
}

void Workspace::unlock() {
  if (--lock_depth_ == 0 && handover_) handover_->leave();
  mutex_.unlock();
}

void* Workspace::get(Scratch layer, std::size_t bytes) {
  const std::lock_guard held(mutex_);
  Allocation& current = block(layer);
  if (current.bytes() >= bytes) return current.data();

  // Growing by half bounds the outgrown blocks by twice the newest.
  const std::size_t grown = std::max(bytes, current.bytes() + current.bytes() / 2);
  if (keep_outgrown_) {
    Allocation larger(memory_, grown);
    if (current.bytes() > 0) outgrown_.push_back(std::move(current));
    current = std::move(larger);
  } else {
    current = {};
    current = Allocation(memory_, grown);
  }
  return current.data();
}

std::size_t Workspace::bytes() {
  const std::lock_guard held(mutex_);
  std::size_t total = 0;
  for (const Allocation& allocation : blocks_) total += allocation.bytes();
  for (const Allocation& allocation : outgrown_) total += allocation.bytes();
  for (const auto& object : objects_) total += object->bytes();
  return total;
}

void Workspace::release() {
  const std::lock_guard held(mutex_);
  objects_.clear();
  outgrown_.clear();
  blocks_ = {};
}

}  // namespace mortree::detail
