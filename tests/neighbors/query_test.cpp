#include "support/brute_force.hpp"
#include "support/drawn.hpp"

namespace mortree::test {
namespace {

template <class Shape, class Backend>
void check_queries(const Backend& backend, const Cloud& cloud, int leaf_size, std::size_t count) {
  INFO(name_of<Shape>(), "; ", cloud.name, "; leaves of ", leaf_size);
  const auto shapes = shapes_of<Shape>(cloud);
  const auto tree = tree_of(backend, shapes, leaf_size);
  const Cloud probes = probes_of(cloud, count);

  const auto queries = shapes_of<VecOf<Shape>>(probes);
  const DistanceTable table(shapes, queries);
  for (const int k : {5, 70}) CHECK_SAME(nearest(backend, tree, queries, k), table.nearest(k));
  const auto radius = table.telling_radius();
  CHECK_SAME(within(backend, tree, queries, radius), table.within(radius));

  // A box that reaches past the coordinate limit finds nothing.
  auto regions = shapes_of<BoxOf<Shape>>(probes);
  for (auto& region : regions) {
    if (!detail::within_limit(region.min) || !detail::within_limit(region.max)) region = {};
  }
  CHECK_SAME(touching(backend, tree, regions), brute_force_overlaps(shapes, regions));

  if constexpr (!detail::is_point<Shape>) {
    const auto rays = rays_at<ScalarOf<Shape>, Shape::dimensions>(cloud, 3 * count);
    CHECK_SAME(trace(backend, tree, rays), brute_force_hits(shapes, rays));
  }
}

template <class Point, class Backend>
void check_own_queries(const Backend& backend, const Cloud& cloud, int leaf_size) {
  INFO(name_of<Point>(), "; ", cloud.name, "; leaves of ", leaf_size);
  const auto shapes = shapes_of<Point>(cloud);
  const auto tree = tree_of(backend, shapes, leaf_size);
  const DistanceTable table(shapes, shapes);
  CHECK_SAME(own_nearest(backend, tree, 8), table.nearest(8));
  CHECK_SAME(own_nearest(backend, tree, 3, {true}), table.nearest(3, Keep::others));
  const auto radius = table.telling_radius();
  CHECK_SAME(own_within(backend, tree, radius), table.within(radius, Keep::others));
  CHECK_SAME(own_within(backend, tree, radius, {true}), table.within(radius, Keep::higher));
}

/// Takes turns, since every size with every cloud and type would take too long.
class LeafSizes {
 public:
  int next() { return sizes_[turn_++ % 5]; }

