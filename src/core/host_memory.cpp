#include "core/host_memory.hpp"

#include <string>

#include <mortree/error.hpp>

#ifdef __linux__
#include <sys/sysinfo.h>
#endif

namespace mortree::detail {

void require_host_memory([[maybe_unused]] std::size_t bytes) {
#ifdef __linux__
  struct sysinfo host = {};
  if (sysinfo(&host) != 0) return;
  const std::size_t total = (std::size_t{host.totalram} + host.totalswap) * host.mem_unit;
  if (bytes <= total) return;
  throw OutOfMemory("out of memory: cannot allocate " + std::to_string(bytes) +
                    " bytes, since the host has " + std::to_string(total));
#endif
}

}  // namespace mortree::detail
