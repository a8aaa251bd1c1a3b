#include "support/brute_force.hpp"
#include "support/subject.hpp"

// Clusters on the inputs for which their walks take whole nodes, or are shared out.
namespace mortree::test {
namespace {

template <class Point, class Backend>
std::vector<Index> labels_in(const Backend& backend, const World& world, double eps,
                             Index min_points, int leaf_size = 32) {
  const Stored<Point, Backend> stored(backend, world);
  const Bvh tree(backend, stored.input(), BuildOptions{leaf_size});
  auto found = filled<Index>(backend, tree.size(), -2);
  cluster(backend, tree, static_cast<ScalarOf<Point>>(eps), found, ClusterOptions{min_points});
  return to_host(backend, found);
}

World rounded_world(const std::vector<Vec3d>& points) {
  World world{points};
  for (Vec3d& point : world.points) point = world.space.rounded(point);
  return world;
}

/// Points on the unit sphere. The boxes of their leaves reach well into it.
std::vector<Vec3d> shell(std::size_t count) {
  Random random(1);
  std::vector<Vec3d> points(count);
  for (Vec3d& point : points) {
    point = random.in_cube(-1, 1);
    point = point / length(point);
  }
  return points;
}

BACKEND_TEST("DBSCAN with hundreds of points to a core matches brute force") {
  const Backend backend;
  World world = rounded_world(uniform_cloud(1500).points);
  for (std::size_t i = 0; i < 250; ++i) world.points[6 * i] = {0.25, 0.5, 0.125};
  const auto check = [&](double eps, Index min_points, int leaf_size) {
    INFO("eps ", eps, "; ", min_points, "; leaves of ", leaf_size);
    CHECK_SAME(labels_in<Vec3f>(backend, world, eps, min_points, leaf_size),
               brute_force_clusters(world, eps, min_points));
  };
  check(0.125, 255, 32);
  check(0.375, 250, 4);
  check(0.75, 1200, 1);
  check(2, 1501, 32);

  world.points.resize(600);
  world.cells = {cube(1)};
  check(0.375, 200, 32);
  Random random(2);
  world = scattered(random, world, 2);
  world.starts = {0, 30, 30, 400, 600};
  check(0.625, 380, 7);
  check(1.5, 2830, 32);
}

BACKEND_TEST("a pile outside its cell is one group at an eps of zero") {
  const Backend backend;
  World world{std::vector<Vec3d>(200'000, {-3.25, 7.5, 0.125}), {cube(1)}};
  world.points.push_back({0.5, 0.5, 0.5});
  std::vector<Index> expected(world.points.size(), 0);
  expected.back() = 1;
  CHECK_SAME(labels_in<Vec3f>(backend, world, 0, 1), expected);
}

// The centre's ball grazes every leaf of the shell, so each of its walks is shared out.
template <class Backend>
void check_centre_of_shell(const Backend& backend, std::size_t count) {
  World world = rounded_world(shell(count));
  world.points.push_back({0, 0, 0});
  const double eps = 1 - 0x1p-14;
  std::vector<Index> expected(count + 1, 0);
  expected.back() = 1;
  CHECK_SAME(labels_in<Vec3f>(backend, world, eps, 1), expected);
  expected.back() = no_id;
  CHECK_SAME(labels_in<Vec3f>(backend, world, eps, 3), expected);

  // Three points of the shell come within reach, and with them the centre is core up to 4.
  for (const std::size_t id : {count / 2, count - 2, count - 1}) {
    world.points[id] = world.space.rounded(world.points[id] * 0.999);
  }
  expected.back() = 0;
  for (const Index min_points : {1, 4, 5}) {
    CHECK_SAME(labels_in<Vec3f>(backend, world, eps, min_points), expected);
  }

  // Only a core centre can give a label to a point that has no other neighbour. The shell is
  // opened on one side to make room for that.
  for (Vec3d& point : world.points) point.x = -std::abs(point.x);
  for (Vec3d& point : world.points) point = point.x > -0.3 && point.x < 0 ? Vec3d{-1, 0, 0} : point;
  for (const std::size_t id : {count / 2, count - 2, count - 1}) {
    world.points[id] = world.space.rounded(Vec3d{-0.6, id == count / 2 ? 0.799 : -0.799, 0});
  }
  world.points.push_back({0.875, 0, 0});
  expected.push_back(0);
  CHECK_SAME(labels_in<Vec3f>(backend, world, eps, 5), expected);
  expected.back() = no_id;
  CHECK_SAME(labels_in<Vec3f>(backend, world, eps, 6), expected);
}

BACKEND_TEST("the centre of a large shell is clustered by all its neighbours") {
  check_centre_of_shell(Backend{}, 120'000);
}

SMALL_BACKEND_TEST("the centre of a small shell is clustered by all its neighbours") {
  check_centre_of_shell(Backend{}, 12'000);
}

}  // namespace
}  // namespace mortree::test
