#include <cuda_runtime.h>

#include "support/brute_force.hpp"
#include "support/graph.hpp"
#include "support/trees.hpp"

namespace mortree::test {
namespace {

enum GateState { closed, opened, gave_up };

/// Gives up after some seconds, so that a call that waits for the stream fails and does not hang.
__device__ void wait_until_open(volatile int* state) {
  constexpr long long most_cycles = 5'000'000'000;
  const long long start = clock64();
  while (*state == closed) {
    if (clock64() - start > most_cycles) *state = gave_up;
  }
}

__global__ void wait_at_gate(volatile int* state) { wait_until_open(state); }

/// Each block has so much shared memory that no other can join it on its multiprocessor.
__global__ void hog_multiprocessors(volatile int* state, volatile int* arrived) {
  arrived[blockIdx.x] = 1;
  wait_until_open(state);
}

/// A kernel that is as slow as the test likes: it holds up a stream until the host lets it go.
class Gate {
 public:
  Gate() {
    REQUIRE(cudaMallocHost(&memory_, 1024 * sizeof(int)) == cudaSuccess);
    *state() = opened;
  }
  Gate(const Gate&) = delete;
  ~Gate() { cudaFreeHost(memory_); }

  void close(const Cuda& gpu) const {
    *state() = closed;
    wait_at_gate<<<1, 1, 0, gpu.stream()>>>(state());
  }

  /// Returns once it holds every multiprocessor but one.
  void hog(const Cuda& gpu) const {
    cudaDeviceProp card{};
    REQUIRE(cudaGetDeviceProperties(&card, 0) == cudaSuccess);
    const int blocks = std::min(card.multiProcessorCount - 1, 1023);
    const auto bytes = static_cast<int>(card.sharedMemPerBlockOptin);
    REQUIRE(cudaFuncSetAttribute(hog_multiprocessors, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 bytes) == cudaSuccess);
    volatile int* arrived = state() + 1;
    std::fill_n(arrived, blocks, 0);
    *state() = closed;
    hog_multiprocessors<<<blocks, 1, bytes, gpu.stream()>>>(state(), arrived);
    REQUIRE(cudaGetLastError() == cudaSuccess);
    while (*state() == closed && std::count(arrived, arrived + blocks, 1) < blocks) {
    }
  }

  /// Returns whether the stream was still held up.
  bool open() const {
    const bool held = *state() != gave_up;
    *state() = opened;
    return held;
  }

 private:
  volatile int* state() const { return static_cast<volatile int*>(memory_); }

  void* memory_ = nullptr;
};

__global__ void write_steps(Vec3f* positions, float y) {
  positions[threadIdx.x] = {static_cast<float>(threadIdx.x), y, 0};
}

/// Four points that a kernel writes, a tree over them and their list, all on one stream.
struct Pipeline {
  Stream stream{cudaStreamNonBlocking};
  Cuda gpu{stream.get()};
  Buffer<Vec3f, Cuda> positions{gpu, 4};
  Bvh<Vec3f, Cuda> tree{gpu, {1}};
  ListOutput<float, Cuda> list{gpu, 4, 6};

  void spoil() {
    overwrite(gpu, positions, std::vector<Vec3f>(4, {not_a_number, 0, 0}));
    overwrite(gpu, list.offsets, std::vector<Offset>(5, -2));
    overwrite(gpu, list.ids, std::vector<Index>(6, -2));
  }

  void queue(float y) {
    write_steps<<<1, 4, 0, gpu.stream()>>>(positions.data(), y);
    tree.rebuild(gpu, points(positions));
    tree.refit(gpu, points(positions));
    static_cast<void>(neighbors(gpu, tree, 1, list.spans()));
  }

