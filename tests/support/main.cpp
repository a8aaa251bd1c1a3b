#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <algorithm>
#include <cstdio>
#include <string_view>

#include <mortree/backend.hpp>

namespace {

/// What ctest is told to read as "skipped".
constexpr int skipped = 77;

bool has_gpu() {
#ifdef MORTREE_HAS_CUDA
  return mortree::Cuda::available();
#else
  return false;
#endif
}

}  // namespace

/// Takes doctest's options, and --cpu or --gpu to run only that back end's cases.
int main(int argc, char** argv) {
  const auto given = [&](std::string_view flag) {
    return std::find(argv, argv + argc, flag) != argv + argc;
  };
  if (given("--gpu") && !has_gpu()) {
    std::puts("Skipped: there is no GPU, or this build has no CUDA back end.");
    return skipped;
  }

  doctest::Context context(argc, argv);
  if (given("--gpu")) context.addFilter("test-case-exclude", "*Cpu>");
  if (given("--cpu") || !has_gpu()) context.addFilter("test-case-exclude", "*Cuda>");
  return context.run();
}
