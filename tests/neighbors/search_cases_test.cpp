#include "neighbors/recording.hpp"
#include "support/answers.hpp"

// The header-only searches in batches and cells, and their displacements.
namespace mortree::test {
namespace {

/// Searches through a view, one query at a time.
struct SearchView {
  static constexpr int k = 3;

  BvhView<Vec3f> tree;
  const Vec3f* queries;
  const Index* systems;
  float radius;
  Record<float, 3> record;
  Index* ids;
  float* distances;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const BvhView<Vec3f> part = tree.system(systems[i]);
    for_each_within(part, queries[i], radius, [&](Neighbor<float> neighbor) {
      record({i, neighbor.id, neighbor.distance_squared, {}, {}});
    });
    const Offset first = Offset{i} * k;
    find_nearest(part, queries[i], k, ids + first, distances + first);
    for (Offset at = first; at < first + k; ++at) distances[at] = detail::root(distances[at]);
  }
};

SMALL_BACKEND_TEST("searches through a view see one system, and its images") {
  const Backend backend;
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    Random random(seed);
    const World world = draw_any_world(random, {}, 100);
    INFO("seed ", seed, "; ", world.name);
    const World probes = draw_probes(random, world, 20);
    const double radius = telling_radius(random, world, 1.5 * world.spacing);
    std::vector<Index> systems;
    for (std::size_t system = 0; system < probes.system_count(); ++system) {
      systems.resize(probes.end(system), static_cast<Index>(system));
    }
    EntryRows expected = brute_force_pairs(world, {radius, {}, probes});
    for (auto& row : expected) {
      for (Entry& entry : row) entry = {entry.j, {}, entry.distance};
    }

    const Bvh tree(backend, Stored<Vec3f, Backend>(backend, world).input());
    const auto queries = to_backend(backend, shapes_of<Vec3f>({"", probes.points}));
    const auto stored_systems = to_backend(backend, systems);
    Recording<Vec3f, Backend> recording(backend, expected);
    KnnOutput<float, Backend> output(backend, systems.size(), SearchView::k);
    for_each(
        backend, systems.size(),
        SearchView{tree.view(), queries.data(), stored_systems.data(), static_cast<float>(radius),
                   recording.function(), output.ids.data(), output.distances.data()});
    CHECK(recording.fault() == "");
    CHECK_SAME(widened(output.read(backend)),
               brute_force_nearest(world, probes, SearchView::k, {}));
  }
}

enum class Search { within, nearest, overlap, traverse };

/// Adds up 2^id over what a search around one point finds.
template <class Shape>
struct SearchOnce {
  BvhView<Shape> tree;
  Search search;
  Vec3f point;
  Index* bits;
  Vec3f* way;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    const auto add = [&](Index id) { *bits += 1 << id; };
    if (search == Search::within) {
      for_each_within(tree, point, 1.25F, [&](const PlacedNeighbor<float, 3>& found) {
        add(found.id);
        *way = found.displacement;
      });
    } else if (search == Search::nearest) {
      for_each_nearest<1>(tree, point, [&](Neighbor<float> found) { add(found.id); });
    } else if (search == Search::overlap) {
      for_each_overlap(tree, {point - Vec3f{1, 1, 1}, point + Vec3f{1, 1, 1}}, add);
    } else {
      traverse(
          tree, [](Index, const Box3f&) { return true; }, [&](Index id, const Shape&) { add(id); });
    }
  }
};

template <class Backend, class Shape>
Index searched(const Backend& backend, const BvhView<Shape>& tree, Search search,
               const Vec3f& point = {}, Vec3f* way = nullptr) {
  auto bits = filled<Index>(backend, 1);
  auto ways = filled<Vec3f>(backend, 1);
  for_each(backend, 1, SearchOnce<Shape>{tree, search, point, bits.data(), ways.data()});
  if (way != nullptr) *way = to_host(backend, ways)[0];
  return to_host(backend, bits)[0];
}

SMALL_BACKEND_TEST("a search in a batch's view takes one system, and throws without one") {
  const Backend backend;
  const auto positions = to_backend(backend, on_x_axis({0, 1, 0.5F, 3}));
  const auto starts = to_backend(backend, std::vector<Index>{0, 2, 4});
  const Bvh tree(backend, batch(points(positions), starts));
  for (const Search search : {Search::within, Search::nearest, Search::overlap}) {
    CHECK(searched(backend, tree.view().system(1), search) == 0b0100);
    for (const auto& view : {tree.view(), tree.view().system(2), tree.view().system(-1)}) {
      CHECK_REFUSED("needs one of its systems", searched(backend, view, search));
    }
  }
  CHECK(searched(backend, tree.view().system(1), Search::traverse) == 0b1100);
  CHECK(searched(backend, tree.view(), Search::traverse) == 0b1111);
}

