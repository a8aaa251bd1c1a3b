#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include <mortree/knn.hpp>
#include <mortree/rays.hpp>

// This file is compiled to fuse multiplies into adds. What it compiles from the headers must still
// give the bits that the library gives.
namespace mortree::test {
namespace {

constexpr std::size_t count = 600;

void expect(bool holds, const char* what) {
  if (holds) return;
  std::printf("Wrong: %s\n", what);
  std::exit(1);
}

template <class T>
std::vector<Vec<T, 3>> random_points(unsigned seed) {
  std::mt19937 random(seed);
  std::uniform_real_distribution<T> any(-1, 1);
  std::vector<Vec<T, 3>> cloud(count);
  for (auto& point : cloud) point = {any(random), any(random), any(random)};
  return cloud;
}

/// Two loops, which the compiler may vectorise.
template <class T>
void check_products() {
  const auto cloud = random_points<T>(1);
  std::vector<T> rounded;
  for (const auto& [x, y, z] : cloud) {
    const volatile T stored = x * y;
    rounded.push_back(T{stored});
  }
  int plain_errors = 0;
  for (std::size_t i = 0; i < count; ++i) {
    // A sanitizer's check of this read would part the multiply from the add.
    const T stored = rounded[i];
    plain_errors += cloud[i].x * cloud[i].y - stored != 0;
  }
  int errors = 0;
  for (std::size_t i = 0; i < count; ++i)
    errors += detail::product(cloud[i].x, cloud[i].y) - rounded[i] != 0;
  expect(plain_errors > 0, "this file is compiled to fuse");
  expect(errors == 0, "a product is rounded by itself");
  expect(std::signbit(detail::product(-std::fabs(cloud[0].x), T(0))), "a zero keeps its sign");
}

template <class T>
void check_distances(const Cpu& cpu) {
  const auto cloud = random_points<T>(2);
  const auto queries = random_points<T>(3);
  std::vector<Index> ids(count);
  std::vector<T> distances(count);
  knn(cpu, Bvh(cpu, points(cloud)), points(queries), 1, ids, distances);
  for (std::size_t i = 0; i < count; ++i)
    expect(length(Span(cloud)[ids[i]] - queries[i]) == distances[i], "a distance is the library's");
}

template <class T>
void check_rays(const Cpu& cpu) {
  const auto corners = random_points<T>(4);
  std::vector<Ray<T, 3>> rays;
  for (const auto& direction : random_points<T>(5)) rays.push_back({{}, direction});
  const RayBvh mesh(cpu, triangles(corners));
  std::vector<Hit<T>> hits(count);
  closest_hits(cpu, mesh, rays, hits);
  for (std::size_t i = 0; i < count; ++i) {
    const auto is_same = [&](const auto& hit) {
      return hit.t == hits[i].t && hit.u == hits[i].u && hit.v == hits[i].v;
    };
    expect(hits[i].id != no_id, "a ray from the middle hits");
    const Vec<T, 3>* at = &Span(corners)[3 * hits[i].id];
    expect(is_same(closest_hit(mesh.view(), rays[i])), "a ray's hit is the batch call's");
    expect(is_same(intersect(rays[i], Triangle<T, 3>{at[0], at[1], at[2]})),
           "a triangle's hit is the batch call's");
  }
}

template <class T>
__attribute__((noinline)) void check_all() {
  const Cpu cpu(1);
  check_products<T>();
  check_distances<T>(cpu);
  check_rays<T>(cpu);
}

}  // namespace
}  // namespace mortree::test

int main() {  // NOLINT(bugprone-exception-escape): an exception fails the test, as it should.
#ifdef __x86_64__
  if (!__builtin_cpu_supports("fma")) {
    std::puts("Skipped: this CPU cannot fuse.");
    return 77;
  }
#endif
  mortree::test::check_all<float>();
  mortree::test::check_all<double>();
}
