#pragma once

#include <dlfcn.h>

#include <cstdlib>
#include <string>

#include "support/check.hpp"

// Reading the NVTX ranges that nvtx_recorder.cpp has seen.

/// A case that is skipped unless NVTX_INJECTION64_PATH names the recorder.
#define PROFILE_TEST(name) CPU_TEST_NEEDING("profile", mortree::test::range_recorder(), name)

namespace mortree::test {

using TakeRanges = void (*)(std::string&);

/// Null if there is no recorder.
inline TakeRanges range_recorder() {
  const char* const path = std::getenv("NVTX_INJECTION64_PATH");
  void* const library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  if (library == nullptr) return nullptr;
  return reinterpret_cast<TakeRanges>(dlsym(library, "mortree_take_ranges"));
}

/// The ranges since the last call: "a()b()" for one after another, and "a(b())" if they nest.
inline std::string new_ranges() {
  static const TakeRanges take = range_recorder();
  std::string ranges;
  if (take != nullptr) take(ranges);
  return ranges;
}

}  // namespace mortree::test
