#pragma once

#include <cstddef>

#include <mortree/backend.hpp>
#include <mortree/detail/core/mismatch.hpp>
#include <mortree/detail/core/require.hpp>

namespace mortree {
namespace detail {

using ChunkFunction = void (*)(const void* context, std::size_t begin, std::size_t end);

/// Keeps OpenMP out of the headers. Chunks hold at least `grain` items. Rethrows an exception.
void run_chunks(const Cpu& backend, std::size_t count, std::size_t grain, ChunkFunction function,
                const void* context);

template <class Function>
void for_each_chunk(const Cpu& backend, std::size_t count, std::size_t grain,
                    const Function& function) {
  const auto call = [](const void* context, std::size_t begin, std::size_t end) {
    (*static_cast<const Function*>(context))(begin, end);
  };
  run_chunks(backend, count, grain, call, &function);
}

}  // namespace detail

/// Calls `function(i)` in parallel for each Index i in [0, count).
template <class Function>
void for_each(const Cpu& backend, std::size_t count, const Function& function) {
  detail::checked_count(count, "iterations");
  detail::for_each_chunk(backend, count, 32, [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) function(static_cast<Index>(i));
  });
}

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)

namespace detail {

inline constexpr unsigned for_each_threads = 128;

template <class Function>
__global__ void __launch_bounds__(for_each_threads) for_each_kernel(unsigned count, Function f) {
  const unsigned i = blockIdx.x * for_each_threads + threadIdx.x;
  if (i < count) f(static_cast<Index>(i));
}

}  // namespace detail

/// The GPU form exists only in files that nvcc compiles.
template <class Function>
void for_each(const Cuda& backend, std::size_t count, const Function& function) {
  const auto items = static_cast<unsigned>(detail::checked_count(count, "iterations"));
  if (items == 0) return;
  constexpr unsigned threads = detail::for_each_threads;
  detail::
      for_each_kernel<<<(items + threads - 1) / threads, threads, 0, detail::stream_of(backend)>>>(
          items, function);
  detail::check_launch("for_each", cudaGetLastError());
}

#elif defined(MORTREE_HAS_CUDA)

template <class Function>
void for_each(const Cuda& /*backend*/, std::size_t /*count*/, const Function& /*function*/) {
  detail::require_cuda_compiler<Function>();
}

#endif

}  // namespace mortree
