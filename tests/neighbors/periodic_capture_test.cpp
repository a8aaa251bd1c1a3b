#include "support/graph.hpp"
#include "support/subject.hpp"

namespace mortree::test {
namespace {

GPU_TEST("a captured build and queries follow cells that change in device memory") {
  const Stream stream(cudaStreamDefault);
  const Cuda gpu(stream.get());
  Random random(1);
  const std::vector<Vec3d> cloud = jiggled(random, {std::vector<Vec3d>(500)}, 4).points;
  for (World world : {World{cloud, {cube(8)}, {}, {}, true},
                      World{cloud, {cube(3), cube(1), cube(8)}, {0, 30, 30, 500}}}) {
    Question question{1.5};
    question.room = 20'000;
    Stored<Vec3f, Cuda> stored(gpu, world);
    Bvh tree(gpu, stored.input());
    KnnOutput<float, Cuda> nearest(gpu, cloud.size(), 5);
    auto labels = filled<Index>(gpu, cloud.size());
    auto groups = filled<Index>(gpu, 1);
    ListBuffers<Vec3f, Cuda> by_tree(gpu, cloud.size(), *question.room, store_all);
    ListBuffers<Vec3f, Cuda> by_cells(gpu, cloud.size(), *question.room, store_all);
    // A cell list has no reserve: its first call grows the scratch.
    neighbors(gpu, stored.input(), 1.5F, by_cells.spans()).check(gpu);

    for (const bool refits : {false, true}) {
      const Graph step(gpu, [&] {
        refits ? tree.refit(gpu, stored.input()) : tree.rebuild(gpu, stored.input());
        static_cast<void>(neighbors(gpu, tree, 1.5F, by_tree.spans()));
        static_cast<void>(neighbors(gpu, stored.input(), 1.5F, by_cells.spans()));
        knn(gpu, tree, 5, nearest.ids, nearest.distances);
        cluster(gpu, tree, 0.75F, labels, groups, {3});
      });
      for (int turn = 0; turn < 3; ++turn) {
        INFO(world.system_count(), " systems, refit ", refits, ", turn ", turn);
        world = scattered(random, jiggled(random, strained(random, world, 0.05), 0.5), turn);
        stored.replace(gpu, world);
        by_tree.clear(gpu);
        by_cells.clear(gpu);
        step.replay();
        const EntryRows pairs = brute_force_pairs(world, question);
        CHECK(fault_in_list(by_tree.read(gpu), question, pairs) == "");
        CHECK(fault_in_list(by_cells.read(gpu), question, pairs) == "");
        CHECK_SAME(widened(nearest.read(gpu)), brute_force_nearest(world, {}, 5, {}));
        CHECK_SAME(to_host(gpu, labels), brute_force_clusters(world, 0.75, 3));
      }

      World flat = world;
      flat.cells.back().vectors[2] = {};
      stored.replace(gpu, flat);
      step.replay();
      CHECK_REFUSED("singular", tree.check(gpu));
      CHECK_REFUSED("singular", gpu.synchronize());
      CHECK(by_cells.read(gpu).offsets.back() < 0);
      stored.replace(gpu, world);
      tree.rebuild(gpu, stored.input());
    }
  }
}

GPU_TEST("many separate queries can be captured with no scratch to sort them in") {
  const Stream stream(cudaStreamDefault);
  const Cuda gpu(stream.get());
  Random random(2);
  const World world = jiggled(random, {std::vector<Vec3d>(64), {cube(4)}}, 2);
  Question question{0.75, {}, draw_probes(random, world, 50'000)};
  question.room = 200'000;
  const std::size_t rows = question.probes->points.size();
  const Bvh tree(gpu, Stored<Vec3f, Cuda>(gpu, world).input());
  const Stored<Vec3f, Cuda> probes(gpu, *question.probes);
  ListBuffers<Vec3f, Cuda> list(gpu, rows, *question.room, store_all);
  KnnOutput<float, Cuda> nearest(gpu, rows, 2);
  const Graph step(gpu, [&] {
    static_cast<void>(neighbors(gpu, tree, probes.input(), 0.75F, list.spans()));
    knn(gpu, tree, probes.input(), 2, nearest.ids, nearest.distances);
  });
  step.replay();
  CHECK(fault_in_list(list.read(gpu), question, brute_force_pairs(world, question)) == "");
  CHECK_SAME(widened(nearest.read(gpu)), brute_force_nearest(world, question.probes, 2, {}));
}

GPU_TEST("a repeated build or cell list follows a cell that is passed by value") {
  const Cuda gpu;
  Random random(3);
  World world = jiggled(random, {std::vector<Vec3d>(216), {cube(6)}}, 3);
  Question question{1.25};
  question.room = 5000;
  Stored<Vec3f, Cuda> stored(gpu, world);
  Bvh<Vec3f, Cuda> tree(gpu);
  ListBuffers<Vec3f, Cuda> list(gpu, world.points.size(), *question.room, store_all);
  for (int turn = 0; turn < 9; ++turn) {
    INFO("turn ", turn);
    world = turn % 3 == 0 ? strained(random, world, 0.05) : scattered(random, world, 1);
    stored.replace(gpu, world);
    const EntryRows pairs = brute_force_pairs(world, question);
    list.clear(gpu);
    neighbors(gpu, stored.input(), 1.25F, list.spans()).check(gpu);
    CHECK(fault_in_list(list.read(gpu), question, pairs) == "");
    tree.rebuild(gpu, stored.input());
    list.clear(gpu);
    neighbors(gpu, tree, 1.25F, list.spans()).check(gpu);
    CHECK(fault_in_list(list.read(gpu), question, pairs) == "");
  }
}

}  // namespace
}  // namespace mortree::test
