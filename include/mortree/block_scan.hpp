#pragma once

// Only nvcc sees anything here. It is not part of mortree.hpp, because CUB is slow to compile.
#ifdef __CUDACC__

#include <cub/block/block_scan.cuh>

namespace mortree {

template <class T>
struct BlockSums {
  T exclusive;  ///< Over the threads before this one.
  T inclusive;  ///< With this thread's value too.
  T total;      ///< Over the whole block.
};

/// Sums one value per thread across a one-dimensional block of `Threads` threads, all of which
/// must make the call. It brings its own shared memory, and calls may follow one another.
template <int Threads, class T>
__device__ BlockSums<T> block_scan(T value) {
  using Scan = cub::BlockScan<T, Threads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ typename Scan::TempStorage storage;
  BlockSums<T> sums;
  Scan(storage).ExclusiveSum(value, sums.exclusive, sums.total);
  sums.inclusive = sums.exclusive + value;
  __syncthreads();
  return sums;
}

}  // namespace mortree

#endif