SMALL_BACKEND_TEST("a periodic search that cannot be made throws") {
  const Backend backend;
  const auto positions = to_backend(backend, on_x_axis({0, 3}));
  Bvh tree(backend, points(positions));
  const auto open_view = tree.view();
  tree.rebuild(backend, periodic(points(positions), orthogonal_cell(Vec3f{4, 4, 4})));
  CHECK_REFUSED("another kind", searched(backend, open_view, Search::within));
  CHECK_REFUSED("not periodic", searched(backend, tree.view(), Search::overlap));

  const Vec3f far{280'000, 0, 0};
  CHECK(searched(backend, tree.view(), Search::within, far / 2) == 0b11);
  CHECK_REFUSED("65536 cells", searched(backend, tree.view(), Search::within, far));
  CHECK_REFUSED("65536 cells", searched(backend, tree.view(), Search::nearest, far));
  for (const std::size_t count : {1U, 5000U}) {
    const auto queries = filled<Vec3f>(backend, count, far);
    KnnOutput<float, Backend> rows(backend, count, 1);
    Csr<float, Backend> list;
    CHECK_REFUSED("65536 cells", knn(backend, tree, points(queries), 1, rows.ids, rows.distances);
                  backend.synchronize());
    CHECK_REFUSED("65536 cells", neighbors(backend, tree, points(queries), 1, list));
  }
}

template <class Shape, class Backend>
void check_way(const Backend& backend, const Shape& shape, const Vec3f& point, const Vec3f& way) {
  const auto tree = tree_of<Shape>(backend, {shape});
  Vec3f found{};
  REQUIRE(searched(backend, tree.view(), Search::within, point, &found) == 1);
  CHECK(length(found - way) < 1e-6F);
  Csr<float, Backend> list(Store::displacements);
  neighbors(backend, tree, points(filled<Vec3f>(backend, 1, point)), 2, list);
  CHECK_SAME(to_host(backend, list.displacements()), {found});
}

BACKEND_TEST("a displacement leads to the nearest point of a triangle, a sphere or a box") {
  const Backend backend;
  check_way(backend, unit_triangle, {0.2F, 0.2F, 0.3F}, {0, 0, -0.3F});
  check_way(backend, unit_triangle, {1, 1, 0.5F}, {-0.5F, -0.5F, -0.5F});
  check_way(backend, Triangle3f{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}, {}, Vec3f{1, 1, 1} / 3);
  check_way(backend, Sphere3f{{0, 0, 0}, 2}, {0, 1.8F, 2.4F}, {0, -0.6F, -0.8F});
  check_way(backend, Sphere3f{{0, 0, 0}, 2}, {0, 1, 0}, {});
  check_way(backend, Box3f{{0, 0, 0}, {1, 1, 1}}, {1.5F, 0.5F, -1}, {-0.5F, 0, 1});
}

struct WaysToNeighbors {
  BvhView<Vec3f> tree;
  Vec3f* displacements;
  Vec3i* shifts;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    for_each_within(tree, {10.5F, 1, 1}, 2, [&](const PlacedNeighbor<float, 3>& neighbor) {
      displacements[neighbor.id] = neighbor.displacement;
      shifts[neighbor.id] = neighbor.shift;
    });
  }
};

SMALL_BACKEND_TEST("a ball gives the way to each image, on the coordinates as given") {
  const Backend backend;
  const auto positions =
      to_backend(backend, std::vector<Vec3f>{{9.5F, 1, 1}, {1, 1, 21}, {5, 5, 5}});
  const Bvh tree(backend, periodic(points(positions), orthogonal_cell({10.0F, 10.0F, 10.0F})));
  auto displacements = filled<Vec3f>(backend, 3);
  auto shifts = filled<Vec3i>(backend, 3);
  for_each(backend, 1, WaysToNeighbors{tree.view(), displacements.data(), shifts.data()});
  CHECK(to_host(backend, displacements) == std::vector<Vec3f>{{-1, 0, 0}, {0.5F, 0, 0}, {}});
  CHECK(to_host(backend, shifts) == std::vector<Vec3i>{{}, {1, 0, -2}, {}});
}

}  // namespace
}  // namespace mortree::test
