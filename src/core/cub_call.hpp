#pragma once

#include <algorithm>
#include <cstddef>

#include <mortree/backend.hpp>

#include "core/cuda_check.hpp"

namespace mortree::detail {

/// Runs `call(temporary, bytes)` as CUB wants: once to size its temporary storage, once to work.
template <class Call>
void run_cub(const Cuda& backend, const char* action, const Call& call) {
  const auto lock = lock_scratch(backend);
  std::size_t bytes = 0;
  check_cuda(call(nullptr, bytes), action);
  void* temporary = scratch(backend, Scratch::primitive, std::max<std::size_t>(bytes, 1));
  check_cuda(call(temporary, bytes), action);
}

}  // namespace mortree::detail
