#include <thrust/device_vector.h>
#include <thrust/host_vector.h>

#include "support/trees.hpp"

// Thrust's containers and CUDA's vector types, as inputs and outputs.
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

}  // namespace
}  // namespace mortree::test
