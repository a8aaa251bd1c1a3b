#pragma once

#include <cub/block/block_reduce.cuh>

#include "tree/keys.hpp"

namespace mortree::detail {

/// Merges one box or survey per thread; only thread 0 gets the result. A barrier must come
/// between two calls.
template <int Threads, class Value>
__device__ Value block_merge(const Value& value) {
  using Reduce = cub::BlockReduce<Value, Threads>;
  __shared__ typename Reduce::TempStorage storage;
  return Reduce(storage).Reduce(value, Merge{});
}

}  // namespace mortree::detail
