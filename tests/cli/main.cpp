#define DOCTEST_CONFIG_IMPLEMENT
#include <cstdio>

#include "support.hpp"

int main(int argc, char** argv) {
  using namespace mortree::cli::test;
  constexpr int skipped = 77;
  try {
    if (backend() == "cuda" && !has_gpu()) {
      std::puts("Skipped: there is no GPU, or mortree was built without CUDA.");
      return skipped;
    }
    return doctest::Context(argc, argv).run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