 private:
  int sizes_[5] = {1, 4, 32, 7, 256};
  int turn_ = 0;
};

BACKEND_TEST("batch queries on every primitive and distribution match brute force") {
  const Backend backend;
  const auto clouds = awkward_clouds(600);
  LeafSizes leaf_sizes;
  for_each_primitive_type([&](auto kind) {
    for (const Cloud& cloud : clouds) {
      check_queries<decltype(kind)>(backend, cloud, leaf_sizes.next(), 40);
    }
  });
}

DRAWN_TEST("drawn queries on boxes, spheres and triangles match brute force") {
  const Backend backend;
  for_each_drawn_case(12, [&](Random& random) {
    const Cloud cloud = draw_cloud(random, 400);
    std::size_t turn = random.below(12);
    for_each_solid_type([&](auto kind) {
      if (turn-- != 0) return;
      check_queries<decltype(kind)>(backend, cloud, one_of(random, {1, 4, 4, 32}), 12);
    });
  });
}

BACKEND_TEST("self queries on every distribution match brute force") {
  const Backend backend;
  const auto clouds = awkward_clouds(300);
  LeafSizes leaf_sizes;
  for_each_space<Vec>([&](auto kind) {
    for (const Cloud& cloud : clouds) {
      check_own_queries<decltype(kind)>(backend, cloud, leaf_sizes.next());
    }
  });
}

BACKEND_TEST("queries on larger trees match brute force") {
  const Backend backend;
  const Cloud cloud = with_outliers(uniform_cloud(30'000), 2);
  check_queries<Vec3f>(backend, cloud, 32, 200);
  check_queries<Triangle3f>(backend, cloud, 4, 100);
  check_own_queries<Vec3f>(backend, uniform_cloud(3000), 32);
}

SMALL_BACKEND_TEST("each query runs on each primitive type") {
  const Backend backend;
  const Cloud cloud = uniform_cloud(100);
  for_each_primitive_type([&](auto kind) { check_queries<decltype(kind)>(backend, cloud, 4, 8); });
  check_own_queries<Vec3f>(backend, cloud, 8);
}

BACKEND_TEST("kNN is exact for every k from 1 to past the short heap") {
  const Backend backend;
  const Cloud cloud = shuffled_lattice(6, 1);
  const auto shapes = shapes_of<Vec3f>(cloud);
  const auto tree = tree_of(backend, shapes);
  const DistanceTable table(shapes, shapes);
  for (int k = 1; k <= 66; ++k) {
    INFO("k = ", k);
    CHECK_SAME(own_nearest(backend, tree, k), table.nearest(k));
  }
  CHECK_SAME(own_nearest(backend, tree, 216, {true}), table.nearest(216, Keep::others));
}

BACKEND_TEST("with query points, exclusion and half lists go by the row's number") {
  const Backend backend;
  const auto shapes = shapes_of<Vec3f>(uniform_cloud(200));
  const auto tree = tree_of(backend, shapes);
  const DistanceTable table(shapes, shapes);
  CHECK_SAME(nearest(backend, tree, shapes, 4, {true}), table.nearest(4, Keep::others));
  CHECK_SAME(within(backend, tree, shapes, 0.2F), table.within(0.2F));
  CHECK_SAME(within(backend, tree, shapes, 0.2F, {true}), table.within(0.2F, Keep::higher));
}

SMALL_BACKEND_TEST("lists in the caller's buffers match brute force") {
  const Backend backend;
  const Cloud cloud = uniform_cloud(200);
  const auto shapes = shapes_of<Vec3d>(cloud);
  const auto regions = shapes_of<Box<double, 3>>(probes_of(cloud, shapes.size()));
  const auto stored_shapes = to_backend(backend, shapes);
  const auto stored_regions = to_backend(backend, regions);
  const Bvh tree(backend, points(stored_shapes));
  const DistanceTable table(shapes, shapes);
  ListOutput<double, Backend> list(backend, shapes.size(), 5000);

  neighbors(backend, tree, 0.2, list.spans()).check(backend);
  CHECK_SAME(list.read(backend), table.within(0.2, Keep::others));
  neighbors(backend, tree, 0.2, list.spans(), {true}).check(backend);
  CHECK_SAME(list.read(backend), table.within(0.2, Keep::higher));
  neighbors(backend, tree, points(stored_shapes), 0.1, list.spans()).check(backend);
  CHECK_SAME(list.read(backend), table.within(0.1));
  neighbors(backend, tree, 0.15, {list.offsets, list.ids}).check(backend);
  CHECK_SAME(list.read(backend).rows, table.within(0.15, Keep::others).rows);

  overlaps(backend, tree, boxes(stored_regions), list.spans()).check(backend);
  const auto touched = list.read(backend);
  CHECK_SAME(touched.rows, brute_force_overlaps(shapes, regions));
  CHECK_SAME(touched.distances, std::vector<double>(touched.distances.size(), 0));
}

BACKEND_TEST("a Csr follows lists that grow and shrink, in a repeatable order") {
  const Backend backend;
  const auto shapes = shapes_of<Vec3f>(uniform_cloud(500));
  const auto tree = tree_of(backend, shapes);
  const DistanceTable table(shapes, shapes);
  Csr<float, Backend> list;
  std::vector<std::vector<Index>> orders;
  for (const float radius : {0.1F, 0.4F, 0.0F, 0.1F}) {
    neighbors(backend, tree, radius, list);
    CHECK_SAME(read_lists(backend, list).rows, table.within(radius, Keep::others).rows);
    CHECK(list.distances().empty());
    orders.push_back(to_host(backend, list.ids()));
  }
  CHECK_SAME(orders.back(), orders.front());
}

BACKEND_TEST("queries refuse outputs of the wrong size") {
  const Backend backend;
  const auto tree = tree_of(backend, unit_steps(4));
  KnnOutput<float, Backend> rows(backend, 4, 2);
  CHECK_REFUSED("k is negative", knn(backend, tree, -1, rows.ids, rows.distances));
  CHECK_REFUSED("ids (k for each query) has 8", knn(backend, tree, 3, rows.ids, rows.distances));
  CHECK_REFUSED("distances", knn(backend, tree, 2, rows.ids, front(rows.distances, 7)));

  ListOutput<float, Backend> list(backend, 4, 6);
  CHECK_REFUSED("offsets",
                neighbors(backend, tree, 1, {front(list.offsets, 4), list.ids}).check(backend));
  CHECK_REFUSED("distances",
                neighbors(backend, tree, 1, {list.offsets, list.ids, front(list.distances, 5)})
                    .check(backend));

  const auto mesh = tree_of<Triangle3f>(backend, {unit_triangle});
  const auto rays = filled<Ray3f>(backend, 2);
  auto hits = filled<Hit<float>>(backend, 1);
  CHECK_REFUSED("hits has 1", closest_hits(backend, mesh, rays, hits));
}

}  // namespace
}  // namespace mortree::test
