#include <cstdio>

#include <mortree/version.hpp>

#include "checks.hpp"

int main() try {
  std::string devices = "the CPU";
  check_queries(mortree::Cpu{});
  check_files();
#ifdef MORTREE_HAS_CUDA
  if (mortree::Cuda::available()) {
    check_queries(mortree::Cuda{});
    devices += " and " + mortree::Cuda{}.name();
  }
#endif
#ifdef WITH_CUDA
  check_own_kernel();
  check_own_lambda();
#endif
  std::printf("mortree %s works from C++%ld on %s\n", MORTREE_VERSION_STRING,
              __cplusplus / 100 % 100, devices.c_str());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
