#include "layout.hpp"

namespace mortree::python {
namespace {

constexpr unsigned threads = 256;

/// Several items a thread, since each is too little work to pay for starting one.
constexpr unsigned most_blocks_per_multiprocessor = 32;

template <class Pass>
__global__ void __launch_bounds__(threads) pass_kernel(std::size_t count, Pass pass) {
  const std::size_t step = std::size_t{gridDim.x} * threads;
  for (std::size_t i = blockIdx.x * threads + threadIdx.x; i < count; i += step) pass(i);
}

}  // namespace

template <class Backend, class Pass>
void run_pass(const Backend& backend, std::size_t count, const Pass& pass) {
  if (count == 0) return;
  const auto multiprocessors = static_cast<std::size_t>(detail::Access::multiprocessors(backend));
  const auto blocks = static_cast<unsigned>(
      detail::lesser(count / threads + 1, most_blocks_per_multiprocessor * multiprocessors));
  pass_kernel<<<blocks, threads, 0, backend.stream()>>>(count, pass);
  detail::check_launch("pass_kernel");
}

MORTREE_INSTANTIATE_PASSES(Cuda)

}  // namespace mortree::python
