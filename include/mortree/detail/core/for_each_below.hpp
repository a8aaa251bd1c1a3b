#pragma once

#include <mortree/for_each.hpp>

// `for_each` up to a count in the back end's memory. A count of zero costs one small launch, so
// this is also how a kernel turns later work off.
namespace mortree::detail {

template <class Function>
void for_each_below(const Cpu& backend, const Index* count, const Function& function) {
  for_each_chunk(backend, static_cast<std::size_t>(*count), 256,
                 [&](std::size_t begin, std::size_t end) {
                   for (std::size_t i = begin; i < end; ++i) function(static_cast<Index>(i));
                 });
}

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)
template <class Function>
__global__ void __launch_bounds__(256)
    for_each_below_kernel(const Index* count, Function function) {
  const auto end = static_cast<unsigned>(*count);
  for (unsigned i = blockIdx.x * 256 + threadIdx.x; i < end; i += gridDim.x * 256) {
    function(static_cast<Index>(i));
  }
}

template <class Function>
void for_each_below(const Cuda& backend, const Index* count, const Function& function) {
  const auto blocks = static_cast<unsigned>(8 * Access::multiprocessors(backend));
  for_each_below_kernel<<<blocks, 256, 0, stream_of(backend)>>>(count, function);
  check_launch("for_each_below", cudaGetLastError());
}
#elif defined(MORTREE_HAS_CUDA)
template <class Function>
void for_each_below(const Cuda& /*backend*/, const Index* /*count*/, const Function& /*function*/) {
  require_cuda_compiler<Function>();
}
#endif

}  // namespace mortree::detail
