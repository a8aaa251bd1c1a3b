#include <array>
#include <cstdint>

#include "support/answers.hpp"
#include "support/trees.hpp"

namespace mortree::test {
namespace {

static_assert(std::is_convertible_v<std::vector<int>&, Span<const int, Host>>);
static_assert(std::is_convertible_v<Span<int, Device>, Span<const int, Device>>);
static_assert(!std::is_constructible_v<Span<int, Host>, Span<const int, Host>>);
static_assert(!std::is_constructible_v<Span<int, Host>, const std::vector<int>&>);
static_assert(!std::is_constructible_v<Span<int, Host>, Span<int, Device>>);
static_assert(!std::is_constructible_v<Span<int, Device>, Span<int, Host>>);
static_assert(!std::is_constructible_v<Span<int, Device>, std::vector<int>&>);
static_assert(!std::is_constructible_v<Span<int, Device>, Buffer<int, Cpu>&>);
static_assert(!std::is_convertible_v<Points<float, 3, Host>, Points<float, 3, Device>>);

const std::vector<Vec3f> three_points{{1, 2, 3}, {4, 5, 6}, {7, 8, 10}};
const std::vector<Vec2f> flat_points{{1, 2}, {4, 5}, {7, 8}};

struct Particle {
  double mass;
  Vec3f position;
  char tag;
};

struct Shuffled {
  float z, weight, x, y;
};

CPU_TEST("host containers are read where they lie") {
  const Cpu cpu;
  const std::array<Vec3f, 3> array{three_points[0], three_points[1], three_points[2]};
  CHECK_HOLDS(cpu, Bvh(cpu, points(three_points)), three_points);
  CHECK_HOLDS(cpu, Bvh(cpu, points(array)), three_points);
  CHECK_HOLDS(cpu, Bvh(cpu, points(host_span(array.data(), 3))), three_points);

  auto changing = three_points;
  const auto input = points(changing);
  changing[1].y = -1;
  CHECK_HOLDS(cpu, Bvh(cpu, input), changing);
}

static_assert(to_vec(Shuffled{3, 0, 1, 2}) == Vec3f{1, 2, 3});

BACKEND_TEST("points are read from arrays, structs and members") {
  const Backend backend;
  const auto padded = to_backend(
      backend, std::vector<std::array<float, 4>>{{1, 2, 3, inf}, {4, 5, 6, inf}, {7, 8, 10, inf}});
  const auto pairs = to_backend(backend, std::vector<std::array<float, 2>>{{1, 2}, {4, 5}, {7, 8}});
  const auto shuffled =
      to_backend(backend, std::vector<Shuffled>{{3, inf, 1, 2}, {6, inf, 4, 5}, {10, inf, 7, 8}});
  const auto particles = to_backend(
      backend, std::vector<Particle>{{9, {1, 2, 3}, 0}, {9, {4, 5, 6}, 0}, {9, {7, 8, 10}, 0}});
  CHECK_HOLDS(backend, Bvh(backend, points(padded)), three_points);
  CHECK_HOLDS(backend, Bvh(backend, points(pairs)), flat_points);
  CHECK_HOLDS(backend, Bvh(backend, points(shuffled)), three_points);
  CHECK_HOLDS(backend, Bvh(backend, points(particles, &Particle::position)), three_points);
  CHECK(Bvh(backend, points(Buffer<Particle, Backend>{}, &Particle::position)).size() == 0);
}

SMALL_BACKEND_TEST("points are read from a pointer and a stride") {
  const typename Backend::Memory memory;
  const Backend backend;
  const auto packed = to_backend(backend, std::vector<float>{0, 1, 2, 3, 4, 5, 6, 7, 8, 10});
  const auto spaced = to_backend(backend, std::vector<float>{1, 2, 3, 0, 4, 5, 6, 0, 7, 8, 10});
  CHECK_HOLDS(backend, Bvh(backend, points<3>(memory, packed.data() + 1, 3)), three_points);
  CHECK_HOLDS(backend, Bvh(backend, points<3>(memory, spaced.data(), 3, 16)), three_points);
  CHECK_HOLDS(backend, Bvh(backend, points<2>(memory, spaced.data(), 3, 16)), flat_points);
  CHECK_REFUSED("stride of 8", points<3>(memory, spaced.data(), 3, 8));
  CHECK_REFUSED("stride of 14", points<3>(memory, spaced.data(), 3, 14));
  CHECK_REFUSED("null", points<3>(memory, static_cast<const float*>(nullptr), 3));
}

BACKEND_TEST("points and queries are read from separate arrays, crowds included") {
  const Backend backend;
  const Cloud cloud = with_outliers(uniform_cloud(3000), 3);
  const auto x = to_backend(backend, each(cloud.points, &Vec3d::x));
  const auto y = to_backend(backend, each(cloud.points, &Vec3d::y));
  const auto z = to_backend(backend, each(cloud.points, &Vec3d::z));
  const Bvh tree(backend, points(x, y, z));
  CHECK_FRESH(backend, tree, cloud.points);
  CHECK_FRESH(backend, Bvh(backend, points(x, y)), shapes_of<Vec2d>(cloud));

  KnnOutput<double, Backend> rows(backend, x.size(), 1);
  knn(backend, tree, points(x, y, z), 1, rows.ids, rows.distances);
  CHECK_SAME(rows.read(backend).ids, first_ids(x.size()));

  CHECK_REFUSED("the y array has 2", points(x, front(y, 2), z));
  CHECK_REFUSED("the z array has 2", points(x, y, front(z, 2)));
}

BACKEND_TEST("triangles are read from flat indices and from triples") {
  const Backend backend;
  const std::vector<Vec3f> corners{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  const std::vector<Triangle3f> expected{unit_triangle, {corners[3], corners[1], corners[0]}};
  const auto vertices = to_backend(backend, corners);
  const auto flat = to_backend(backend, std::vector<std::uint32_t>{0, 1, 2, 3, 1, 0});
  const auto triples = to_backend(backend, std::vector<Vec3i>{{0, 1, 2}, {3, 1, 0}});
  const auto arrays = to_backend(backend, std::vector<std::array<int, 3>>{{0, 1, 2}, {3, 1, 0}});
  CHECK_HOLDS(backend, Bvh(backend, triangles(vertices, flat)), expected);
  CHECK_HOLDS(backend, Bvh(backend, triangles(vertices, triples)), expected);
  CHECK_HOLDS(backend, Bvh(backend, triangles(points(vertices), arrays)), expected);
  CHECK_REFUSED("5 vertex indices are not whole", triangles(vertices, front(flat, 5)));
}

SMALL_BACKEND_TEST("triangles are read without indices") {
  struct Facet {
    Shuffled a, b, c;
  };
  const Backend backend;
  const std::vector<Triangle3f> expected{unit_triangle, {{4, 0, 0}, {5, 0, 1}, {4, 2, 3}}};
  std::vector<Vec3f> corners;
  std::vector<Facet> facets;
  const auto shuffled = [](const Vec3f& v) { return Shuffled{v.z, inf, v.x, v.y}; };
  for (const auto& [a, b, c] : expected) {
    corners.insert(corners.end(), {a, b, c});
    facets.push_back({shuffled(a), shuffled(b), shuffled(c)});
  }
  const auto whole = to_backend(backend, expected);
  auto vertices = to_backend(backend, corners);
  CHECK_HOLDS(backend, Bvh(backend, triangles(whole)), expected);
  CHECK_HOLDS(backend, Bvh(backend, triangles(vertices)), expected);
  CHECK_HOLDS(backend, Bvh(backend, triangles(points(vertices))), expected);
  CHECK_HOLDS(backend, Bvh(backend, triangles(to_backend(backend, facets))), expected);
  CHECK(RayBvh(backend, triangles(whole)).bounds(backend).max == Vec3f{5, 2, 3});
  CHECK(Bvh(backend, triangles(whole)).bounds(backend).max == Vec3f{5, 2, 3});
  CHECK(Bvh(backend, triangles(front(whole, 0))).bounds(backend).max == Vec3f{});
  CHECK_REFUSED("5 vertices are not whole", triangles(front(vertices, 5)));
  corners[4].y = inf;
  overwrite(backend, vertices, corners);
  CHECK_REFUSED("triangle 1 has a coordinate", Bvh(backend, triangles(vertices)));
}

BACKEND_TEST("radii are read from a member") {
  struct Grain {
    Vec3f position;
    char tag;
    float radius;
  };
  const Backend backend;
  const auto grains = to_backend(
      backend, std::vector<Grain>{{{0, 0, 0}, 0, 1}, {{3, 0, 0}, 0, 2}, {{5, 0, 0}, 0, 0}});
  const Bvh tree(backend, points(grains, &Grain::position));
  Csr<float, Backend> list;
  neighbors(backend, tree, radii(grains, &Grain::radius), list);
  CHECK_SAME(read_lists(backend, list).rows, Rows{{}, {2}, {}});
  neighbors(backend, tree, radii(grains, &Grain::radius, Combine::sum), list);
  CHECK_SAME(read_lists(backend, list).rows, Rows{{1}, {0, 2}, {1}});
}

BACKEND_TEST("boxes and spheres are read from structs and from separate arrays") {
  struct Crate {
    int label;
    std::array<float, 3> max, min;
  };
  struct Ball {
    float radius;
    int label;
    Vec3f center;
  };
  const Backend backend;
  const std::vector<Box3f> expected_boxes{{{0, 1, 2}, {3, 4, 5}}, {{6, 6, 6}, {7, 8, 9}}};
  const auto lower = to_backend(backend, each(expected_boxes, &Box3f::min));
  const auto upper = to_backend(backend, each(expected_boxes, &Box3f::max));
  const auto crates =
      to_backend(backend, std::vector<Crate>{{1, {3, 4, 5}, {0, 1, 2}}, {2, {7, 8, 9}, {6, 6, 6}}});
  CHECK_HOLDS(backend, Bvh(backend, boxes(lower, upper)), expected_boxes);
  CHECK_HOLDS(backend, Bvh(backend, boxes(crates)), expected_boxes);
  CHECK_REFUSED("upper corners has 1", boxes(lower, front(upper, 1)));

  const std::vector<Sphere3f> expected_spheres{{{0, 1, 2}, 3}, {{6, 6, 6}, 0}};
  const auto radii = to_backend(backend, each(expected_spheres, &Sphere3f::radius));
  const auto balls = to_backend(backend, std::vector<Ball>{{3, 1, {0, 1, 2}}, {0, 2, {6, 6, 6}}});
  CHECK_HOLDS(backend, Bvh(backend, spheres(lower, radii)), expected_spheres);
  CHECK_HOLDS(backend, Bvh(backend, spheres(balls)), expected_spheres);
  CHECK_REFUSED("radii has 1", spheres(lower, front(radii, 1)));
}

}  // namespace
}  // namespace mortree::test
