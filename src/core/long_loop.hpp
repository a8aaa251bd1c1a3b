#pragma once

#include <algorithm>

#include <mortree/for_each.hpp>

// A loop over more items than an Index holds, each of which is very little work.
namespace mortree::detail {

template <class Function>
void for_each_offset(const Cpu& backend, Offset count, const Function& function) {
  const auto run = [&](std::size_t begin, std::size_t end) {
    for (std::size_t at = begin; at < end; ++at) function(static_cast<Offset>(at));
  };
  for_each_chunk(backend, static_cast<std::size_t>(count), /*grain=*/4096, run);
}

#ifdef MORTREE_HAS_CUDA
template <class Function>
struct StrideOverOffsets {
  Function function;
  Offset count, threads;

  MORTREE_HOST_DEVICE void operator()(Index thread) const {
    for (Offset at = thread; at < count; at += threads) function(at);
  }
};

template <class Function>
void for_each_offset(const Cuda& backend, Offset count, const Function& function) {
  const Offset threads = std::min(count, Offset{1} << 19);
  run_loop(backend, static_cast<std::size_t>(threads),
           StrideOverOffsets<Function>{function, count, threads});
}
#endif

}  // namespace mortree::detail
