#include <cstdint>

#include <mortree/block_scan.hpp>

#include "support/check.hpp"
#include "support/clouds.hpp"

namespace mortree::test {
namespace {

/// Scans twice in a row, so that the second call reuses the first one's shared memory.
template <int Threads, class T>
__global__ void scan_twice(const T* values, BlockSums<T>* sums) {
  for (unsigned round = 0; round < 2; ++round) {
    const unsigned i = (2 * blockIdx.x + round) * Threads + threadIdx.x;
    sums[i] = block_scan<Threads>(values[i]);
  }
}

template <int Threads, class T>
void check_block_scan(const Cuda& gpu) {
  INFO(Threads, " threads");
  constexpr unsigned blocks = 3;
  Random random(Threads);
  std::vector<T> values(2 * blocks * Threads);
  std::vector<BlockSums<T>> expected(values.size());
  for (std::size_t first = 0; first < values.size(); first += Threads) {
    T total = 0;
    for (std::size_t i = first; i < first + Threads; ++i) {
      values[i] = static_cast<T>(random.below(100));
      expected[i].exclusive = total;
      expected[i].inclusive = total += values[i];
    }
    for (std::size_t i = first; i < first + Threads; ++i) expected[i].total = total;
  }

  const auto stored = to_backend(gpu, values);
  auto sums = filled<BlockSums<T>>(gpu, values.size());
  scan_twice<Threads><<<blocks, Threads, 0, gpu.stream()>>>(stored.data(), sums.data());
  detail::check_launch("scan_twice");
  const auto found = to_host(gpu, sums);
  CHECK_SAME(each(found, &BlockSums<T>::exclusive), each(expected, &BlockSums<T>::exclusive));
  CHECK_SAME(each(found, &BlockSums<T>::inclusive), each(expected, &BlockSums<T>::inclusive));
  CHECK_SAME(each(found, &BlockSums<T>::total), each(expected, &BlockSums<T>::total));
}

SMALL_GPU_TEST("block_scan sums across blocks of any size") {
  const Cuda gpu;
  check_block_scan<32, int>(gpu);
  check_block_scan<100, double>(gpu);
  check_block_scan<256, float>(gpu);
  check_block_scan<1024, std::uint64_t>(gpu);
}

}  // namespace
}  // namespace mortree::test
