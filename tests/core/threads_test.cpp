#include <atomic>
#include <future>

#include "core/every_query.hpp"
#include "support/trees.hpp"

#ifdef MORTREE_HAS_CUDA
#include "support/graph.hpp"
#endif

// Host threads that share trees, back ends and the device.
namespace mortree::test {
namespace {

BACKEND_TEST("host threads may share a back end") {
  const Backend backend;
  const auto build_repeatedly = [&](const std::vector<Vec3f>& cloud) {
    const auto stored = to_backend(backend, cloud);
    Bvh<Vec3f, Backend> tree(backend);
    std::string faults;
    for (int round = 0; round < 10; ++round) {
      tree.rebuild(backend, points(stored));
      faults += fault_in(host_copy(backend, tree), cloud);
    }
    return faults;
  };
  auto other_thread = std::async(std::launch::async, build_repeatedly, unit_steps(30'000));
  CHECK(build_repeatedly(shapes_of<Vec3f>(uniform_cloud(20'000))) == "");
  CHECK(other_thread.get() == "");
}

/// Runs `work(backend)` with a back end, and on the GPU a stream, of its own.
template <class Backend, class Work>
bool on_own_backend(const Work& work) {
#ifdef MORTREE_HAS_CUDA
  if constexpr (std::is_same_v<Backend, Cuda>) {
    const Stream stream(cudaStreamNonBlocking);
    return work(Cuda(stream.get()));
  } else
#endif
  {
    return work(Cpu(2));
  }
}

/// Each thread checks `holds(backend, turn)` for so many turns, from its own number on. Two of them
/// share the back end that built the trees.
template <class Backend, class Holds>
void check_in_threads(const Backend& owner, int count, int turns, const Holds& holds) {
  std::vector<std::future<bool>> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int thread = 0; thread < count; ++thread) {
    const auto work = [&, thread](const Backend& backend) {
      bool agrees = true;
      for (int turn = thread; turn < thread + turns; ++turn) agrees &= holds(backend, turn);
      return agrees;
    };
    threads.push_back(std::async(std::launch::async, [&, thread, work] {
      return thread < 2 ? work(owner) : on_own_backend<Backend>(work);
    }));
  }
  for (auto& thread : threads) CHECK(thread.get());
}

BACKEND_TEST("many threads and streams query the same trees at once") {
  const Inputs<Backend> in;
  const Bvh cloud(in.owner, in.in_cell());
  const Bvh mesh(in.owner, in.torus.input());
  const Solid solid(in.owner, mesh);
  const RayBvh ray_tree(in.owner, in.torus.input());
  const auto ask = [&](const Backend& backend, int turn) {
    if (turn % 3 == 0) return query_points(backend, in, cloud);
    return turn % 3 == 1 ? query_mesh(backend, in, mesh, solid) : query_rays(backend, in, ray_tree);
  };
  const Digest expected[] = {ask(in.owner, 0), ask(in.owner, 1), ask(in.owner, 2)};

  check_in_threads(in.owner, 8, 9, [&](const Backend& backend, int turn) {
    return ask(backend, turn) == expected[turn % 3];
  });
}

BACKEND_TEST("a query's fault is thrown to whoever made it, and to no one else") {
  const Inputs<Backend> in;
  const Bvh cloud(in.owner, in.in_cell());
  const auto is_refused = [&](const Backend& backend, float radius, bool as_list) {
    Csr<float, Backend> list;
    Buffer<Index, Backend> labels(backend, cloud.size());
    const auto ask = [&] {
      as_list ? neighbors(backend, cloud, radius, list)
              : void(cluster(backend, cloud, radius, labels));
    };
    return unexpected_outcome<InputError>("too many images", ask).empty();
  };

  check_in_threads(in.owner, 6, 24, [&](const Backend& backend, int turn) {
    const bool is_bad = turn % 2 == 0;
    return is_refused(backend, is_bad ? 1e4F : 0.02F, turn % 4 < 2) == is_bad;
  });
}

#ifdef MORTREE_HAS_CUDA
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
#endif

}  // namespace
}  // namespace mortree::test
