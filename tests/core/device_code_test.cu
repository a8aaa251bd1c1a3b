#include <thrust/device_vector.h>
#include <thrust/host_vector.h>

#include <cstdint>

#include <mortree/block_scan.hpp>

#include "support/trees.hpp"

// What only nvcc can compile: Thrust's containers, CUDA's vector types, and block_scan.
namespace mortree::test {
namespace {

static_assert(std::is_convertible_v<thrust::device_vector<int>&, Span<int, Device>>);
static_assert(std::is_convertible_v<thrust::host_vector<int>&, Span<int, Host>>);
static_assert(!std::is_constructible_v<Span<int, Host>, thrust::device_vector<int>&>);
static_assert(!std::is_constructible_v<Span<int, Device>, thrust::host_vector<int>&>);
static_assert(!std::is_constructible_v<Span<int, Host>, Buffer<int, Cuda>&>);

template <class T>
thrust::device_vector<T> on_device(const std::vector<T>& values) {
  return values;
}

GPU_TEST("Thrust vectors of CUDA's vector types are read in place") {
  const Cuda gpu;
  const std::vector<Vec3f> corners{unit_triangle.a, unit_triangle.b, unit_triangle.c};
  const auto padded = on_device<float4>({{0, 0, 0, inf}, {1, 0, 0, inf}, {0, 1, 0, inf}});
  const auto packed = on_device<float3>({{0, 0, 0}, {1, 0, 0}, {0, 1, 0}});
  const auto flat = on_device<double2>({{1, 2}, {3, 4}});
  const auto faces = on_device<uint3>({{0, 1, 2}});
  const auto x = on_device(each(corners, &Vec3f::x));
  const auto y = on_device(each(corners, &Vec3f::y));
  const auto z = on_device(each(corners, &Vec3f::z));

  CHECK_HOLDS(gpu, Bvh(gpu, points(padded)), corners);
  CHECK_HOLDS(gpu, Bvh(gpu, points(packed)), corners);
  CHECK_HOLDS(gpu, Bvh(gpu, points(x, y, z)), corners);
  CHECK_HOLDS(gpu, Bvh(gpu, points(device_span(padded.data().get(), 3))), corners);
  CHECK_HOLDS(gpu, Bvh(gpu, points(flat)), (std::vector<Vec2d>{{1, 2}, {3, 4}}));
  CHECK_HOLDS(gpu, Bvh(gpu, triangles(padded, faces)), std::vector<Triangle3f>{unit_triangle});
}

GPU_TEST("Thrust vectors take the results of queries, scans and compactions") {
  const Cuda gpu;
  const auto positions = on_device(on_x_axis({0, 1, 5}));
  const Bvh tree(gpu, points(positions));
  auto ids = on_device<Index>({9, 9, 9});
  auto distances = on_device<float>({9, 9, 9});
  knn(gpu, tree, 1, ids, distances, {true});
  CHECK_SAME(to_host(gpu, ids), {1, 0, 1});
  CHECK_SAME(to_host(gpu, distances), {1, 1, 4});

  auto kept = on_device<float>({9, 9, 9});
  inclusive_scan(gpu, distances, distances);
  CHECK(compact(gpu, distances, ids, kept) == 2);
  CHECK_SAME(to_host(gpu, front(kept, 2)), {1, 6});
}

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
