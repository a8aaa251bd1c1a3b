#include <mortree/detail/workspace.hpp>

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

void* Workspace::get(Scratch slot, std::size_t bytes) {
  const auto held = lock();
  Allocation& current = block(slot);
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
  const auto held = lock();
  std::size_t total = 0;
  for (const Allocation& allocation : blocks_) total += allocation.bytes();
  for (const Allocation& allocation : outgrown_) total += allocation.bytes();
  return total;
}

void Workspace::release() {
  const auto held = lock();
  lifetime_ = std::make_shared<char>();
  outgrown_.clear();
  blocks_ = {};
}

}  // namespace mortree::detail
