#include "support/trees.hpp"

// Sizes here are chosen against src/tree/split.hpp: a range of up to 2,048 keys is small, more
// than 32 equal keys are a crowd, and the GPU re-keys a large range in up to 512 chunks.
namespace mortree::test {
namespace {

const std::vector<int> leaf_sizes{1, 2, 3, 4, 7, 32, 256};

/// Builds each cloud over the last, so that anything left in the tree or the scratch shows.
/// A tree from the GPU must also be the one that the CPU builds.
template <class Shape, class Backend>
void check_builds(const Backend& backend, const std::vector<Cloud>& clouds,
                  const std::vector<int>& sizes) {
  std::vector<Bvh<Shape, Backend>> trees;
  trees.reserve(sizes.size());
  for (const int leaf_size : sizes) trees.emplace_back(backend, BuildOptions{leaf_size});
  const auto fault_of =
      std::is_same_v<Backend, Cpu> ? fault_in<Shape> : fault_against_fresh_build<Shape>;
  for (const Cloud& cloud : clouds) {
    const auto shapes = shapes_of<Shape>(cloud);
    const Scene scene(backend, shapes);
    for (auto& tree : trees) {
      INFO(name_of<Shape>(), "; ", cloud.name, " (", shapes.size(), "); leaves of ",
           tree.leaf_size());
      tree.rebuild(backend, scene.input());
      CHECK(fault_of(host_copy(backend, tree), shapes) == "");
    }
  }
}

Cloud crowd_and_outlier(std::size_t crowd) {
  Cloud cloud = uniform_cloud(crowd);
  cloud.name = "crowd and outlier";
  cloud.points.push_back({1e9, 1e9, 1e9});
  return cloud;
}

BACKEND_TEST("every primitive, distribution and leaf size gives a valid tree") {
  const Backend backend;
  const auto clouds = awkward_clouds(2500);
  for_each_primitive_type(
      [&](auto kind) { check_builds<decltype(kind)>(backend, clouds, leaf_sizes); });
}

BACKEND_TEST("awkward distributions are built as one small range and as many large ones") {
  const Backend backend;
  check_builds<Vec3f>(backend, awkward_clouds(700), leaf_sizes);
  const auto large = awkward_clouds(40'000);
  check_builds<Vec3f>(backend, large, {1, 32, 256});
  check_builds<Triangle<double, 3>>(backend, large, {4});
}

BACKEND_TEST("counts around the edges of leaves, crowds, subtrees and ranges are built") {
  const Backend backend;
  std::vector<Cloud> clouds;
  for (const std::size_t edge : {3U, 8U, 32U, 256U, 512U, 1024U, 2048U, 4096U, 8192U}) {
    for (const std::size_t count : {edge - 1, edge, edge + 1}) {
      clouds.push_back(uniform_cloud(count));
      clouds.push_back(copies_of({1, 2, 3}, count));
      clouds.push_back(crowd_and_outlier(count));
    }
  }
  check_builds<Vec3f>(backend, clouds, leaf_sizes);
}

BACKEND_TEST("many large crowds side by side get new keys at once") {
  check_builds<Vec3f>(Backend{}, {tight_clusters(100, 2049), tight_clusters(40, 5000)},
                      {1, 32, 256});
}

BACKEND_TEST("a crowd of more than 2^20 gets new keys, or splits by count") {
  check_builds<Vec3f>(Backend{}, {crowd_and_outlier(1'100'000), copies_of({1, 2, 3}, 1'100'000)},
                      {32});
}

BACKEND_TEST("two million points, which get the longest keys, are built") {
  check_builds<Vec3f>(Backend{}, {with_outliers(uniform_cloud(2'100'000), 1)}, {32});
}

BACKEND_TEST("the whole range of double is built") {
  check_builds<Vec3d>(Backend{}, {powers_of_two(-1074, 498, 100)}, {1, 32});
}

BACKEND_TEST("subnormal floats are built") {
  check_builds<Vec3f>(Backend{}, {powers_of_two(-149, -90, 100)}, {1, 32});
}

SMALL_BACKEND_TEST("each primitive type is built in several subtrees") {
  const Backend backend;
  for_each_primitive_type(
      [&](auto kind) { check_builds<decltype(kind)>(backend, {uniform_cloud(1100)}, {4}); });
}

SMALL_BACKEND_TEST("trees of no, one and 20,000 points are built") {
  check_builds<Vec3f>(Backend{}, {uniform_cloud(0), uniform_cloud(1), uniform_cloud(20'000)}, {32});
}

SMALL_BACKEND_TEST("a small range gets new keys, and so do the crowds left in it") {
  const Backend backend;
  check_builds<Vec3f>(backend, {tight_clusters(62, 33), copies_of({1, 2, 3}, 100)}, {8});
  check_builds<Vec2d>(backend, {tight_clusters(4, 50)}, {8});
}

SMALL_BACKEND_TEST("a large range gets new keys, or splits by count") {
  const Backend backend;
  check_builds<Vec3f>(backend, {crowd_and_outlier(19'000), copies_of({1, 2, 3}, 5000)}, {32});
  check_builds<Box<double, 2>>(backend, {tight_clusters(2, 2200)}, {32});
}

// Leaves of 256 make the ring of tasks short, and each outlier sends all chunks round it again.
SMALL_BACKEND_TEST("the work queue wraps around") {
  check_builds<Vec3f>(Backend{}, {with_outliers(uniform_cloud(4000), 7)}, {256});
}

// Every peeled point hangs from the crown, which so has many more entries than the launches expect.
SMALL_BACKEND_TEST("a tall crown is fitted") {
  check_builds<Vec3f>(Backend{}, {powers_of_two(-30, 50, 300)}, {1});
}

BACKEND_TEST("100 builds of 1,000,003 points give the same bytes") {
  const Backend backend;
  const auto cloud = shapes_of<Vec3f>(uniform_cloud(1'000'003));
  const auto stored = to_backend(backend, cloud);
  Bvh tree(backend, points(stored));
  CHECK_FRESH(backend, tree, cloud);
  const auto first = host_copy(backend, tree);

  int different_builds = 0;
  for (int build = 1; build < 100; ++build) {
    if constexpr (std::is_same_v<Backend, Cpu>) {
      tree.rebuild(Cpu(1 + build % 7), points(stored));
    } else {
      tree.rebuild(backend, points(stored));
    }
    const auto again = host_copy(backend, tree);
    different_builds += !(
        same_bytes(again.nodes, first.nodes) && again.permutation == first.permutation &&
        again.leaf_offsets == first.leaf_offsets && same_bytes(again.primitives, first.primitives));
  }
  CHECK(different_builds == 0);
}

CPU_TEST("crowded trees don't depend on the thread count") {
  for (const Cloud& cloud : {with_outliers(uniform_cloud(300'000), 3), tight_clusters(20, 9000)}) {
    const auto shapes = shapes_of<Vec3f>(cloud);
    for (const int threads : {1, 3, 8}) {
      INFO(cloud.name, ", ", threads, " threads");
      const Cpu cpu(threads);
      CHECK_FRESH(cpu, tree_of(cpu, shapes), shapes);
    }
  }
}

}  // namespace
}  // namespace mortree::test
