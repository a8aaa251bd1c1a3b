#pragma once

#include <mortree/detail/core/loops.hpp>

#include "core/simd.hpp"

// A stage is a function of one item, which both back ends run over a range of them.
namespace mortree::detail {

// GCC leaves even small helpers such as `merged` as calls, which pass their boxes through memory.
template <class Stage>
__attribute__((flatten)) void run_inlined(Stage stage, std::size_t begin, std::size_t end) {
  for (std::size_t i = begin; i < end; ++i) stage(static_cast<Index>(i));
}

/// A stage with a SIMD form overloads this. If the overload returns false, the plain stage is run.
template <class Stage>
bool run_in_simd(const Stage& /*stage*/, Index /*begin*/, Index /*end*/) {
  return false;
}

template <class Stage>
void run_range(const Stage& stage, std::size_t begin, std::size_t end) {
#ifdef MORTREE_HAS_SIMD
  if (simd::is_available() &&
      run_in_simd(stage, static_cast<Index>(begin), static_cast<Index>(end)))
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
