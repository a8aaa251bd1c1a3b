#include "support/edge_lists.hpp"
#include "support/graph.hpp"

namespace mortree::test {
namespace {

/// Keeps all that it gives until it is destroyed, as the pool of a framework's graph does.
class GraphMemory final : public CaptureSafeMemory {
 public:
  explicit GraphMemory(const Cuda& gpu) : block_(gpu, std::size_t{1} << 26) {}

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    const std::size_t start = (used_ + alignment - 1) / alignment * alignment;
    if (start + bytes > block_.size()) throw std::bad_alloc();
    used_ = start + bytes;
    return block_.data() + start;
  }
  void do_deallocate(void* /*block*/, std::size_t /*bytes*/, std::size_t /*alignment*/) override {}
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  Buffer<char, Cuda> block_;
  std::size_t used_ = 0;
};

GPU_TEST("a graph of edges follows its points, cells and starts, with no call before its capture") {
  const Stream stream(cudaStreamDefault);
  const Cuda plain(stream.get());
  GraphMemory memory(plain);
  const Cuda gpu(stream.get(), &memory);
  Random random(1);
  for (const Index size : {60, 2400}) {
    for (const bool has_radii : {false, true}) {
      World world = filled_cell(random, {}, cube(std::cbrt(size)), static_cast<std::size_t>(size));
      world.starts = {0, 20, size};
      world.has_cells_in_memory = true;
      Question question{1.25};
      if (has_radii) question.radii.assign(world.points.size(), 1.25);
      Stored<Vec3f, Cuda> stored(plain, world);
      const StoredQuestion<Vec3f, Cuda> asked(plain, question);
      EdgeBuffers<Vec3f, Cuda> buffers(plain, 20 * world.points.size());
      const Graph step(gpu, [&] {
        neighbor_list(gpu, stored.input(), asked.radius, buffers.spans());
        gpu.release_scratch();
      });

      World bad = world;
      bad.points[5].x = inf;
      stored.replace(plain, bad);
      step.replay();
      CHECK_REFUSED("point 5", gpu.synchronize());
      CHECK(buffers.read(plain).count == -1);
      for (int replay = 0; replay < 2; ++replay) {
        world = strained(random, jiggled(random, world, 0.5), 0.05);
        world.starts[1] += 7;
        stored.replace(plain, world);
        step.replay();
        CHECK(unordered_difference(buffers.read(plain).rows(world.points.size()),
                                   brute_force_pairs(world, question)) == "");
        gpu.poll();
      }
    }
  }
}

GPU_TEST("a graph of a search of clouds follows their points") {
  const Stream stream(cudaStreamDefault);
  const Cuda gpu(stream.get());
  for (const std::size_t size : {100U, 10'000U}) {
    auto stored = to_backend(gpu, unit_steps(size));
    KnnOutput<float, Cuda> rows(gpu, size, 2);
    auto picks = filled<Index>(gpu, 4);
    const auto queue = [&] {
      knn(gpu, clouds(points(stored), 2), 2, {rows.ids, rows.distances});
      farthest_points(gpu, clouds(points(stored), 2), picks);
    };
    queue();
    const Graph step(gpu, queue);
    std::vector<Vec3f> moved = unit_steps(size);
    moved[size - 3].y = 1e6;
    overwrite(gpu, stored, moved);
    step.replay();
    const auto half = static_cast<Index>(size / 2);
    CHECK_SAME(to_host(gpu, picks), std::vector<Index>{0, half - 1, 0, half - 3});
    CHECK(to_host(gpu, rows.ids)[2 * (size - 2) + 1] == half - 1);
  }
}

}  // namespace
}  // namespace mortree::test
