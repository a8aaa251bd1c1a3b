#include <algorithm>

#include "core/cuda_check.hpp"

namespace mortree::detail {
namespace {

__global__ void do_nothing() {}

}  // namespace

bool has_code_for_device() {
  int device = 0, major = 0, minor = 0;
  if (cudaGetDevice(&device) != cudaSuccess ||
      cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device) != cudaSuccess ||
      cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device) != cudaSuccess) {
    return false;
  }
  // The list settles the usual cases without starting the device, which takes time and memory.
  constexpr int compiled[] = {__CUDA_ARCH_LIST__};
  const int own = 100 * major + 10 * minor;
  if (own < *std::min_element(std::begin(compiled), std::end(compiled))) return false;
  if (std::count(std::begin(compiled), std::end(compiled), own) > 0) return true;
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, do_nothing) == cudaSuccess;
}

}  // namespace mortree::detail
