#include "support/brute_force.hpp"

// Self queries share walks within a warp or a vector. Queries from separate points, which
// query_test.cpp holds to brute force, do not, and so can check them on trees too large for that.
namespace mortree::test {
namespace {

template <class Point, class Backend>
void check_against_lone_walks(const Backend& backend, const Cloud& cloud, int leaf_size,
                              std::initializer_list<int> ks) {
  INFO(name_of<Point>(), "; ", cloud.name, "; leaves of ", leaf_size);
  const auto shapes = shapes_of<Point>(cloud);
  const auto tree = tree_of(backend, shapes, leaf_size);
  ScalarOf<Point> radius = 0;
  for (const int k : ks) {
    INFO("k = ", k);
    const KnnOptions options{k % 2 == 1};
    const auto expected = nearest(backend, tree, shapes, k, options);
    CHECK_SAME(own_nearest(backend, tree, k, options), expected);

    // The median of all distances found, so that rows are neither empty nor huge.
    auto distances = expected.distances;
    if (distances.empty()) continue;
    const auto middle = distances.begin() + static_cast<std::ptrdiff_t>(distances.size() / 2);
    std::nth_element(distances.begin(), middle, distances.end());
    radius = *middle;
  }
  CHECK_SAME(own_within(backend, tree, radius, {true}),
             within(backend, tree, shapes, radius, {true}));
}

BACKEND_TEST("shared walks on every distribution match lone ones") {
  const Backend backend;
  const int leaf_sizes[] = {32, 1, 5, 256, 32};
  int turn = 0;
  for_each_space<Vec>([&](auto kind) {
    for (const Cloud& cloud : awkward_clouds(std::is_same_v<Backend, Cpu> ? 1200 : 3000)) {
      check_against_lone_walks<decltype(kind)>(backend, cloud, leaf_sizes[turn++ % 5],
                                               {64, 31, 16, 9, 1, 8});
    }
  });
  check_against_lone_walks<Vec3f>(backend, with_outliers(uniform_cloud(200'000), 3), 32, {16});
}

SMALL_BACKEND_TEST("shared walks match lone ones for each size of row, many ties and a deep tree") {
  const Backend backend;
  check_against_lone_walks<Vec3f>(backend, shuffled_lattice(6, 1), 32, {3, 16, 17, 64});
  check_against_lone_walks<Vec3d>(backend, uniform_cloud(100), 8, {64});
  check_against_lone_walks<Vec2f>(backend, copies_of({1, 2, 3}, 700), 32, {2});
  check_against_lone_walks<Vec3f>(backend, powers_of_two(-40, 40, 1), 1, {64});
}

BACKEND_TEST("kNN with a greatest distance matches brute force") {
  const Backend backend;
  for (const Cloud& cloud : awkward_clouds(300)) {
    INFO(cloud.name);
    const auto shapes = shapes_of<Vec3f>(cloud);
    const auto tree = tree_of(backend, shapes);
    const DistanceTable table(shapes, shapes);
    for (const float greatest : {0.0F, table.telling_radius()}) {
      Nearest<float> expected = table.nearest(12);
      for (std::size_t i = 0; i < expected.ids.size(); ++i) {
        if (expected.distances[i] <= greatest) continue;
        expected.ids[i] = no_id;
        expected.distances[i] = inf;
      }
      CHECK_SAME(own_nearest(backend, tree, 12, {false, greatest}), expected);
      CHECK_SAME(nearest(backend, tree, shapes, 12, {false, greatest}), expected);
    }
  }
  const auto tree = tree_of(backend, unit_steps(3));
  CHECK_REFUSED("max_distance must be zero or more", own_nearest(backend, tree, 1, {false, -1}));
}

BACKEND_TEST("pair counts pass 32 bits") {
  const Backend backend;
  const auto tree = tree_of(backend, std::vector<Vec3f>(65'537, {1, 2, 3}));
  CHECK(pair_count(backend, tree, 0) == 4'295'032'832);
  Buffer<Offset, Backend> offsets(backend, tree.size() + 1);
  CHECK(neighbors(backend, tree, 0, {offsets}, {true}).needed(backend) == 2'147'516'416);
}

}  // namespace
}  // namespace mortree::test
