#pragma once

#include <cstddef>

#include <mortree/backend.hpp>
#include <mortree/detail/core/card.hpp>
#include <mortree/detail/core/mismatch.hpp>
#include <mortree/detail/core/require.hpp>
#include <mortree/detail/core/work.hpp>

// The parallel loops under every stage. The CPU runs chunks of a range under OpenMP. The GPU gives
// each item a thread or, if only the device knows the count, strides over the items.
namespace mortree::detail {

using ChunkFunction = void (*)(const void* context, std::size_t begin, std::size_t end);

/// Keeps OpenMP out of the headers. Chunks hold at least `grain` items. Rethrows an exception.
void run_chunks(const Cpu& backend, std::size_t count, std::size_t grain, ChunkFunction function,
                const void* context);

template <class Function>
void for_each_chunk(const Cpu& backend, std::size_t count, std::size_t grain,
                    const Function& function) {
  const auto call = [](const void* context, std::size_t begin, std::size_t end) {
    (*static_cast<const Function*>(context))(begin, end);
    end_item();
  };
  run_chunks(backend, count, grain, call, &function);
}

template <class Function>
void run_loop(const Cpu& backend, std::size_t count, const Function& function,
              std::size_t grain = 32) {
  for_each_chunk(backend, count, grain, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      function(static_cast<Index>(i));
      end_item();
    }
  });
}

/// Loops up to a count in the back end's memory. A count of zero costs one small launch, so this is
/// also how a kernel turns later work off.
template <class Function>
void for_each_below(const Cpu& backend, const Index* count, const Function& function) {
  run_loop(backend, static_cast<std::size_t>(*count), function, /*grain=*/256);
}

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)
inline constexpr unsigned for_each_threads = 128;
inline constexpr unsigned striding_threads = 256;

template <class Function>
__global__ void __launch_bounds__(for_each_threads) for_each_kernel(unsigned count, Function f) {
  const unsigned i = blockIdx.x * for_each_threads + threadIdx.x;
  if (i < count) f(static_cast<Index>(i));
}

template <class Function>
__global__ void __launch_bounds__(striding_threads)
    for_each_below_kernel(const Index* count, Function function) {
  const auto end = static_cast<unsigned>(*count);
  const unsigned step = gridDim.x * striding_threads;
  for (unsigned i = blockIdx.x * striding_threads + threadIdx.x; i < end; i += step) {
    function(static_cast<Index>(i));
  }
}

/// Enough blocks of `striding_threads` to fill the device.
inline unsigned striding_blocks(const Cuda& backend) {
  return static_cast<unsigned>(Access::multiprocessors(backend)) *
         (card::most_threads_of_any / striding_threads);
}

template <class Function>
void run_loop(const Cuda& backend, std::size_t count, const Function& function) {
  if (count == 0) return;
  const auto items = static_cast<unsigned>(count);
  const unsigned blocks = (items + for_each_threads - 1) / for_each_threads;
  for_each_kernel<<<blocks, for_each_threads, 0, stream_of(backend)>>>(items, function);
  check_launch("for_each", cudaGetLastError());
}

template <class Function>
void for_each_below(const Cuda& backend, const Index* count, const Function& function) {
  for_each_below_kernel<<<striding_blocks(backend), striding_threads, 0, stream_of(backend)>>>(
      count, function);
  check_launch("for_each_below", cudaGetLastError());
}
#elif defined(MORTREE_HAS_CUDA)
template <class Function>
void run_loop(const Cuda& /*backend*/, std::size_t /*count*/, const Function& /*function*/) {
  require_cuda_compiler<Function>();
}

template <class Function>
void for_each_below(const Cuda& /*backend*/, const Index* /*count*/, const Function& /*function*/) {
  require_cuda_compiler<Function>();
}
#endif

}  // namespace mortree::detail
