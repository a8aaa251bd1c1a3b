#include <algorithm>
#include <numeric>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include <mortree/buffer.hpp>

#include "suite.hpp"
#include "workloads.hpp"

namespace mortree::bench {
namespace {

__global__ void do_nothing() {}

template <class Call>
double time_cub(const Suite& suite, const Cuda& gpu, const std::string& row, const Call& call) {
  std::size_t bytes = 0;
  expect(call(nullptr, bytes) == cudaSuccess, row, "CUB failed");
  Buffer<char, Cuda> temporary(gpu, bytes);
  return suite.time(
      gpu, [&] { expect(call(temporary.data(), bytes) == cudaSuccess, row, "CUB failed"); });
}

void add_streaming_rows(Suite& suite, const Cuda& gpu) {
  const std::string copy_row = "floor/copy/2^27";
  const std::string scan_row = "floor/scan/2^27";
  const std::string compact_row = "floor/compact/2^27";
  if (!suite.wants(copy_row) && !suite.wants(scan_row) && !suite.wants(compact_row)) return;

  const std::vector<std::int32_t> flips = coin_flips();
  const auto count = static_cast<int>(flips.size());
  const int heads = std::accumulate(flips.begin(), flips.end(), 0);
  const auto input = to_backend(gpu, flips);
  Buffer<std::int32_t, Cuda> output(gpu, flips.size());
  const auto last_output = [&] { return to_host(gpu, output.span().subspan(count - 1, 1))[0]; };

  if (suite.wants(copy_row)) {
    const std::size_t bytes = flips.size() * sizeof(flips[0]);
    const double ms = suite.time(gpu, [&] {
      cudaMemcpyAsync(output.data(), input.data(), bytes, cudaMemcpyDeviceToDevice);
    });
    expect(to_host(gpu, output) == flips, copy_row, "the copy differs");
    suite.rows.push_back({copy_row, ms, static_cast<double>(heads), {}, 2e-6 * bytes / ms});
  }
  if (suite.wants(scan_row)) {
    const double ms = time_cub(suite, gpu, scan_row, [&](void* temporary, std::size_t& bytes) {
      return cub::DeviceScan::ExclusiveSum(temporary, bytes, input.data(), output.data(), count);
    });
    expect(last_output() == heads - flips.back(), scan_row, "the last sum is wrong");
    suite.rows.push_back({scan_row, ms, static_cast<double>(last_output())});
  }
  if (suite.wants(compact_row)) {
    const auto flags = to_backend(gpu, std::vector<std::uint8_t>(flips.begin(), flips.end()));
    Buffer<int, Cuda> kept(gpu, 1);
    const double ms = time_cub(suite, gpu, compact_row, [&](void* temporary, std::size_t& bytes) {
      return cub::DeviceSelect::Flagged(temporary, bytes, input.data(), flags.data(), output.data(),
                                        kept.data(), count);
    });
    expect(to_host(gpu, kept)[0] == heads, compact_row, "the count is wrong");
    suite.rows.push_back({compact_row, ms, static_cast<double>(heads)});
  }
}

void add_sort_row(Suite& suite, const Cuda& gpu, const std::string& row, int count) {
  if (!suite.wants(row)) return;
  Random random(7);
  std::vector<std::uint32_t> given(count);
  for (std::uint32_t& key : given) key = static_cast<std::uint32_t>(random.next());
  const auto keys = to_backend(gpu, given);
  const auto ids = to_backend(gpu, std::vector<Index>(count));
  Buffer<std::uint32_t, Cuda> sorted_keys(gpu, count);
  Buffer<Index, Cuda> sorted_ids(gpu, count);
  const double ms = time_cub(suite, gpu, row, [&](void* temporary, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(temporary, bytes, keys.data(), sorted_keys.data(),
                                           ids.data(), sorted_ids.data(), count);
  });
  const auto sorted = to_host(gpu, sorted_keys);
  expect(std::is_sorted(sorted.begin(), sorted.end()), row, "the keys are not sorted");
  suite.rows.push_back({row, ms, static_cast<double>(sorted.back())});
}

}  // namespace

void add_floor_rows(Suite& suite) {
  const Cuda gpu;
  if (const std::string row = "floor/launch"; suite.wants(row)) {
    suite.rows.push_back({row, suite.time(gpu, [] { do_nothing<<<1, 1>>>(); }), 0});
    expect(cudaGetLastError() == cudaSuccess, row, "the launch failed");
  }
  add_streaming_rows(suite, gpu);
  add_sort_row(suite, gpu, "floor/sort/100k", 100'000);
  add_sort_row(suite, gpu, "floor/sort/1M", 1'000'000);
  add_sort_row(suite, gpu, "floor/sort/10M", 10'000'000);
}

}  // namespace mortree::bench
