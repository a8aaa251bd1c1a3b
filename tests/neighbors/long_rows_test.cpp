#include "neighbors/recording.hpp"
#include "support/brute_force.hpp"
#include "support/watched_memory.hpp"
#ifdef MORTREE_HAS_CUDA
#include "support/graph.hpp"
#endif

// Rows that pass the budget of their walk, nodes that are counted whole, and rows that a cap cuts.
namespace mortree::test {
namespace {

/// So many points in the unit cube.
World cube_of_points(std::size_t count, std::vector<Cell3d> cells = {}) {
  return {uniform_cloud(count).points, std::move(cells)};
}

/// A short radius for each row, but `wide` for those in `rows`.
Question with_wide_rows(std::size_t count, std::initializer_list<std::size_t> rows, double wide) {
  Question question;
  question.radii.assign(count, 0.0625);
  for (const std::size_t row : rows) question.radii[row] = wide;
  return question;
}

template <class Backend>
RawList checked_list(const Backend& backend, const World& world, const Question& question) {
  INFO(world.points.size(), " points, ", world.cells.size(), " cells; ", describe(question));
  const Stored<Vec3f, Backend> stored(backend, world);
  const Bvh tree(backend, stored.input());
  const World named = question.options.tree_order
                          ? reordered(world, to_host(backend, tree.permutation(backend)))
                          : world;
  RawList list = question.sieve.period != 0
                     ? list_for(backend, tree, stored, question, question.sieve)
                     : list_for(backend, tree, stored, question);
  CHECK(fault_in_list(list, question, brute_force_pairs(named, question)) == "");
  return list;
}

/// A function gets the pairs of `list` in the same order, and a sum has them all.
template <class Backend>
void check_calls(const Backend& backend, const World& world, const Question& question,
                 const RawList& list) {
  const Stored<Vec3f, Backend> stored(backend, world);
  const Bvh tree(backend, stored.input());
  const StoredQuestion<Vec3f, Backend> asked(backend, question);
  const auto visit = [&](const auto& function) {
    question.probes ? for_each_neighbor(backend, tree, asked.probes.input(), asked.radius, function)
                    : for_each_neighbor(backend, tree, asked.radius, function);
  };
  EntryRows rows;
  for (std::size_t row = 0; row + 1 < list.offsets.size(); ++row) {
    rows.emplace_back(list.entries.begin() + list.offsets[row],
                      list.entries.begin() + list.offsets[row + 1]);
  }
  Recording<Vec3f, Backend> recording(backend, rows);
  visit(recording.function());
  CHECK(recording.fault() == "");
  CHECK_SAME(recording.ids(), each(list.entries, &Entry::j));
  auto sums = filled<Offset>(backend, rows.size(), unwritten);
  visit(sum_into(sums, Weight{}));
  CHECK_SAME(to_host(backend, sums), weights_of(rows));
}

/// The list is right, and its rows, and the calls for them, are in the order of a lone walk.
template <class Backend>
void check_in_order(const Backend& backend, const World& world, const Question& question) {
  const RawList list = checked_list(backend, world, question);
  const Cpu cpu;
  const Stored<Vec3f, Cpu> stored(cpu, world);
  const Bvh tree(cpu, stored.input());
  const World& queries = question.probes ? *question.probes : world;
  std::vector<Index> ids;
  for (std::size_t row = 0; row < queries.points.size(); ++row) {
    const auto radius = static_cast<float>(question.radii[row]);
    for_each_within(
        tree.view(), resized<Vec3f>(queries.points[row]), radius, [&](const auto& found) {
          const bool is_itself = found.id == static_cast<Index>(row) && found.shift == Vec3i{};
          if (question.probes || !is_itself) ids.push_back(found.id);
        });
  }
  CHECK_SAME(each(list.entries, &Entry::j), ids);
  if (question.store == store_all) check_calls(backend, world, question, list);
}

World rounded_to_float(World world) {
  for (Vec3d& point : world.points) point = world.space.rounded(point);
  return world;
}

SMALL_BACKEND_TEST("a few wide radii give rows in the order of a lone walk") {
  const Backend backend;
  const World open = rounded_to_float(cube_of_points(2500));
  Question question = with_wide_rows(2500, {0, 7, 2499}, 2);
  check_in_order(backend, open, question);
  question.store = Store::ids;
  check_in_order(backend, open, question);
  question.combine = Combine::sum;
  checked_list(backend, open, question);
  check_in_order(backend, rounded_to_float(cube_of_points(700, {cube(1)})),
                 with_wide_rows(700, {3}, 1.75));
}

BACKEND_TEST("a few queries with long rows give them in the order of a lone walk") {
  const Backend backend;
  Random random(2);
  const World open = rounded_to_float(cube_of_points(40'000));
  const World wrapped = scattered(random, rounded_to_float(cube_of_points(3000, {cube(1)})), 2);
  const World tiny = rounded_to_float(cube_of_points(5, {cube(1)}));
  for (const auto& [world, wide] : {std::pair{open, 0.75}, {open, 4}, {wrapped, 1.5}, {tiny, 11}}) {
    Question question = with_wide_rows(40, {1, 38}, wide);
    question.radii[20] = static_cast<float>(wide / 4);
    question.probes = rounded_to_float(cube_of_points(40));
    check_in_order(backend, world, question);
  }
}

SMALL_BACKEND_TEST("a long row among many lone walks keeps its order") {
  const Backend backend;
  // Queries share no walks if the tree has over eight points for each, or if it is of other shapes.
  constexpr std::size_t rows = 20'000;
  const auto shapes = shapes_of<Box<float, 3>>(uniform_cloud(3000));
  const auto tree = tree_of(backend, shapes);
  std::vector<Vec3f> centers(rows, {9, 9, 9});
  centers[5] = centers[rows - 1] = {0.5, 0.5, 0.5};
  const auto queries = to_backend(backend, centers);
  CsrFor<Vec3f, Backend> list;
  neighbors(backend, tree, points(queries), 2.0F, list);
  const std::vector<Index> row = to_host(backend, tree.permutation(backend));
  std::vector<Index> expected = row;
  expected.insert(expected.end(), row.begin(), row.end());
  CHECK_SAME(to_host(backend, list.ids()), expected);

  EntryRows lengths(rows);
  lengths[5] = lengths[rows - 1] = std::vector<Entry>(row.size());
  Recording<Vec3f, Backend> recording(backend, lengths);
  for_each_neighbor(backend, tree, points(queries), 2.0F, recording.function());
  CHECK_SAME(recording.ids(), expected);
}

BACKEND_TEST("one row of many images among the tree's own keeps its order") {
  const Backend backend;
  check_in_order(backend, rounded_to_float(cube_of_points(9, {cube(1)})),
                 with_wide_rows(9, {4}, 9));
}

BACKEND_TEST("long rows are right under every option") {
  const Backend backend;
  for (std::uint64_t seed = 0; seed < 48; ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const bool has_probes = seed % 3 == 0;
    const bool is_periodic = seed % 2 == 0;
    const std::size_t size = (has_probes ? 12 : 1) * (is_periodic ? 500 : 2200);
    World world = cube_of_points(size);
    if (one_in(random, 3)) std::fill_n(world.points.begin() + 20, 150, world.points[0]);
    if (is_periodic) world.cells = {cube(1)};
    if (one_in(random, 4)) world.starts = {0, 11, 11, static_cast<Index>(size)};
    world = scattered(random, rounded_to_float(world), one_of(random, {0, 1}));

    const std::size_t rows = has_probes ? 40 : size;
    Question question = with_wide_rows(rows, {5, random.below(rows), rows - 1},
                                       is_periodic ? 1.25 : one_of(random, {0.875, 2.0}));
    if (has_probes) {
      question.probes = rounded_to_float(cube_of_points(rows));
      if (!world.starts.empty()) question.probes->starts = {0, 3, 4, 40};
    } else {
      question.combine = one_of(random, {Combine::gather, Combine::max, Combine::sum});
    }
    question.options = {one_in(random, 3), one_in(random, 3)};
    if (one_in(random, 3)) question.options.max_neighbors = one_of(random, {5, 900, 100'000});
    question.sieve.period = one_of(random, {0, 0, 0, 1, 3});
    question.store = one_of(random, {store_all, Store::ids, Store::distances});
    if (one_in(random, 4)) question.room = one_of<std::size_t>(random, {0, 9000, 200'000});
    checked_list(backend, world, question);
  }
}

BACKEND_TEST("a radius that covers whole nodes counts them exactly") {
  const Backend backend;
  // The corners of the lattice's nodes fall exactly on these radii.
  World lattice{shuffled_lattice(11, 1).points};
  for (const double radius : {7.0, 9.0, 18.0}) {
    for (const NeighborOptions& options : {NeighborOptions{}, {true}, {true, true}}) {
      Question question{radius, options};
      question.room = 0;
      checked_list(backend, lattice, question);
    }
  }
}

BACKEND_TEST("a pile of duplicates is counted without its pairs") {
  const Backend backend;
  constexpr Offset size = 200'000;
  const auto tree = tree_of(backend, std::vector<Vec3f>(size, {1, 2, 3}));
  auto offsets = filled<Offset>(backend, size + 1);
  CHECK(neighbors(backend, tree, 0.0F, {offsets}).needed(backend) == size * (size - 1));
}

CPU_TEST("a list that cannot fit is refused before it is counted") {
  WatchedMemory<Cpu> memory;
  const Cpu cpu = memory.backend();
  constexpr std::size_t size = 70'000;
  const auto positions = shapes_of<Vec3f>(uniform_cloud(size));
  const auto tree = tree_of(cpu, positions);
  memory.most_bytes = 100'000'000;
  CsrFor<Vec3f, Cpu> list(Store::distances);
  CHECK_FAILS(OutOfMemory, "a list of more than", neighbors(cpu, tree, 0.4F, list));
  CHECK_FAILS(OutOfMemory, "a list of more than", neighbors(cpu, tree, 2.0F, list, {true}));
  CHECK_FAILS(OutOfMemory, "a list of more than", neighbors(cpu, points(positions), 0.4F, list));
  const std::vector<Box3f> regions(size, {{0, 0, 0}, {1, 1, 1}});
  CHECK_FAILS(OutOfMemory, "a list of more than", overlaps(cpu, tree, boxes(regions), list));
  CHECK(list.size() == 0);

  // Long rows in the sample do not stand for all rows.
  std::vector<float> widths(size);
  for (std::size_t row = 0; row < size; row += 1000) widths[row] = 2;
  neighbors(cpu, tree, radii(widths), list);
  CHECK(list.size() == 70 * (size - 1));
}

#ifdef __linux__
CPU_TEST("a list larger than the host's memory is refused, whatever the system would grant") {
  const Cpu cpu;
  const auto tree = tree_of(cpu, std::vector<Vec3f>(2'000'000));
  CsrFor<Vec3f, Cpu> list(store_all);
  CHECK_FAILS(OutOfMemory, "the host has", neighbors(cpu, tree, 1.0F, list));
}
#endif

BACKEND_TEST("a cap keeps the nearest where a kNN cannot find them") {
  const Backend backend;
  Random random(4);
  World piled = cube_of_points(900);
  std::fill_n(piled.points.begin() + 100, 300, piled.points[0]);
  World batched{piled.points, {cube(1)}};
  batched.starts = {0, 5, 70, 900};
  World shifted{piled.points, {cube(1)}};
  for (std::size_t i = 0; i < 900; i += 2) shifted.points[i].x += 3;
  for (const World& given : {piled, shifted, scattered(random, batched, 1)}) {
    const World world = rounded_to_float(given);
    for (const Index most : {1, 32, 33, 128, 129, 400}) {
      Question question{0.625, {true, false, most}};
      question.store = Store::distances | Store::shifts;
      checked_list(backend, world, question);
      question.options.half = false;
      question.radii.assign(900, 0.25);
      question.radii[7] = question.radii[150] = 0.5;
      question.combine = most % 2 == 0 ? Combine::sum : Combine::max;
      checked_list(backend, world, question);
    }
  }
}

SMALL_BACKEND_TEST("a cap in a wide radius keeps the nearest, by each way to find them") {
  const Backend backend;
  Random random(3);
  World piled = cube_of_points(300);
  std::fill_n(piled.points.begin() + 100, 60, piled.points[0]);
  const World lattice{shuffled_lattice(6, 0.125).points, {cube(0.75)}};
  for (const World& given : {piled, lattice, scattered(random, {piled.points, {cube(1)}}, 1),
                             cube_of_points(3, {cube(0.125)})}) {
    const World world = rounded_to_float(given);
    for (const NeighborOptions& options : {NeighborOptions{false, false, 7},
                                           {true, false, 7},
                                           {false, true, 7},
                                           {false, false, 600}}) {
      Question question{0.625, options};
      checked_list(backend, world, question);
      question.store = Store::distances;
      question.radii.assign(world.points.size(), 0.625);
      question.radii[1] = 0.125;
      checked_list(backend, world, question);
    }
  }
}

BACKEND_TEST("a cap keeps the nearest for sorted queries") {
  const Backend backend;
  for (const World& world : {cube_of_points(200), cube_of_points(200, {cube(1)})}) {
    for (const Index period : {0, 3}) {
      Question question{0.375, {false, false, 5}, rounded_to_float(cube_of_points(4200))};
      question.sieve.period = period;
      checked_list(backend, rounded_to_float(world), question);
    }
  }
}

BACKEND_TEST("a large cap on short rows takes no memory for their padding") {
  const Backend backend;
  const auto tree = tree_of(backend, unit_steps(5000));
  CsrFor<Vec3f, Backend> list;
  neighbors(backend, tree, 1.0F, list, {false, false, 4000});
  CHECK(list.size() == 9998);
  CHECK(backend.scratch_bytes() < 4'000'000);
}

template <class Shape, class Backend>
void check_wide_queries(const Backend& backend) {
  INFO(name_of<Shape>());
  using T = ScalarOf<Shape>;
  using Point = VecOf<Shape>;
  const auto shapes = shapes_of<Shape>(uniform_cloud(std::is_same_v<Backend, Cpu> ? 30'000 : 5000));
  const auto tree = tree_of(backend, shapes);
  std::vector<BoxOf<Shape>> regions;
  std::vector<Point> centers;
  for (const double side : {0.01, 0.3, 0.9, 3.0}) {
    regions.push_back({resized<Point>(Vec3d{-1, 0, 0}), resized<Point>(Vec3d{side, side, side})});
    centers.push_back(regions.back().max);
  }
  const auto sorted_rows = [&](const auto& list) {
    const auto offsets = to_host(backend, list.offsets());
    const auto ids = to_host(backend, list.ids());
    Rows rows;
    for (std::size_t row = 0; row + 1 < offsets.size(); ++row) {
      rows.emplace_back(ids.data() + offsets[row], ids.data() + offsets[row + 1]);
      std::sort(rows.back().begin(), rows.back().end());
    }
    return rows;
  };
  CsrFor<Shape, Backend> list;
  const auto stored_regions = to_backend(backend, regions);
  overlaps(backend, tree, boxes(stored_regions), list);
  CHECK_SAME(sorted_rows(list), brute_force_overlaps(shapes, regions));
  const auto stored_centers = to_backend(backend, centers);
  neighbors(backend, tree, points(stored_centers), T(1), list);
  CHECK_SAME(sorted_rows(list), DistanceTable(shapes, centers).within(1).rows);
}

SMALL_BACKEND_TEST("wide boxes and balls among other shapes match brute force") {
  const Backend backend;
  check_wide_queries<Vec3f>(backend);
  check_wide_queries<Box<double, 3>>(backend);
  check_wide_queries<Sphere<float, 2>>(backend);
  check_wide_queries<Triangle3f>(backend);
}

#ifdef MORTREE_HAS_CUDA
GPU_TEST("many long rows are counted as on the CPU") {
  const auto offsets = [](const auto& backend, const World& world, const Question& question) {
    using Backend = std::decay_t<decltype(backend)>;
    const Stored<Vec3f, Backend> stored(backend, world);
    return list_for(backend, Bvh(backend, stored.input(), {4}), stored, question).offsets;
  };
  Random random(5);
  World piled = cube_of_points(50'000);
  std::fill_n(piled.points.begin(), 9000, piled.points[0]);
  World batched{piled.points, {cube(1)}};
  batched.starts = {0, 40, 30'001, 50'000};
  for (const World& given : {piled, scattered(random, batched, 1)}) {
    const World world = rounded_to_float(given);
    for (const double radius : {0.0, 0.03125, 0.375, 0.875}) {
      Question question{radius, {radius == 0.375, radius == 0.375}};
      question.store = Store::ids;
      question.room = 0;
      if (radius == 0 && !world.cells.empty()) continue;
      INFO(describe(question));
      CHECK_SAME(offsets(Cuda{}, world, question), offsets(Cpu{}, world, question));
    }
  }
}

GPU_TEST("a captured list follows radii that become wide") {
  const Stream stream(cudaStreamDefault);
  const Cuda gpu(stream.get());
  const World world = rounded_to_float(cube_of_points(6000));
  const Stored<Vec3f, Cuda> stored(gpu, world);
  const Bvh tree(gpu, stored.input());
  auto widths = filled<float>(gpu, 6000);
  ListBuffers<Vec3f, Cuda> list(gpu, 6000, 100'000, store_all);
  const Graph step(gpu,
                   [&] { static_cast<void>(neighbors(gpu, tree, radii(widths), list.spans())); });
  for (Question question : {with_wide_rows(6000, {1, 99}, 2), with_wide_rows(6000, {}, 0),
                            with_wide_rows(6000, {5000}, 0.75)}) {
    question.room = 100'000;
    overwrite(gpu, widths, std::vector<float>(question.radii.begin(), question.radii.end()));
    list.clear(gpu);
    step.replay();
    CHECK(fault_in_list(list.read(gpu), question, brute_force_pairs(world, question)) == "");
  }
}
#endif

}  // namespace
}  // namespace mortree::test
