#include "support/subject.hpp"

// Cells that are skewed, long or away from the origin, and points that leave them.
namespace mortree::test {
namespace {

Cell3d tilted_by(double tilt) { return {{{1, 0, 0}, {tilt, 1, 0}, {tilt, tilt, 1}}}; }

/// The points of a tree in the order of their ids, as it holds them.
template <class Backend>
std::vector<Vec3f> held_by_id(const Backend& backend, const Bvh<Vec3f, Backend>& tree) {
  const auto ids = to_host(backend, tree.permutation(backend));
  const auto held = to_host(backend, tree.primitives(backend));
  std::vector<Vec3f> by_id(held.size());
  for (std::size_t slot = 0; slot < held.size(); ++slot) by_id.data()[ids[slot]] = held[slot];
  return by_id;
}

std::vector<Vec3f> in_float(const World& world) {
  std::vector<Vec3f> positions(world.points.size());
  for (std::size_t i = 0; i < positions.size(); ++i) positions[i] = resized<Vec3f>(world.points[i]);
  return positions;
}

BACKEND_TEST("a skewed cell gives its answers and shifts in the caller's vectors") {
  const Backend backend;
  const Cell3d cells[] = {tilted_by(2.25),
                          tilted_by(-5),
                          {{{7, 3, 1}, {5, 2, 1}, {2, 1, 1}}},
                          {{{40, 9.3, 0}, {0, 0.5, 0}, {0, 0, 0.5}}},
                          {{{1, 0, 0.5}, {6.5, 1, 3}, {0, 0, 1}}, {true, true, false}}};
  Random random(16'000);
  for (const Cell3d& cell : cells) {
    for (const std::size_t size : {1U, 5U, 150U}) {
      const World world = filled_cell(random, draw_space(random), cell, size);
      INFO("a cell with x of ", cell.vectors[1].x, ", and ", size, " points");
      const auto subject = subject_of(backend, world, draw_leaf_size(random));
      check_drawn_queries(random, *subject, 6, 3000);
      subject->refit(scattered(random, jiggled(random, world, 0.1), 2));
      check_drawn_queries(random, *subject, 3, 3000);
    }
  }
}

BACKEND_TEST("in a skewed cell, half lists and caps choose among images by the caller's shifts") {
  const Backend backend;
  const World world{{{0, 0, 0}, {0.5, 0.5, 0.5}}, {{{{3, -4, 0}, {-2, 3, 0}, {1, -5, 1}}}}};
  const auto subject = subject_of(backend, world);
  for (const bool uses_tree : {true, false}) {
    for (const int most : {0, 3, 11}) {
      Question question{1.5};
      question.uses_tree = uses_tree;
      question.store = store_all;
      question.options.half = most != 11;
      if (most != 0) question.options.max_neighbors = most;
      check_list(*subject, question);
    }
  }
}

BACKEND_TEST("a cell tilted by thousands of vectors has the neighbours of its upright form") {
  const Backend backend;
  Random random(16'001);
  World world = filled_cell(random, {false, 3}, cube(1), 200);
  // In multiples of 2^-10, shifts round in neither cell.
  for (Vec3d& point : world.points) {
    for (int axis = 0; axis < 3; ++axis) point[axis] = std::floor(point[axis] * 1024) / 1024;
  }
  const Nearest<double> upright = brute_force_nearest(world, {}, 8, {});
  world.cells[0].vectors[1].x = 5000;
  CHECK_SAME(subject_of(backend, world)->nearest({}, 8, {}), upright);
}

BACKEND_TEST("a long box and a thin one match brute force") {
  const Backend backend;
  Random random(16'002);
  for (const Vec3d& sides : {Vec3d{1e5, 1, 1}, Vec3d{30, 30, 0.2}}) {
    World world = filled_cell(random, {}, orthogonal_cell(sides), 300);
    for (std::size_t i = 0; i < 200; ++i)
      world.points[i].x = world.space.rounded(sides.x * (1 - 1e-4 * random.between(0, 1)));
    for (std::size_t i = 200; i < 300; ++i)
      world.points[i].x = world.space.rounded(random.between(0, 5));
    const auto subject = subject_of(backend, world);
    for (const int k : {1, 8}) check_nearest(*subject, {}, k, {false, 3});
    check_list(*subject, {0.7});
  }
}

BACKEND_TEST("a build leaves the points of a box as given, wherever the box lies") {
  const Backend backend;
  Random random(16'003);
  for (const Vec3d& corner : {Vec3d{}, Vec3d{-0.5, -0.5, -0.5}, Vec3d{0.37, -7.81, 300}}) {
    const World world = jiggled(random, filled_cell(random, {}, cube(3), 500, corner), 0.02);
    const Stored<Vec3f, Backend> stored(backend, world);
    CHECK_SAME(held_by_id(backend, Bvh(backend, stored.input())), in_float(world));
    check_drawn_queries(random, *subject_of(backend, world), 3);
  }
}

BACKEND_TEST("a refit keeps a point beside its leaf, whether or not the caller wraps it") {
  const Backend backend;
  Random random(16'004);
  const World built = filled_cell(random, {}, cube(1), 600);
  const World moved = jiggled(random, built, 0.03);
  World wrapped = moved;
  for (Vec3d& point : wrapped.points) {
    for (int axis = 0; axis < 3; ++axis)
      point[axis] = wrapped.space.rounded(point[axis] - std::floor(point[axis]));
  }
  Stored<Vec3f, Backend> stored(backend, built);
  Bvh tree(backend, stored.input());
  const auto subject = subject_of(backend, built);
  for (const World& world : {moved, wrapped}) {
    stored.replace(backend, world);
    tree.refit(backend, stored.input());
    const auto held = held_by_id(backend, tree);
    double farthest = 0;
    for (std::size_t i = 0; i < held.size(); ++i)
      farthest = std::max(farthest, length(resized<Vec3d>(held[i]) - moved.points[i]));
    CHECK(farthest < 1e-6);
    subject->refit(world);
    check_drawn_queries(random, *subject, 6);
  }
}

BACKEND_TEST("runaway points are found by the queries near them") {
  const Backend backend;
  Random random(16'005);
  for (const std::size_t runaways : {1U, 8U, 9U}) {
    for (const double cells : {1.0, 40.0, 60'000.0}) {
      INFO(runaways, " points ", cells, " cells away");
      World world = filled_cell(random, {}, cube(2), 500);
      for (std::size_t i = 0; i < runaways; ++i)
        world.points[i * 7] = world.space.rounded(world.points[i * 7] + Vec3d{2 * cells, -2, 0});
      const auto subject = subject_of(backend, world);
      check_drawn_queries(random, *subject, 3);
      check_nearest(*subject, {}, 70);
    }
  }
}

}  // namespace
}  // namespace mortree::test
