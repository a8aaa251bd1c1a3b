#include "support/subject.hpp"

namespace mortree::test {
namespace {

BACKEND_TEST("queries on a few periodic points match brute force, out to several cells") {
  const Backend backend;
  for (std::uint64_t seed = 0; seed < 150; ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const Space space = draw_space(random);
    const auto size = one_of<std::size_t>(random, {0, 1, 2, 3, 8, 27, 33, 64});
    const World world = draw_world(random, space, {size});
    check_drawn_queries(random, *subject_of(backend, world, draw_leaf_size(random)), 6, 3000);
  }
}

BACKEND_TEST("queries on hundreds of periodic points match brute force") {
  const Backend backend;
  for (std::uint64_t seed = 1000; seed < 1040; ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const Space space = draw_space(random);
    const World world = draw_world(random, space, {one_of<std::size_t>(random, {128, 129, 343})});
    check_drawn_queries(random, *subject_of(backend, world, draw_leaf_size(random)), 6);
  }
}

BACKEND_TEST("queries on thousands of periodic points match brute force") {
  const Backend backend;
  for (std::uint64_t seed = 2000; seed < 2005; ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const World world = draw_world(random, {seed != 2004, seed == 2003 ? 2 : 3}, {2197});
    check_drawn_queries(random, *subject_of(backend, world, draw_leaf_size(random)), 3, 200'000);
  }
}

BACKEND_TEST("enough separate queries to be sorted match brute force, in cells and batches") {
  const Backend backend;
  for (std::uint64_t seed = 3000; seed < 3010; ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const Space space = draw_space(random);
    World world = draw_world(
        random, space, seed % 2 == 0 ? std::vector<std::size_t>{150} : draw_small_sizes(random));
    if (seed == 3000) world.cells.clear();
    const auto subject = subject_of(backend, world, draw_leaf_size(random));
    const World probes = draw_probes(random, world, 4200);
    for (int turn = 0; turn < 2; ++turn) {
      check_list(*subject, draw_question(random, world, probes, 60'000));
    }
    check_nearest(*subject, probes, one_of(random, {1, 5, 20}), {one_in(random, 2)});
  }
}

BACKEND_TEST("queries on small batches match brute force") {
  const Backend backend;
  for (std::uint64_t seed = 4000; seed < 4060; ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const Space space = draw_space(random);
    const World world = draw_world(random, space, draw_small_sizes(random));
    check_drawn_queries(random, *subject_of(backend, world, draw_leaf_size(random)), 6, 10'000);
  }
}

/// The tree is valid, each system has its own slots, and a new CPU back end builds the same.
void check_topology(const Subject& subject, int leaf_size) {
  const World& world = subject.world();
  INFO(world.name, "; leaves of ", leaf_size);
  const auto fresh = subject_of(Cpu(), world, leaf_size);
  CHECK_SAME(subject.links(), fresh->links());
  std::vector<Index> ids = subject.permutation();
  CHECK_SAME(ids, fresh->permutation());
  for (std::size_t system = 0; system < world.system_count(); ++system) {
    std::sort(ids.data() + world.begin(system), ids.data() + world.end(system));
  }
  CHECK_SAME(ids, first_ids(world.points.size()));
}

BACKEND_TEST("a batch of large or many systems keeps each in its slots, and matches brute force") {
  const Backend backend;
  std::vector<std::size_t> many(3000);
  for (std::size_t i = 0; i < many.size(); ++i) many[i] = i * i % 5;
  const std::vector<std::size_t> kinds[] = {
      {0, 2047, 1, 128}, {3, 2048, 0, 0}, {129, 2049}, std::vector<std::size_t>(100, 50), many,
      {0, 0, 0}};
  Random random(5000);
  for (const auto& sizes : kinds) {
    const World world = draw_world(random, {}, sizes);
    const int leaf_size = draw_leaf_size(random);
    const auto subject = subject_of(backend, world, leaf_size);
    check_topology(*subject, leaf_size);
    check_drawn_queries(random, *subject, 3, 100'000);
  }
}

BACKEND_TEST("a system that shares a leaf with earlier ones in the same place finds only its own") {
  const Backend backend;
  Random random(5001);
  for (int turn = 0; turn < 8; ++turn) {
    World world{{}, {}, {0}};
    for (int system = 0; system < 9; ++system) {
      world.starts.push_back(world.starts.back() + one_of(random, {1, 1, 3, 130, 200}));
    }
    world.points.resize(static_cast<std::size_t>(world.starts.back()));
    if (turn % 2 == 0) world.cells = {cube(6)};
    world = jiggled(random, world, 3);
    const auto subject = subject_of(backend, world, turn < 4 ? 32 : 13);
    check_nearest(*subject, {}, 8);
    check_list(*subject, {1});
    check_clusters(*subject, 0.75, 3);
  }
}

BACKEND_TEST("batches with piles and outliers have the same tree on both back ends") {
  const Backend backend;
  for (std::uint64_t seed = 6000; seed < 6040; ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const Space space = draw_space(random);
    std::vector<std::size_t> sizes = draw_small_sizes(random);
    sizes[0] = one_of<std::size_t>(random, {0, 1, 2047, 2048, 2049, 5000});
    sizes.push_back(one_of<std::size_t>(random, {0, 1, 2047, 2048, 2049, 9000}));
    World world = draw_world(random, space, sizes);
    // A pile that runs across systems, and a point that leaves all others in one key.
    const std::size_t pile = random.below(world.points.size());
    if (one_in(random, 2)) std::fill_n(world.points.begin(), pile, Vec3d{});
    if (world.cells.empty()) world.points[pile].x = 0x1p50;
    const int leaf_size = draw_leaf_size(random);
    check_topology(*subject_of(backend, world, leaf_size), leaf_size);
  }
}

BACKEND_TEST("one tree follows refits, reserves and rebuilds from every kind of input") {
  const Backend backend;
  for (std::uint64_t seed = 7000; seed < 7006; ++seed) {
    Random random(seed);
    const Space space = draw_space(random);
    const int leaf_size = draw_leaf_size(random);
    const auto subject = subject_of(backend, {{}, {}, {}, space}, leaf_size);
    for (int turn = 0; turn < 8; ++turn) {
      INFO("seed ", seed, ", turn ", turn);
      const std::vector<std::size_t> single{one_of<std::size_t>(random, {0, 5, 100, 100, 300})};
      World world =
          draw_world(random, space, one_in(random, 2) ? single : draw_small_sizes(random));
      if (one_in(random, 4)) world.cells.clear();
      subject->rebuild(world);
      if (one_in(random, 3)) subject->reserve(world.points.size() * 2 + random.below(3000));
      check_topology(*subject, leaf_size);
      check_drawn_queries(random, *subject, 1, 5000);

      if (one_in(random, 2)) world = jiggled(random, world, world.spacing);
      if (one_in(random, 2)) world = strained(random, world, 0.1);
      if (one_in(random, 2)) world = scattered(random, world, 3);
      subject->refit(world);
      CHECK_NOTHROW(subject->links());
      check_drawn_queries(random, *subject, 1, 5000);

      // A skipped rebuild keeps the old cells and wraps too.
      subject->rebuild(scattered(random, strained(random, world, 0.2), 5), {}, true);
      check_drawn_queries(random, *subject, 1, 5000);
    }
  }
}

BACKEND_TEST("a rebuild of periodic points or a batch takes only the live ones") {
  const Backend backend;
  for (std::uint64_t seed = 8000; seed < 8012; ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const World live = draw_world(
        random, {}, seed % 2 == 0 ? std::vector<std::size_t>{150} : draw_small_sizes(random));
    World padded = live;
    padded.points.resize(live.points.size() + 70, {not_a_number, 0, 0});
    const auto subject = subject_of(backend, World{});
    subject->rebuild(padded, static_cast<Index>(live.points.size()));
    if (seed % 3 == 0) subject->refit(padded);

    const Question question{telling_radius(random, live, 1.5 * live.spacing)};
    EntryRows rows = brute_force_pairs(live, question);
    rows.resize(padded.points.size());
    CHECK(fault_in_list(subject->list(question), question, rows) == "");
    Nearest<double> nearest = brute_force_nearest(live, {}, 3, {});
    nearest.ids.resize(3 * padded.points.size(), no_id);
    nearest.distances.resize(nearest.ids.size(), inf);
    CHECK_SAME(subject->nearest({}, 3, {}), nearest);
    std::vector<Index> labels = brute_force_clusters(live, question.radius, 3);
    labels.resize(padded.points.size(), no_id);
    CHECK_SAME(subject->labels(question.radius, 3), labels);
  }
}

SMALL_BACKEND_TEST("each form of list, kNN and clustering is right in open space, cells, batches") {
  const Backend backend;
  Random random(9000);
  const World cell = draw_world(random, {}, {140});
  const World open = jiggled(random, {std::vector<Vec3d>(140)}, 2.5);
  const World systems{open.points, {cube(1), cube(5), cube(1.5), cube(2)}, {0, 0, 130, 131, 140}};
  for (const World& world : {cell, systems, open}) {
    const auto subject = subject_of(backend, world);
    const World probes = draw_probes(random, world, 20);
    const double radius = telling_radius(random, world, 1.6 * world.spacing);
    for (const Store store : {Store::ids, store_all}) {
      Question question{radius};
      question.store = store;
      for (const bool is_capped : {false, true}) {
        if (is_capped) question.options.max_neighbors = 5;
        for (const bool uses_tree : {false, true}) {
          question.uses_tree = uses_tree;
          check_list(*subject, question);
        }
      }
    }
    check_list(*subject, {radius, {}, probes});
    check_list(*subject,
               {0, {}, {}, std::vector<double>(world.points.size(), radius / 2), Combine::sum});
    for (const int k : {1, 8, 16, 32, 64, 65}) check_nearest(*subject, {}, k);
    check_nearest(*subject, probes, 3);
    for (const Index min_points : {1, 12}) check_clusters(*subject, radius, min_points);

    subject->refit(jiggled(random, world, world.spacing));
    const World many = draw_probes(random, world, 4100);
    check_list(*subject, {radius / 4, {}, many});
    check_nearest(*subject, many, 1);
  }
}

}  // namespace
}  // namespace mortree::test
