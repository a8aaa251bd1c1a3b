#pragma once

#include <cuda_runtime_api.h>

namespace mortree::detail {

/// Throws Error, naming `action`, and leaves no CUDA error pending.
void check_cuda(cudaError_t status, const char* action);

}  // namespace mortree::detail
