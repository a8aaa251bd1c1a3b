#include <cmath>

#include "support/drawn.hpp"
#include "support/subject.hpp"

// Points against brute force in their own type, and float against double. The drawn cases of other
// primitives are with those primitives' tests.
namespace mortree::test {
namespace {

World open_world(const Cloud& cloud, const Space& space) {
  World world{cloud.points, {}, {}, space, false, cloud.reach, cloud.name};
  for (Vec3d& point : world.points) point = space.rounded(point);
  return world;
}

World scaled(World world, double factor) {
  for (Vec3d& point : world.points) point = world.space.rounded(point * factor);
  for (Cell3d& cell : world.cells) {
    for (Vec3d& vector : cell.vectors) vector = world.space.rounded(vector * factor);
  }
  world.spacing *= factor;
  return world;
}

DRAWN_TEST("drawn queries on points in open space match brute force") {
  const Backend backend;
  for_each_drawn_case(35, [&](Random& random) {
    const Space space = draw_space(random);
    const World world = open_world(draw_cloud(random, one_in(random, 50) ? 1500 : 200), space);
    const auto subject = subject_of(backend, world, draw_leaf_size(random));
    if (one_in(random, 5)) subject->refit(jiggled(random, world, world.spacing));
    check_drawn_queries(random, *subject, 1, 3000);
  });
}

DRAWN_TEST("drawn queries in cells and batches match brute force") {
  const Backend backend;
  for_each_drawn_case(20, [&](Random& random) {
    const Space space = draw_space(random);
    const std::vector<std::size_t> single{random.below(one_in(random, 8) ? 160 : 40)};
    World world = draw_world(random, space, one_in(random, 6) ? draw_small_sizes(random) : single);
    world = scaled(world, draw_scale(random) / world.spacing);
    check_drawn_queries(random, *subject_of(backend, world, draw_leaf_size(random)), 1, 2000);
  });
}

constexpr double float_roundoff = detail::unit_roundoff<float>();

double norm(const Vec3d& vector) { return std::sqrt(dot(vector, vector)); }

DRAWN_TEST("distances between points in float are within 4 roundoffs of those in double") {
  const Backend backend;
  for_each_drawn_case(5, [&](Random& random) {
    const World world = open_world(draw_cloud(random, 200), {});
    INFO(world.name);
    // Below the second term, squares leave float's normal range.
    const auto band = [](double distance) { return 4 * float_roundoff * distance + 1e-19; };
    const auto subject = subject_of(backend, world, draw_leaf_size(random));
    const std::size_t count = world.points.size(), k = std::min<std::size_t>(count, 20);
    const Question question{telling_radius(random, world, world.spacing)};
    const RawList list = subject->list(question);
    const auto nearest = subject->nearest({}, static_cast<int>(k), {});

    int outside = 0;
    for (std::size_t i = 0; i < count; ++i) {
      std::vector<bool> is_listed(count);
      for (Offset at = list.offsets[i]; at < list.offsets[i + 1]; ++at) {
        is_listed[static_cast<std::size_t>(Span(list.entries)[at].j)] = true;
      }
      std::vector<double> distances(count);
      for (std::size_t j = 0; j < count; ++j) {
        const double distance = distances[j] = norm(world.points[j] - world.points[i]);
        const bool is_clear = i != j && std::fabs(distance - question.radius) > band(distance);
        outside += is_clear && is_listed[j] != (distance < question.radius);
      }
      std::sort(distances.begin(), distances.end());
      for (std::size_t m = 0; m < k; ++m) {
        outside += std::fabs(nearest.distances[i * k + m] - distances[m]) > band(distances[m]);
      }
    }
    CHECK(outside == 0);
  });
}

}  // namespace
}  // namespace mortree::test
