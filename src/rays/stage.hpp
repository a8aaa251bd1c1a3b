#pragma once

#include <mortree/for_each.hpp>

namespace mortree::detail {

// GCC leaves even small helpers such as `merged` as calls, which pass their boxes through memory.
template <class Stage>
__attribute__((flatten)) void run_inlined(Stage stage, std::size_t begin, std::size_t end) {
  for (std::size_t i = begin; i < end; ++i) stage(static_cast<Index>(i));
}

/// `for_each`, with all that a stage calls inlined into the loop.
template <class Stage>
void run_stage(const Cpu& backend, std::size_t count, const Stage& stage) {
  for_each_chunk(backend, count, 32,
                 [&](std::size_t begin, std::size_t end) { run_inlined(stage, begin, end); });
}

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)
template <class Stage>
void run_stage(const Cuda& backend, std::size_t count, const Stage& stage) {
  for_each(backend, count, stage);
}
#endif

}  // namespace mortree::detail
