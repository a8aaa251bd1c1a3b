#include "support/answers.hpp"
#include "support/trees.hpp"

namespace mortree::test {
namespace {

template <class Shape, class Backend>
void check_refits(const Backend& backend, const Cloud& start, int leaf_size) {
  INFO(name_of<Shape>(), "; ", start.name, "; leaves of ", leaf_size);
  const auto shapes = shapes_of<Shape>(start);
  const Scene scene(backend, shapes);
  Bvh tree(backend, scene.input(), {leaf_size});
  const auto built = host_copy(backend, tree);

  const auto scattered = shapes_of<Shape>(uniform_cloud(shapes.size(), 9));
  const Scene scattered_scene(backend, scattered);
  tree.refit(backend, scattered_scene.input());
  CHECK_HOLDS(backend, tree, scattered);

  // Boxes have to shrink as well as grow.
  tree.refit(backend, scene.input());
  CHECK(tree_difference(host_copy(backend, tree), built) == "");
}

BACKEND_TEST("a refit keeps the topology and fits every box anew") {
  const Backend backend;
  for_each_primitive_type([&](auto kind) {
    for (const int leaf_size : {1, 4, 256}) {
      check_refits<decltype(kind)>(backend, uniform_cloud(5000), leaf_size);
    }
  });
  for (const Cloud& cloud : awkward_clouds(3000)) check_refits<Vec3f>(backend, cloud, 1);
  check_refits<Vec3f>(backend, uniform_cloud(400'000), 32);
}

BACKEND_TEST("repeated refits follow their input") {
  const Backend backend;
  auto buffer = to_backend(backend, unit_steps(5000));
  Bvh tree(backend, points(buffer));
  for (std::uint64_t step = 0; step < 8; ++step) {
    INFO("step ", step);
    const auto cloud = shapes_of<Vec3f>(uniform_cloud(5000, step));
    overwrite(backend, buffer, cloud);
    if (step % 3 == 2) {
      tree.rebuild(backend, points(buffer));
    } else {
      tree.refit(backend, points(buffer));
    }
    CHECK_HOLDS(backend, tree, cloud);
  }
}

BACKEND_TEST("ties go to the lowest id after a refit has piled points up") {
  const Backend backend;
  auto buffer = to_backend(backend, shapes_of<Vec3f>(uniform_cloud(1000)));
  Bvh tree(backend, points(buffer), {4});
  overwrite(backend, buffer, std::vector<Vec3f>(1000, {1, 2, 3}));
  tree.refit(backend, points(buffer));
  CHECK_SAME(nearest(backend, tree, {{0, 0, 0}}, 3).ids, {0, 1, 2});
}

BACKEND_TEST("a root that is a leaf is refitted") {
  const Backend backend;
  for (const std::size_t count : {1U, 3U}) {
    auto buffer = to_backend(backend, unit_steps(count));
    Bvh tree(backend, points(buffer));
    overwrite(backend, buffer, std::vector<Vec3f>(count, {5, 0, 0}));
    tree.refit(backend, points(buffer));
    CHECK_SAME(within(backend, tree, on_x_axis({5, 0}), 0.5F).rows, {first_ids(count), {}});
    CHECK(stats(backend, tree).bounds == Box3f{{5, 0, 0}, {5, 0, 0}});
  }
}

BACKEND_TEST("a refit's loss of quality shows, and a rebuild undoes it") {
  const Backend backend;
  const auto lattice = shapes_of<Vec3f>(shuffled_lattice(16, 1));
  auto buffer = filled<Vec3f>(backend, lattice.size());
  Bvh tree(backend, points(buffer));
  overwrite(backend, buffer, lattice);
  tree.refit(backend, points(buffer));
  CHECK(pair_count(backend, tree, 1) == 23'040);

  const double fresh_cost = stats(backend, tree_of(backend, lattice)).sah_cost;
  CHECK(stats(backend, tree).sah_cost > 10 * fresh_cost);
  tree.rebuild(backend, points(buffer));
  CHECK(stats(backend, tree).sah_cost == fresh_cost);
}

SMALL_BACKEND_TEST("a bad refit is refused, and a good one can follow") {
  const Backend backend;
  auto buffer = to_backend(backend, unit_steps(5));
  const auto four = points(front(buffer, 4));
  Bvh tree(backend, four, {1});
  CHECK_REFUSED("has 5 elements, but needs 4", tree.refit(backend, points(buffer)));

  overwrite(backend, buffer, on_x_axis({0, 1, not_a_number, inf}));
  CHECK_REFUSED("point 2 ", tree.refit(backend, four); tree.check(backend));

  const auto moved = on_x_axis({10, 12, 14, 16});
  overwrite(backend, buffer, moved);
  tree.refit(backend, four);
  CHECK_FRESH(backend, tree, moved);
}

SMALL_BACKEND_TEST("a refit names a triangle whose index has gone out of range") {
  const Backend backend;
  const auto vertices = to_backend(backend, unit_steps(4));
  const auto corners = to_backend(backend, std::vector<Vec3i>{{0, 1, 2}, {1, 2, 3}});
  Bvh tree(backend, triangles(vertices, corners));
  CHECK_REFUSED("triangle 1 has a vertex index",
                tree.refit(backend, triangles(front(vertices, 3), corners));
                tree.check(backend));
}

}  // namespace
}  // namespace mortree::test
