#include "support/brute_force.hpp"

namespace mortree::test {
namespace {

template <class Point, class Backend>
std::vector<Index> labels_of(const Backend& backend, const Bvh<Point, Backend>& tree,
                             ScalarOf<Point> eps, Index min_points = 1) {
  auto found = filled<Index>(backend, tree.size(), -2);
  const Index groups = cluster(backend, tree, eps, found, ClusterOptions{min_points});
  std::vector<Index> labels = to_host(backend, found);
  CHECK(groups == (labels.empty() ? 0 : 1 + *std::max_element(labels.begin(), labels.end())));
  return labels;
}

template <class Point, class Backend>
void check_clusters(const Backend& backend, const Cloud& cloud, int leaf_size) {
  const auto shapes = shapes_of<Point>(cloud);
  const auto tree = tree_of(backend, shapes, leaf_size);
  const DistanceTable table(shapes, shapes);
  // From nearly no links to cliques that span many leaves.
  for (const ScalarOf<Point> factor : {0.5F, 1.0F, 8.0F}) {
    const ScalarOf<Point> eps = table.telling_radius() * factor;
    const Rows neighbors = table.within(eps).rows;
    for (const Index min_points : {1, 4, 40}) {
      INFO(name_of<Point>(), "; ", cloud.name, "; leaves of ", leaf_size, "; eps ", eps, "; ",
           min_points);
      CHECK_SAME(labels_of(backend, tree, eps, min_points),
                 brute_force_labels(neighbors, min_points));
    }
  }
}

BACKEND_TEST("clusters on every distribution match brute force") {
  const Backend backend;
  const int leaf_sizes[] = {32, 1, 7};
  int turn = 0;
  for_each_space<Vec>([&](auto kind) {
    for (const Cloud& cloud : awkward_clouds(200)) {
      check_clusters<decltype(kind)>(backend, cloud, leaf_sizes[turn++ % 3]);
    }
    ++turn;
  });
  for (const int leaf_size : {32, 1})
    check_clusters<Vec3f>(backend, uniform_cloud(2000), leaf_size);
}

// Large enough that most groups of points are far from every face.
BACKEND_TEST("in a large cell, clusters and both kinds of list agree") {
  const Backend backend;
  const Cell3f cell{{{1, 0, 0}, {0.25F, 1, 0}, {0, -0.125F, 1}}};
  std::vector<Vec3f> cloud = shapes_of<Vec3f>(uniform_cloud(30'000));
  for (Vec3f& point : cloud) {
    const Vec3f share = point * 0.999F + Vec3f{5e-4F, 5e-4F, 5e-4F};
    point = cell.vectors[0] * share.x + cell.vectors[1] * share.y + cell.vectors[2] * share.z;
  }
  const auto positions = to_backend(backend, cloud);
  const auto input = periodic(points(positions), cell);
  const Bvh tree(backend, input);
  for (const float eps : {0.025F, 0.04F}) {
    Rows rows = own_within(backend, tree, eps).rows;
    Csr<float, Backend> list;
    neighbors(backend, input, eps, list);
    CHECK_SAME(read_lists(backend, list).rows, rows);
    for (const Index i : first_ids(rows.size())) {
      std::vector<Index>& row = Span(rows).data()[i];
      row.insert(std::upper_bound(row.begin(), row.end(), i), i);
    }
    for (const Index min_points : {1, 7}) {
      CHECK_SAME(labels_of(backend, tree, eps, min_points), brute_force_labels(rows, min_points));
    }
  }
}

SMALL_BACKEND_TEST("DBSCAN keeps cores apart, and a border joins the lowest id") {
  const Backend backend;
  const auto tree = tree_of(backend, on_x_axis({0, 0.25F, 0.5F, 1, 2, 3, 3.5F, 3.75F, 4, 9}));
  CHECK_SAME(labels_of(backend, tree, 1, 4), std::vector<Index>{0, 0, 0, 0, 0, 1, 1, 1, 1, -1});
}

BACKEND_TEST("a shuffled chain is one group") {
  const Backend backend;
  std::vector<Vec3f> chain = unit_steps(100'000);
  Random random(1);
  for (std::size_t i = chain.size(); i > 1; --i) std::swap(chain[i - 1], chain[random.below(i)]);
  chain.push_back({-2, 0, 0});
  std::vector<Index> expected(chain.size(), 0);
  expected.back() = 1;
  const auto tree = tree_of(backend, chain);
  for (int run = 0; run < 3; ++run) CHECK_SAME(labels_of(backend, tree, 1), expected);
}

SMALL_BACKEND_TEST("dense clumps are one group only if they are within reach of each other") {
  const Backend backend;
  std::vector<Vec3f> clumps(3000);
  for (std::size_t i = 0; i < clumps.size(); ++i)
    clumps[i].x = i % 3 == 2 ? 3 : static_cast<float>(i % 3);
  std::vector<Index> expected(clumps.size());
  for (std::size_t i = 0; i < clumps.size(); ++i) expected[i] = i % 3 == 2 ? 1 : 0;
  const auto tree = tree_of(backend, clumps);
  CHECK_SAME(labels_of(backend, tree, 1), expected);
  for (Index& label : expected) label = label == 0 ? 0 : no_id;
  CHECK_SAME(labels_of(backend, tree, 1, 1001), expected);
}

// With a test for each pair, this would take hours.
BACKEND_TEST("a million points that are all friends are one group") {
  const Backend backend;
  const auto tree = tree_of(backend, shapes_of<Vec3f>(uniform_cloud(1'000'000)));
  CHECK_SAME(labels_of(backend, tree, 2, 5), std::vector<Index>(tree.size(), 0));
}

BACKEND_TEST("ids past the live count are noise") {
  const Backend backend;
  const auto positions = to_backend(backend, on_x_axis({0, 5, 1, 6}));
  const auto live = filled<Index>(backend, 1, 3);
  Bvh<Vec3f, Backend> tree(backend);
  tree.rebuild(backend, points(positions), {live});
  CHECK_SAME(labels_of(backend, tree, 1), std::vector<Index>{0, 1, 0, -1});
}

BACKEND_TEST("clustering refuses bad arguments") {
  const Backend backend;
  const auto tree = tree_of(backend, unit_steps(3));
  CHECK_REFUSED("eps must be zero or more, not -1", labels_of(backend, tree, -1));
  CHECK_REFUSED("eps must be zero or more", labels_of(backend, tree, not_a_number));
  CHECK_REFUSED("min_points must be 1 or more", labels_of(backend, tree, 1, 0));
  auto labels = filled<Index>(backend, 2);
  CHECK_REFUSED("labels has 2 elements, but needs 3", cluster(backend, tree, 1, labels));
}

}  // namespace
}  // namespace mortree::test
