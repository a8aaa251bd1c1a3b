#include "neighbors/recording.hpp"

// The batch calls that hand pairs to the caller's code: filters and for_each_neighbor.
namespace mortree::test {
namespace {

template <class Backend>
void check_functors(const Backend& backend, const World& world, int leaf_size, Question question) {
  INFO(world.name, "; ", describe(question));
  const Stored<Vec3f, Backend> stored(backend, world);
  const Bvh tree(backend, stored.input(), {leaf_size});
  const World named = question.options.tree_order
                          ? reordered(world, to_host(backend, tree.permutation(backend)))
                          : world;
  const RawList filtered = list_for(backend, tree, stored, question, question.sieve);
  CHECK(fault_in_list(filtered, question, brute_force_pairs(named, question)) == "");

  question.sieve = {};
  question.options.max_neighbors.reset();
  const EntryRows expected = brute_force_pairs(named, question);
  const StoredQuestion<Vec3f, Backend> asked(backend, question);
  const auto visit = [&](const auto& function) {
    if (!question.probes) {
      return for_each_neighbor(backend, tree, asked.radius, function, question.options);
    }
    for_each_neighbor(backend, tree, asked.probes.input(), asked.radius, function,
                      question.options);
  };
  Recording<Vec3f, Backend> recording(backend, expected);
  visit(recording.function());
  CHECK(recording.fault() == "");
  auto sums = filled<Offset>(backend, expected.size(), unwritten);
  visit(sum_into(sums, Weight{}));
  CHECK_SAME(to_host(backend, sums), weights_of(expected));
}

BACKEND_TEST("filtered lists, for_each_neighbor and sum_into match brute force") {
  const Backend backend;
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    INFO("seed ", seed);
    Random random(seed);
    const World world = draw_any_world(random, {}, 200);
    std::optional<World> probes;
    if (seed % 4 == 0) probes = draw_probes(random, world, seed % 40 == 0 ? 4200 : 50);
    Question question = draw_question(random, world, probes, 10'000);
    question.sieve.period = one_of(random, {1, 2, 3, 3, 50, 50});
    check_functors(backend, world, draw_leaf_size(random), question);
  }
}

SMALL_BACKEND_TEST("each form of filtered list and of for_each_neighbor is right") {
  const Backend backend;
  Random random(1);
  const World open = jiggled(random, {std::vector<Vec3d>(140)}, 2.5);
  for (const World& world : {open, World{open.points, {cube(5)}}}) {
    Question question{1.5};
    question.sieve.period = 3;
    check_functors(backend, world, 32, question);
    question.store = Store::ids;
    check_functors(backend, world, 32, question);
    question.uses_tree = false;
    check_functors(backend, world, 32, question);
    question.uses_tree = true;
    question.options.max_neighbors = 4;
    check_functors(backend, world, 32, question);
    question.probes = draw_probes(random, world, 10);
    check_functors(backend, world, 32, question);
  }
}

BACKEND_TEST("for_each_neighbor refuses a cap, and sums of the wrong size") {
  const Backend backend;
  const auto tree = tree_of(backend, unit_steps(4));
  auto sums = filled<Offset>(backend, 4);
  CHECK_REFUSED("max_neighbors",
                for_each_neighbor(backend, tree, 1, sum_into(sums, Weight{}), {false, false, 2}));
  CHECK_REFUSED("sums", for_each_neighbor(backend, tree, 1, sum_into(front(sums, 3), Weight{})));
}

}  // namespace
}  // namespace mortree::test
