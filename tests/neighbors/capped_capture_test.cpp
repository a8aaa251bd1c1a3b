#include "support/graph.hpp"
#include "support/subject.hpp"

namespace mortree::test {
namespace {

GPU_TEST("a captured capped list with no tree outlives calls on larger and other inputs") {
  const Stream stream(cudaStreamDefault);
  const Cuda gpu(stream.get());
  Random random(1);
  World world = jiggled(random, {std::vector<Vec3d>(300), {cube(8)}}, 4);
  Question question{2.5, {false, false, 5}};
  question.room = 1500;
  Stored<Vec3f, Cuda> stored(gpu, world);
  ListBuffers<Vec3f, Cuda> list(gpu, world.points.size(), *question.room, store_all);
  const auto queue = [&] {
    static_cast<void>(neighbors(gpu, stored.input(), 2.5F, list.spans(), question.options));
  };
  queue();
  const Graph step(gpu, queue);

  for (const std::size_t others : {200U, 5000U}) {
    const auto line = to_backend(gpu, unit_steps(others));
    Csr<float, Cuda> chain;
    neighbors(gpu, points(line), 9.0F, chain, question.options);
    CHECK(chain.size() == 5 * others);

    world = jiggled(random, world, 0.5);
    stored.replace(gpu, world);
    list.clear(gpu);
    step.replay();
    CHECK(fault_in_list(list.read(gpu), question, brute_force_pairs(world, question)) == "");
  }
}

}  // namespace
}  // namespace mortree::test
