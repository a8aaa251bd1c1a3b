#pragma once

#include <cuda_runtime_api.h>

namespace mortree::detail {

/// Throws Error, naming `action`, and leaves no CUDA error pending.
void check_cuda(cudaError_t status, const char* action);

/// Whether the library's kernels can run on the current device.
bool has_code_for_device();

}  // namespace mortree::detail
