#include <atomic>
#include <functional>
#include <future>

#include "support/rays.hpp"
#include "support/solids.hpp"

#ifdef MORTREE_HAS_CUDA
#include "support/graph.hpp"
#endif

// What would be a wrong answer is thrown by the next blocking call.
namespace mortree::test {
namespace {

template <class Backend>
Buffer<Vec3f, Backend> with_a_nan(const Backend& backend) {
  return to_backend(backend, on_x_axis({0, 1, not_a_number}));
}

SMALL_BACKEND_TEST(
    "each kind of blocking call throws the fault of any owner on its back end, once") {
  const Backend backend;
  const auto bad = with_a_nan(backend);
  Bvh<Vec3f, Backend> tree(backend);
  const auto other = tree_of(backend, unit_steps(3));
  const ParticleSet<Vec3f, Backend> set(backend, {}, 1);
  KnnOutput<float, Backend> rows(backend, 3, 1);
  Csr<float, Backend> list;
  const std::function<void()> blocking_calls[] = {
      [&] { backend.synchronize(); },
      [&] { to_host(backend, rows.ids); },
      [&] { to_backend(backend, unit_steps(1)); },
      [&] { other.bounds(backend); },
      [&] { neighbors(backend, other, 1, list); },
      [&] { cluster(backend, other, 1, rows.ids); },
      [&] { set.template read<ParticleId>(backend, "id"); },
      [&] { compact_indices(backend, Buffer<std::uint8_t, Backend>{}, rows.ids); }};
  for (const auto& block : blocking_calls) {
    CHECK_REFUSED("point 2 has a coordinate that is not finite", tree.rebuild(backend, points(bad));
                  knn(backend, tree, 1, rows.ids, rows.distances); block());
    CHECK_NOTHROW(block());
    CHECK_NOTHROW(tree.check(backend));
  }
}

SMALL_BACKEND_TEST("a fault outlives its owner, its scratch and a temporary back end") {
  const Backend backend;
  const auto bad = with_a_nan(backend);
  CHECK_REFUSED("point 2", Bvh<Vec3f, Backend>(backend).rebuild(backend, points(bad));
                backend.release_scratch(); backend.synchronize());
  Bvh<Vec3f, Backend> tree(backend);
  CHECK_REFUSED("point 2", tree.rebuild(Backend{}, points(bad)); backend.synchronize());
  auto offsets = filled<Offset>(backend, 4);
  CHECK_REFUSED("point 2", static_cast<void>(neighbors(backend, points(bad), 1, {offsets}));
                backend.synchronize());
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

BACKEND_TEST("a box with sides at infinity finds the contents of its slab") {
  const Backend backend;
  const Cloud cloud{"", uniform_cloud(200).points, 0.1};
  const auto check = [&](auto shape) {
    const auto tree = tree_of(backend, shapes_of<decltype(shape)>(cloud));
    const auto contents = [&](float far) {
      const std::vector<Box3f> slabs{{{-far, 0.3F, -far}, {far, 0.4F, far}},
                                     {{0.5F, -far, -far}, {far, 0.5F, 0.5F}}};
      Csr<float, Backend> list;
      overlaps(backend, tree, boxes(to_backend(backend, slabs)), list);
      return to_host(backend, list.ids());
    };
    CHECK(contents(4).size() > 20);
    CHECK_SAME(contents(inf), contents(4));
    CHECK_SAME(contents(std::numeric_limits<float>::max()), contents(4));
    CHECK(contents(not_a_number).empty());
  };
  check(Vec3f{});
  check(Box3f{});
  check(Sphere3f{});
  check(Triangle3f{});
}

BACKEND_TEST("a half list with a radius for each point does not depend on their order") {
  const Backend backend;
  const auto positions = to_backend(backend, unit_steps(2));
  const Bvh tree(backend, points(positions));
  Csr<float, Backend> own, given;
  for (const std::vector<float>& each : {std::vector{2.0F, 0.1F}, std::vector{0.1F, 2.0F}}) {
    const auto stored = to_backend(backend, each);
    neighbors(backend, tree, radii(stored), own, {/*half=*/true});
    neighbors(backend, tree, points(positions), radii(stored), given, {/*half=*/true});
    CHECK_SAME(to_host(backend, own.ids()), {1});
    CHECK_SAME(to_host(backend, given.ids()), {1});
  }
}

Faces<float> cube_moved_by(float x, std::size_t copies = 1) {
  Faces<float> faces;
  for (std::size_t copy = 0; copy < copies; ++copy) {
    const Vec3f way{x, 2 * static_cast<float>(copy), 0};
    for (const auto& [a, b, c] : cube_faces<float>()) faces.push_back({a + way, b + way, c + way});
  }
  return faces;
}

SMALL_BACKEND_TEST("a solid whose tree has changed or gone throws until it is updated") {
  const Backend backend;
  auto tree = tree_of(backend, cube_moved_by(0));
  Solid solid(backend, tree);
  const auto depth = [&](float x) {
    return signed_distances_to(backend, solid, {{x + 0.5F, 0.5F, 0.5F}})[0];
  };
  const auto check_followed = [&](float x) {
    CHECK_REFUSED("update the solid", depth(x));
    CHECK_REFUSED("update the solid", stats(backend, solid));
    solid.update(backend, tree);
    CHECK(depth(x) == -0.5F);
  };
  tree.refit(backend, Scene(backend, cube_moved_by(5)).input());
  check_followed(5);
  tree.rebuild(backend, Scene(backend, cube_moved_by(9)).input());
  check_followed(9);
  tree.rebuild(backend, Scene(backend, cube_moved_by(2, 30)).input());
  check_followed(2);
  tree = tree_of(backend, cube_moved_by(7));
  check_followed(7);
  const auto moved = std::move(tree);
  CHECK(depth(7) == -0.5F);
}

SMALL_BACKEND_TEST(
    "a scene whose tree has changed throws until it is rebuilt, and then follows it") {
  const Backend backend;
  auto bystander = ray_tree_of(backend, cube_moved_by(-20));
  auto mesh = ray_tree_of(backend, cube_moved_by(0));
  const auto instances = filled<Instance<float>>(backend, 1);
  mortree::Scene<float, Backend> scene(backend, {mesh.view()}, instances);
  const auto hits = [&](float x) {
    return static_cast<bool>(first_hits(backend, scene, {{{x + 0.3F, 0.4F, -1}, {0, 0, 1}}})[0]);
  };
  const auto check_followed = [&](float x) {
    CHECK_REFUSED("rebuild the scene", hits(x));
    scene.rebuild(backend, instances);
    CHECK(hits(x));
    CHECK_FALSE(hits(0));
  };
  bystander.refit(backend, Scene(backend, cube_moved_by(-30)).input());
  CHECK(hits(0));
  mesh.refit(backend, Scene(backend, cube_moved_by(5)).input());
  check_followed(5);
  mesh.rebuild(backend, Scene(backend, cube_moved_by(9)).input());
  check_followed(9);
  mesh.rebuild(backend, Scene(backend, cube_moved_by(2, 30)).input());
  check_followed(2);

  mesh = ray_tree_of(backend, cube_moved_by(7));
  CHECK_REFUSED("rebuild the scene", hits(7));
  CHECK_REFUSED("geometry 0 of the scene was destroyed", scene.rebuild(backend, instances));
}

#ifdef MORTREE_HAS_CUDA
GPU_TEST("each owner's fault is thrown, and only on the back end that changed it") {
  const Stream streams[] = {Stream(cudaStreamNonBlocking), Stream(cudaStreamNonBlocking)};
  const Cuda gpu(streams[0].get()), other(streams[1].get());
  const auto bad = with_a_nan(gpu);
  const auto all_bad = filled<Vec3f>(gpu, 3'000'000, {inf, 0, 0});
  Bvh<Vec3f, Cuda> first(other);
  Bvh second(gpu, points(filled<Vec3f>(gpu, all_bad.size())));
  other.synchronize();
  first.rebuild(gpu, points(bad));
  second.refit(gpu, points(all_bad));
  REQUIRE(cudaDeviceSynchronize() == cudaSuccess);
  CHECK_NOTHROW(other.synchronize());
  CHECK_REFUSED("point 0", second.check(gpu));
  CHECK_REFUSED("point 2", gpu.synchronize());
  CHECK_NOTHROW(gpu.synchronize());
}

GPU_TEST("a change by a replayed graph is seen by a solid, a scene and an older graph") {
  const Stream stream(cudaStreamDefault);
  const Cuda gpu(stream.get());
  auto faces = to_backend(gpu, cube_moved_by(0));
  Bvh tree(gpu, triangles(faces));
  RayBvh mesh(gpu, triangles(faces));
  Solid solid(gpu, tree);
  const Graph change(gpu, [&] {
    tree.rebuild(gpu, triangles(faces));
    mesh.refit(gpu, triangles(faces));
  });
  const Graph follow(gpu, [&] { solid.update(gpu, tree); });
  const mortree::Scene<float, Cuda> scene(gpu, {mesh.view()}, filled<Instance<float>>(gpu, 1));
  Faces<float> mixed = cube_moved_by(3);
  for (const bool is_replayed : {true, false}) {
    for (std::size_t i = is_replayed ? 0 : 1; i < mixed.size(); i += 3)
      std::swap(mixed[i].a, mixed[i].b);
    overwrite(gpu, faces, mixed);
    change.replay();
    CHECK_REFUSED("update the solid", signed_distances_to(gpu, solid, {{3.5F, 0.5F, 0.5F}}));
    CHECK_REFUSED("rebuild the scene", first_hits(gpu, scene, {{{}, {0, 0, 1}}}));
    is_replayed ? follow.replay() : solid.update(gpu, tree);
    CHECK(signed_distances_to(gpu, solid, {{3.5F, 0.5F, 0.5F}})[0] == -0.5F);
  }

  const auto positions = to_backend(gpu, unit_steps(100));
  Bvh cloud(gpu, points(positions));
  cloud.rebuild(gpu, points(front(positions, 10)));
  KnnOutput<float, Cuda> rows(gpu, 10, 1);
  const Graph query(gpu, [&] { knn(gpu, cloud, 1, rows.ids, rows.distances); });
  cloud.rebuild(gpu, points(positions));
  CHECK_REFUSED("larger size", query.replay(); gpu.synchronize());
}

GPU_TEST("repeated calls start no capture, so another thread can wait for the device") {
  const Stream stream(cudaStreamNonBlocking);
  const Cuda gpu(stream.get());
  const auto positions = to_backend(gpu, unit_steps(2000));
  const auto faces = to_backend(gpu, cube_moved_by(0));
  std::atomic<bool> is_done{false};
  auto waiter = std::async(std::launch::async, [&] {
    int failures = 0;
    while (!is_done) failures += cudaDeviceSynchronize() != cudaSuccess ? 1 : 0;
    return failures;
  });
  const auto work = [&] {
    Bvh tree(gpu, points(positions));
    RayBvh mesh(gpu, triangles(faces));
    VerletList list(gpu, points(positions), 1.5F, 0.5F);
    ParticleSet<Vec3f, Cuda> set(gpu, {}, 100);
    auto offsets = filled<Offset>(gpu, positions.size() + 1);
    for (int turn = 0; turn < 4; ++turn) {
      tree.rebuild(gpu, points(positions));
      mesh.rebuild(gpu, triangles(faces));
      list.update(gpu, points(positions));
      set.update(gpu);
      static_cast<void>(neighbors(gpu, points(positions), 1, {offsets}));
    }
    gpu.synchronize();
  };
  for (int round = 0; round < 10; ++round) CHECK_NOTHROW(work());
  is_done = true;
  CHECK(waiter.get() == 0);
}

GPU_TEST("threads can share a back end on the per-thread stream") {
  const Cuda gpu(cudaStreamPerThread);
  const auto agrees = [&](std::size_t count) {
    const auto positions = to_backend(gpu, shapes_of<Vec3f>(uniform_cloud(count, count)));
    Bvh tree(gpu, points(positions));
    const auto expected = to_host(gpu, tree.permutation(gpu));
    bool is_same = true;
    for (int turn = 0; turn < 20; ++turn) {
      tree.rebuild(gpu, points(positions));
      is_same &= to_host(gpu, tree.permutation(gpu)) == expected;
    }
    return is_same;
  };
  std::vector<std::future<bool>> threads;
  for (const std::size_t count : {500'000U, 400'000U, 300'000U}) {
    threads.push_back(std::async(std::launch::async, agrees, count));
  }
  for (auto& thread : threads) CHECK(thread.get());
}

GPU_TEST("a back end refuses to work while another device than its own is current") {
  const Cuda gpu;
  const auto positions = to_backend(gpu, unit_steps(3));
  // With one GPU, the only way for the two to differ.
  ++detail::Access::workspace(gpu).device();
  CHECK_FAILS(Error, "call cudaSetDevice", Bvh(gpu, points(positions)));
}
#endif

}  // namespace
}  // namespace mortree::test
