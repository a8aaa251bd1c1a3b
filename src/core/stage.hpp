#pragma once

#include <mortree/detail/core/loops.hpp>
#include <mortree/detail/core/simd.hpp>

namespace mortree::detail {

// GCC leaves even small helpers such as `merged` as calls, which pass their boxes through memory.
template <class Stage>
__attribute__((flatten)) void run_inlined(Stage stage, std::size_t begin, std::size_t end) {
  for (std::size_t i = begin; i < end; ++i) stage(static_cast<Index>(i));
}

/// A stage with a form for AVX2 overloads this. If that declines, the stage itself is run.
template <class Stage>
bool run_in_vectors(const Stage& /*stage*/, Index /*begin*/, Index /*end*/) {
  return false;
}

template <class Stage>
void run_range(const Stage& stage, std::size_t begin, std::size_t end) {
#ifdef MORTREE_HAS_AVX2
  if (avx2::is_available() &&
      run_in_vectors(stage, static_cast<Index>(begin), static_cast<Index>(end)))
    return;
#endif
  run_inlined(stage, begin, end);
}

/// `for_each`, with all that a stage calls inlined into the loop.
template <class Stage>
void run_stage(const Cpu& backend, std::size_t count, const Stage& stage, std::size_t grain = 32) {
  for_each_chunk(backend, count, grain,
                 [&](std::size_t begin, std::size_t end) { run_range(stage, begin, end); });
}

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)
template <class Stage>
void run_stage(const Cuda& backend, std::size_t count, const Stage& stage) {
  run_loop(backend, count, stage);
}
#endif

}  // namespace mortree::detail
