#include <mortree/scan.hpp>

#include <cub/device/device_scan.cuh>

#include "core/cub_call.hpp"

namespace mortree::detail {

template <class T>
void scan_array(const Cuda& backend, ScanKind kind, const T* input, T* output, std::size_t count) {
  if (count == 0) return;
  cudaStream_t stream = stream_of(backend);
  run_cub(backend, "scanning", [&](void* temporary, std::size_t& bytes) {
    return kind == ScanKind::inclusive
               ? cub::DeviceScan::InclusiveSum(temporary, bytes, input, output, count, stream)
               : cub::DeviceScan::ExclusiveSum(temporary, bytes, input, output, count, stream);
  });
}

template void scan_array(const Cuda&, ScanKind, const std::uint32_t*, std::uint32_t*, std::size_t);
template void scan_array(const Cuda&, ScanKind, const std::uint64_t*, std::uint64_t*, std::size_t);
template void scan_array(const Cuda&, ScanKind, const float*, float*, std::size_t);
template void scan_array(const Cuda&, ScanKind, const double*, double*, std::size_t);

}  // namespace mortree::detail
