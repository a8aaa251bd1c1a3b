#include <algorithm>

#include <mortree/trace.hpp>

#include "support/rays.hpp"
#include "support/slivers.hpp"

// Rays on meshes of long thin triangles, whose nodes are turned.
namespace mortree::test {
namespace {

/// Rays from all around, and rays that graze corners and edges or run along them, from near and
/// far.
template <class T>
std::vector<Ray<T, 3>> rays_among(const Faces<T>& faces, int count, const Vec3d& center,
                                  double scale) {
  Random random(41);
  std::vector<Ray<T, 3>> rays;
  for (int i = 0; i < count; ++i) {
    const Triangle<T, 3>& face = faces[random.below(faces.size())];
    const Vec3d edge = in_double(face.c) - in_double(face.a);
    const Vec3d on_edge = in_double(face.a) + edge * (i % 5 == 0 ? 0 : random.between(0, 1));
    Vec3d way = random.in_cube(-1, 1) * scale;
    if (i % 7 == 0) way = edge + way * 1e-4;
    if (i % 11 == 0) way = {0, way.y, 0};
    const Vec3d target = i % 3 == 0 ? center + random.in_cube(-1, 1) * scale : on_edge;
    Ray<T, 3> ray{rounded_to<T>(target - way * (i % 4 == 0 ? 1e3 : 1)), rounded_to<T>(way)};
    if (i % 6 == 1) ray.tmin = i % 12 == 1 ? -detail::infinity<T>() : 1;
    if (i % 13 == 2) ray.tmax = 1;
    rays.push_back(ray);
  }
  return rays;
}

template <class T, class Backend>
auto turned_count(const Backend& backend, const RayBvh<Triangle<T, 3>, Backend>& tree) {
  const auto wide = tree.view().tree;
  const auto count = static_cast<std::size_t>(detail::download(backend, wide.header).node_count);
  const auto nodes =
      to_host(backend, SpanOn<const detail::WideNode<T>, Backend>(wide.nodes, count));
  return std::count_if(nodes.begin(), nodes.end(),
                       [](const auto& node) { return node.is_turned(); });
}

template <class T, class Backend>
void check_sliver_rays(const Backend& backend, const Turning& shape, const Vec3d& center = {},
                       double scale = 1) {
  INFO(shape.name, " at the scale ", scale);
  const Faces<T> faces = shape.faces<T>(400, center, scale);
  const auto rays = rays_among(faces, 200, center, scale);
  const auto expected = firsts_of(crossings_of(faces, rays));
  for (const Quality quality : both_qualities) {
    const auto tree = ray_tree_of(backend, faces, quality);
    if (shape.name == "cylinder") CHECK(turned_count(backend, tree) > 100);
    CHECK_SAME(first_hits(backend, tree, rays), expected);
  }
}

BACKEND_TEST("rays on slivers hit what brute force does, at any scale and place") {
  const Backend backend{};
  for (const Turning& shape : turnings()) check_sliver_rays<float>(backend, shape);
  check_sliver_rays<float>(backend, turnings()[0], {}, 1e-12);
  check_sliver_rays<float>(backend, turnings()[0], {}, 1e14);
  check_sliver_rays<float>(backend, turnings()[0], {900, -2e3, 300});
  check_sliver_rays<double>(backend, turnings()[1], {}, 1e140);
}

template <class T, class Backend>
void check_turned_tree(const Backend& backend) {
  const auto check = [&](const auto& tree, const Faces<T>& faces, bool is_turned) {
    const auto rays = rays_among(faces, 60, {}, 1);
    CHECK_SAME(first_hits(backend, tree, rays), firsts_of(crossings_of(faces, rays)));
    CHECK((turned_count(backend, tree) > 0) == is_turned);
  };
  auto tree = ray_tree_of(backend, turnings()[0].faces<T>(200, {3, 0, 0}));
  const Faces<T> twisted = turnings()[5].faces<T>(200);
  tree.refit(backend, test::Scene(backend, twisted).input());
  check(tree, twisted, true);
  check(RayBvh<Triangle<T, 3>, Backend>(backend, detail::host_copy(backend, tree)), twisted, true);
  tree.reserve(backend, 3000);
  check(tree, twisted, true);
  const Faces<T> ring = torus_faces<T>(32, 12);
  tree.rebuild(backend, test::Scene(backend, ring).input());
  check(tree, ring, false);
  tree.check(backend);
  tree.rebuild(backend, test::Scene(backend, twisted).input());
  tree.refit(backend, test::Scene(backend, twisted).input());
  check(tree, twisted, true);
}

SMALL_BACKEND_TEST("turned nodes follow a refit, a copy, a larger capacity and a rebuild") {
  check_turned_tree<float>(Backend{});
  check_turned_tree<double>(Backend{});
}

CPU_TEST("the steps of a ray hardly grow with the number of slivers") {
  for (const Turning& shape : turnings()) {
    INFO(shape.name);
    const auto tree = ray_tree_of(Cpu{}, shape.faces<float>(4000));
    Random random(42);
    RaySteps steps;
    for (int i = 0; i < 300; ++i) {
      const Ray3f ray{rounded_to<float>(random.in_cube(-1, 1)),
                      rounded_to<float>(random.in_cube(-1, 1))};
      static_cast<void>(closest_hit(tree.view(), ray, RayOptions{}.with_steps(steps)));
    }
    CHECK(steps.nodes + steps.primitives < 300 * 40);
  }
}

}  // namespace
}  // namespace mortree::test
