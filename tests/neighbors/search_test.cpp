#include "support/brute_force.hpp"

// The header-only searches, each from a kernel of the test's own.
namespace mortree::test {
namespace {

/// One row of `width` entries for each query. Entries that a kernel leaves alone stay padding.
template <class T, class Backend>
struct Table {
  Buffer<Index, Backend> ids;
  Buffer<T, Backend> distances;

  Table(const Backend& backend, std::size_t rows, std::size_t width)
      : ids(filled<Index>(backend, rows * width, no_id)),
        distances(filled<T>(backend, rows * width, inf)) {}

  Nearest<T> read(const Backend& backend) const {
    return {to_host(backend, ids), to_host(backend, distances)};
  }
};

/// Reads a table whose rows have one count for each id.
Rows counted_ids(const std::vector<Index>& counts, std::size_t rows) {
  Rows found(rows);
  const std::size_t width = counts.size() / rows;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    found[i / width].insert(found[i / width].end(), static_cast<std::size_t>(counts[i]),
                            static_cast<Index>(i % width));
  }
  return found;
}

template <class Shape, class Backend>
void check_ball_and_box(const Backend& backend, const std::vector<Shape>& shapes,
                        BvhView<Shape> tree, const Cloud& probes) {
  using T = ScalarOf<Shape>;
  const auto queries = shapes_of<VecOf<Shape>>(probes);
  const auto regions = shapes_of<BoxOf<Shape>>(probes);
  const DistanceTable table(shapes, queries);
  const T radius = table.telling_radius();
  const auto stored_queries = to_backend(backend, queries);
  const auto stored_regions = to_backend(backend, regions);
  auto in_ball = filled<Index>(backend, queries.size() * shapes.size());
  auto in_box = filled<Index>(backend, in_ball.size());
  auto distances = filled<T>(backend, in_ball.size(), -1);

  const VecOf<Shape>* query = stored_queries.data();
  const BoxOf<Shape>* region = stored_regions.data();
  Index* ball_counts = in_ball.data();
  Index* box_counts = in_box.data();
  T* ball_distances = distances.data();
  for_each(backend, queries.size(), [=] MORTREE_HOST_DEVICE(Index i) {
    const Index row = i * tree.size();
    for_each_within(tree, query[i], radius, [&](const Neighbor<T>& neighbor) {
      ++ball_counts[row + neighbor.id];
      ball_distances[row + neighbor.id] = neighbor.distance();
    });
    for_each_overlap(tree, region[i], [&](Index id) { ++box_counts[row + id]; });
  });

  Lists<T> found{counted_ids(to_host(backend, in_ball), queries.size()), {}};
  for (const T distance : to_host(backend, distances)) {
    if (distance >= 0) found.distances.push_back(distance);
  }
  CHECK_SAME(found, table.within(radius));
  CHECK_SAME(counted_ids(to_host(backend, in_box), queries.size()),
             brute_force_overlaps(shapes, regions));
}

template <class Shape, class Backend>
void check_nearest(const Backend& backend, const std::vector<Shape>& shapes, BvhView<Shape> tree,
                   const Cloud& probes) {
  using T = ScalarOf<Shape>;
  const auto queries = shapes_of<VecOf<Shape>>(probes);
  const auto stored = to_backend(backend, queries);
  Table<T, Backend> others(backend, queries.size(), 9);
  Table<T, Backend> called(backend, queries.size(), 4);
  auto found_counts = filled<int>(backend, queries.size(), -1);

  const VecOf<Shape>* query = stored.data();
  Index* other_ids = others.ids.data();
  T* other_distances = others.distances.data();
  Index* called_ids = called.ids.data();
  T* called_distances = called.distances.data();
  int* found = found_counts.data();
  for_each(backend, queries.size(), [=] MORTREE_HOST_DEVICE(Index i) {
    found[i] = find_nearest(tree, query[i], 9, other_ids + 9 * i, other_distances + 9 * i, i);
    for (Index j = 9 * i; j < 9 * i + 9; ++j) other_distances[j] = detail::root(other_distances[j]);
    Index next = 4 * i;
    for_each_nearest<4>(tree, query[i], [&](const Neighbor<T>& neighbor) {
      called_ids[next] = neighbor.id;
      called_distances[next++] = neighbor.distance();
    });
  });

  const DistanceTable table(shapes, queries);
  const auto expected = table.nearest(9, Keep::others);
  std::vector<int> expected_counts(queries.size());
  for (std::size_t i = 0; i < expected.ids.size(); ++i) {
    expected_counts[i / 9] += expected.ids[i] != no_id;
  }
  CHECK_SAME(others.read(backend), expected);
  CHECK_SAME(to_host(backend, found_counts), expected_counts);
  CHECK_SAME(called.read(backend), table.nearest(4));
}

template <class Shape, class Backend>
void check_searches(const Backend& backend, const Cloud& cloud) {
  INFO(name_of<Shape>(), "; ", cloud.name);
  const auto shapes = shapes_of<Shape>(cloud);
  const auto tree = tree_of(backend, shapes, 3);
  const Cloud probes = probes_of(cloud, 24);
  check_ball_and_box(backend, shapes, tree.view(), probes);
  check_nearest(backend, shapes, tree.view(), probes);
}

// The batch queries take all sixteen types through these same functions.
BACKEND_TEST("header-only searches match brute force") {
  const Backend backend;
  for (const Cloud& cloud : {uniform_cloud(0), uniform_cloud(5), shuffled_lattice(7, 0.5),
                             copies_of({1, 2, 3}, 100), with_outliers(uniform_cloud(500), 5)}) {
    check_searches<Vec3f>(backend, cloud);
    check_searches<Box<double, 3>>(backend, cloud);
    check_searches<Sphere<float, 2>>(backend, cloud);
    check_searches<Triangle<double, 2>>(backend, cloud);
    check_searches<Triangle3f>(backend, cloud);
  }
}

}  // namespace
}  // namespace mortree::test
