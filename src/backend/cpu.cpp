#include <omp.h>

#include <algorithm>
#include <cstring>

#include <mortree/backend.hpp>
#include <mortree/error.hpp>
#include <mortree/for_each.hpp>

#include "backend/cpu_parts.hpp"

namespace mortree {

Cpu::Cpu(int threads, std::pmr::memory_resource* memory)
    : threads_(threads),
      workspace_(std::make_shared<detail::Workspace>(
          memory != nullptr ? memory : std::pmr::new_delete_resource(), /*keep_outgrown=*/false)) {
  if (threads < 0) throw InputError("the thread count is negative: " + std::to_string(threads));
}

int Cpu::threads() const { return threads_ > 0 ? threads_ : omp_get_max_threads(); }

std::string Cpu::name() const {
  return "CPU, " + std::to_string(threads()) + (threads() == 1 ? " thread" : " threads");
}

namespace detail {

void* scratch(const Cpu& backend, Scratch slot, std::size_t bytes) {
  return Access::workspace(backend).get(slot, bytes);
}

void zero_bytes(const Cpu& /*backend*/, void* to, std::size_t bytes) {
  if (bytes > 0) std::memset(to, 0, bytes);
}

void copy_bytes(const Cpu& /*backend*/, void* to, const void* from, std::size_t bytes) {
  if (bytes > 0) std::memcpy(to, from, bytes);
}

void upload_bytes(const Cpu& backend, void* to, const void* from, std::size_t bytes) {
  copy_bytes(backend, to, from, bytes);
}

void download_bytes(const Cpu& backend, void* to, const void* from, std::size_t bytes) {
  copy_bytes(backend, to, from, bytes);
}

void run_chunks(const Cpu& backend, std::size_t count, std::size_t grain, ChunkFunction function,
                const void* context) {
  // Many chunks a thread even out uneven work.
  const std::size_t chunk =
      std::max(grain, count / (64 * static_cast<std::size_t>(backend.threads())));
  if (count <= chunk) return function(context, 0, count);

  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) num_threads(backend.threads())
  for (std::size_t begin = 0; begin < count; begin += chunk) {
    failure.guard([&] { function(context, begin, std::min(count, begin + chunk)); });
  }
  failure.rethrow();
}

}  // namespace detail
}  // namespace mortree
