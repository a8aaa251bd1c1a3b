#include <functional>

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