  void check(float y) const {
    CHECK(stats(gpu, tree).bounds == Box3f{{0, y, 0}, {3, y, 0}});
    CHECK_SAME(list.read(gpu).rows, {{1}, {0, 2}, {1, 3}, {2}});
  }
};

GPU_TEST("a build and a query queue behind a slow kernel, and hold up no other stream") {
  const Gate gate;
  Pipeline slow;
  Pipeline quick;
  // The driver may wait for the device when it first loads a kernel.
  for (Pipeline* pipeline : {&slow, &quick}) {
    pipeline->queue(0);
    pipeline->check(0);
  }

  for (const float y : {1.0F, 2.0F}) {
    INFO("round ", y);
    slow.spoil();
    quick.spoil();
    gate.close(slow.gpu);
    slow.queue(y);
    quick.queue(-y);
    quick.check(-y);
    CHECK(gate.open());
    slow.check(y);
  }
}

GPU_TEST("large trees are built on two streams at once") {
  const Stream streams[] = {Stream(cudaStreamNonBlocking), Stream(cudaStreamNonBlocking)};
  const Cuda first(streams[0].get());
  const Cuda second(streams[1].get());
  const auto cloud = shapes_of<Vec3f>(with_outliers(uniform_cloud(700'000), 3));
  const auto mesh = shapes_of<Triangle3f>(uniform_cloud(600'000, 2));
  const Scene cloud_scene(first, cloud);
  const Scene mesh_scene(second, mesh);
  Bvh<Vec3f, Cuda> cloud_tree(first);
  Bvh<Triangle3f, Cuda> mesh_tree(second);
  for (int round = 0; round < 20; ++round) {
    cloud_tree.rebuild(first, cloud_scene.input());
    mesh_tree.rebuild(second, mesh_scene.input());
  }
  CHECK_FRESH(first, cloud_tree, cloud);
  CHECK_FRESH(second, mesh_tree, mesh);
}

GPU_TEST("the builders' queues drain while another kernel holds all but one multiprocessor") {
  const Gate gate;
  const Stream streams[] = {Stream(cudaStreamNonBlocking), Stream(cudaStreamNonBlocking)};
  const Cuda gpu(streams[0].get());
  const Cuda other(streams[1].get());
  const auto cloud = shapes_of<Vec3f>(with_outliers(uniform_cloud(400'000), 3));
  const Scene cloud_scene(gpu, cloud);
  const Scene mesh_scene(gpu, shapes_of<Triangle3f>(uniform_cloud(100'000, 2)));
  Bvh tree(gpu, cloud_scene.input());
  RayBvh high(gpu, mesh_scene.input(), Quality::high);
  RayBvh fast(gpu, mesh_scene.input(), Quality::fast);
  const auto build = [&] {
    tree.rebuild(gpu, cloud_scene.input());
    high.rebuild(gpu, mesh_scene.input());
    fast.rebuild(gpu, mesh_scene.input());
    gpu.synchronize();
  };
  // The driver may wait for the device when it first loads a kernel.
  build();
  const auto before = detail::host_copy(gpu, high);

  gate.hog(other);
  build();
  CHECK(gate.open());
  other.synchronize();
  CHECK_FRESH(gpu, tree, cloud);
  CHECK(same_bytes(detail::host_copy(gpu, high).nodes, before.nodes));
  CHECK_NOTHROW(detail::validate_arrays(detail::host_copy(gpu, fast)));
}

void check_replays(bool refits) {
  constexpr std::size_t count = 2500;
  const Stream stream(cudaStreamDefault);
  const Cuda gpu(stream.get());
  auto positions = to_backend(gpu, unit_steps(count));
  KnnOutput<float, Cuda> rows(gpu, count, 3);
  ListOutput<float, Cuda> list(gpu, count, 20 * count);
  Bvh<Vec3f, Cuda> tree(gpu);
  tree.reserve(gpu, count);
  if (refits) tree.rebuild(gpu, points(positions));

  const Graph step(gpu, [&] {
    if (refits) {
      tree.refit(gpu, points(positions));
    } else {
      tree.rebuild(gpu, points(positions));
    }
    knn(gpu, tree, 3, rows.ids, rows.distances);
    static_cast<void>(neighbors(gpu, tree, 0.05F, list.spans()));
  });

  for (const Cloud& cloud : {uniform_cloud(count), with_outliers(uniform_cloud(count - 3, 2), 3)}) {
    INFO(cloud.name);
    const auto moved = shapes_of<Vec3f>(cloud);
    overwrite(gpu, positions, moved);
    step.replay();
    const DistanceTable table(moved, moved);
    CHECK_HOLDS(gpu, tree, moved);
    CHECK_SAME(rows.read(gpu), table.nearest(3));
    CHECK_SAME(list.read(gpu), table.within(0.05F, Keep::others));
  }
}

GPU_TEST("a captured rebuild and queries answer for moved points") { check_replays(false); }

GPU_TEST("a captured refit and queries answer for moved points") { check_replays(true); }

GPU_TEST("a captured rebuild reads its count and skip flag, and reports faults, on replay") {
  const Stream stream(cudaStreamDefault);
  const Cuda gpu(stream.get());
  const auto cloud = shapes_of<Vec3f>(uniform_cloud(10'000));
  const auto positions = to_backend(gpu, cloud);
  auto count = filled<Index>(gpu, 1);
  auto skip = filled<Index>(gpu, 1);
  Bvh tree(gpu, points(positions));
  const Graph step(gpu, [&] { tree.rebuild(gpu, points(positions), {count, skip}); });
  const auto replay = [&](Index live, Index skipped) {
    overwrite(gpu, count, {live});
    overwrite(gpu, skip, {skipped});
    step.replay();
  };

  replay(3000, 0);
  replay(9000, 1);
  CHECK_FRESH(gpu, tree, std::vector<Vec3f>(cloud.begin(), cloud.begin() + 3000));
  replay(10'001, 0);
  CHECK_REFUSED("live count", tree.check(gpu));

  // The graph keeps its scratch when a larger build outgrows it.
  validate(gpu, tree_of(gpu, unit_steps(200'000)));
  replay(10'000, 0);
  CHECK_FRESH(gpu, tree, cloud);
}

GPU_TEST("a call that would allocate or wait is refused, and leaves the capture whole") {
  const Stream stream(cudaStreamDefault);
  const Cuda gpu(stream.get());
  const auto cloud = unit_steps(50'000);
  const auto positions = to_backend(gpu, cloud);
  Bvh tree(gpu, points(front(positions, 100)));
  Csr<float, Cuda> list;
  const Graph step(gpu, [&] {
    CHECK_FAILS(Error, "being captured", tree.check(gpu));
    CHECK_FAILS(Error, "being captured", neighbors(gpu, tree, 1, list));
    CHECK_FAILS(Error, "being captured", tree.rebuild(gpu, points(positions)));
    tree.rebuild(gpu, points(front(positions, 50)));
  });
  step.replay();
  CHECK_FRESH(gpu, tree, unit_steps(50));
}

}  // namespace
}  // namespace mortree::test
