#include <mortree/collide.hpp>

#include "support/solids.hpp"

// Mesh queries from a kernel of the test's own, and in a captured graph.
namespace mortree::test {
namespace {

template <class Backend>
void check_own_kernel(const Backend& backend) {
  const Faces<float> faces = torus_faces<float>(16, 8);
  const auto tree = tree_of(backend, faces);
  const Solid solid(backend, tree);
  auto queries = torus_probes<float>(200);
  queries[3].x = not_a_number;
  const auto stored = to_backend(backend, queries);
  auto closest = filled<ClosestPoint<float>>(backend, queries.size(), {-2, -2});
  auto distances = filled<float>(backend, queries.size());

  const SolidView<float> view = solid.view();
  const Vec3f* query = stored.data();
  ClosestPoint<float>* found = closest.data();
  float* distance = distances.data();
  for_each(backend, queries.size(), [=] MORTREE_HOST_DEVICE(Index i) {
    found[i] = closest_point(view.tree, query[i], 0.25F);
    distance[i] = signed_distance(view, query[i]);
  });
  CHECK_SAME(to_host(backend, closest), closest_to(backend, tree, queries, {0.25}));
  CHECK_SAME(to_host(backend, distances), signed_distances_to(backend, solid, queries));
}

SMALL_BACKEND_TEST("a kernel finds the closest points and signed distances of the batch calls") {
  check_own_kernel(Backend{});
}

#ifdef __CUDACC__
SMALL_GPU_TEST("mesh queries are captured with or without scratch, and follow the mesh") {
  cudaStream_t stream = nullptr;
  REQUIRE(cudaStreamCreate(&stream) == cudaSuccess);
  const Cuda gpu(stream);
  const Faces<float> before = torus_faces<float>(12, 6, {9, 0, 0});
  const Faces<float> after = torus_faces<float>(12, 6);
  const auto queries = torus_probes<float>(4200);
  const auto stored = to_backend(gpu, queries);
  const Scene moved(gpu, after);
  const auto fixed = tree_of(gpu, cube_faces<float>());

  const auto reference = tree_of(gpu, after);
  const auto expected = closest_to(gpu, reference, queries);
  Csr<float, Cuda> crossings;
  triangle_pairs(gpu, reference, fixed, crossings);
  REQUIRE(crossings.size() > 0);

  for (const bool has_scratch : {false, true}) {
    INFO("with scratch: ", has_scratch);
    const Cuda captured = has_scratch ? gpu : Cuda(stream);
    auto tree = tree_of(captured, before);
    Solid solid(captured, tree);
    auto closest = filled<ClosestPoint<float>>(gpu, queries.size());
    auto distances = filled<float>(gpu, queries.size());
    auto offsets = filled<Offset>(gpu, after.size() + 1);
    const std::size_t scratch = captured.scratch_bytes();

    cudaGraph_t graph = nullptr;
    cudaGraphExec_t replay = nullptr;
    const auto queue = [&] {
      tree.refit(captured, moved.input());
      solid.update(captured, tree);
      closest_points(captured, tree, points(stored), closest);
      signed_distances(captured, solid, points(stored), distances);
      static_cast<void>(triangle_pairs(captured, tree, fixed, {offsets}));
    };
    REQUIRE(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal) == cudaSuccess);
    CHECK_NOTHROW(queue());
    REQUIRE(cudaStreamEndCapture(stream, &graph) == cudaSuccess);
    REQUIRE(cudaGraphInstantiateWithFlags(&replay, graph, 0) == cudaSuccess);
    for (int run = 0; run < 2; ++run) REQUIRE(cudaGraphLaunch(replay, stream) == cudaSuccess);

    CHECK(captured.scratch_bytes() == scratch);
    CHECK_SAME(to_host(gpu, closest), expected);
    CHECK_SAME(to_host(gpu, distances), signed_distances_to(gpu, solid, queries));
    CHECK_SAME(to_host(gpu, offsets), to_host(gpu, crossings.offsets()));
    cudaGraphExecDestroy(replay);
    cudaGraphDestroy(graph);
  }
  cudaStreamDestroy(stream);
}
#endif

}  // namespace
}  // namespace mortree::test
