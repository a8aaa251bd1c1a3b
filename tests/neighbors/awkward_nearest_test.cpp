#include "support/subject.hpp"

// kNN where a plain walk would not prune, and each way that a row can be finished. The GPU shares
// walks only among many queries, so those inputs are too large for brute force on every row.
namespace mortree::test {
namespace {

constexpr std::size_t enough_to_share = 24'000;

World in_open_cube(Random& random, std::size_t count, const Space& space = {}) {
  World world = filled_cell(random, space, cube(1), count);
  world.cells.clear();
  return world;
}

/// The first 40 rows and 40 spread over the rest equal brute force, and all equal those of a tree
/// with other leaves on the CPU.
void check_many_rows(const Subject& subject, const std::optional<World>& probes, int k) {
  INFO("k = ", k);
  const World& queries = probes ? *probes : subject.world();
  const Nearest<double> found = subject.nearest(probes, k, {});
  World some{{}, {}, {}, queries.space};
  Nearest<double> their_rows;
  for (std::size_t row = 0; row < queries.points.size();
       row += row < 40 ? 1 : queries.points.size() / 40) {
    some.points.push_back(queries.points[row]);
    const Offset first = static_cast<Offset>(row) * k;
    their_rows.ids.insert(their_rows.ids.end(), found.ids.begin() + first,
                          found.ids.begin() + first + k);
    their_rows.distances.insert(their_rows.distances.end(), found.distances.begin() + first,
                                found.distances.begin() + first + k);
  }
  CHECK_SAME(their_rows, brute_force_nearest(subject.world(), some, k, {}));
  CHECK_SAME(found, subject_of(Cpu(), subject.world(), 7)->nearest(probes, k, {}));
}

BACKEND_TEST("outliers and piles among many points have the lowest ids of their ties") {
  const Backend backend;
  Random random(16'100);
  for (const Space& space : {Space{}, Space{false, 2}}) {
    World world = in_open_cube(random, enough_to_share, space);
    const auto subject = subject_of(backend, world);
    for (std::size_t i = 0; i < world.points.size(); i += 3)
      world.points[i] = space.rounded({0.5, 0.5, 0.5});
    world.points[1] = space.rounded({1e17, 1e17, 1e17});
    world.points[2] = space.rounded({-3e6, 0.5, 0.5});
    subject->refit(world);
    check_many_rows(*subject, {}, 3);
    subject->rebuild(world);
    for (const int k : {1, 20, 70}) check_many_rows(*subject, {}, k);
  }
}

BACKEND_TEST("a vacuum, a vapour and runaway points among many periodic points match brute force") {
  const Backend backend;
  Random random(16'101);
  World film = filled_cell(random, {}, cube(1), enough_to_share);
  const World anywhere{film.points};
  for (Vec3d& point : film.points) point.z /= 4;
  film.points[0] = {0.5, 0.5, 0.875};
  film.points[1] = {0.25, 0.25, 0.625};
  const auto subject = subject_of(backend, film);
  check_many_rows(*subject, {}, 8);
  check_many_rows(*subject, anywhere, 2);
  check_many_rows(*subject, {}, 65);
  film.points[2] = {5000.5, -300.25, 0.125};
  for (std::size_t i = 3; i < film.points.size(); ++i) {
    if (film.points[i].x < 0.01) film.points[i].x = film.space.rounded(film.points[i].x + 0.995);
  }
  subject->refit(film);
  check_many_rows(*subject, {}, 40);
  check_many_rows(*subject_of(backend, scattered(random, film, 2)), {}, 8);
}

BACKEND_TEST("many queries match brute force in drawn cells and batches, at each size of k") {
  const Backend backend;
  Random random(16'102);
  for (const int k : {1, 8, 9, 17, 33, 64}) {
    const Space space = draw_space(random);
    const World world = draw_world(
        random, space, k % 2 == 0 ? std::vector<std::size_t>{140} : draw_small_sizes(random));
    const World probes = draw_probes(random, world, enough_to_share);
    INFO(world.name, "; k = ", k);
    const KnnOptions options{k == 8};
    CHECK_SAME(subject_of(backend, world, draw_leaf_size(random))->nearest(probes, k, options),
               subject_of(Cpu(), world, 3)->nearest(probes, k, options));
  }
}

BACKEND_TEST("piles in a cell are told apart if only wrapping makes them one") {
  const Backend backend;
  Random random(16'103);
  World world = filled_cell(random, {}, cube(1), 400);
  for (std::size_t i = 0; i < 400; i += 2) world.points[i] = {0.25, 0.5, 0.75};
  for (const bool is_mixed : {false, true}) {
    for (std::size_t i = 0; is_mixed && i < 400; i += 4)
      world.points[i].x += static_cast<double>(i);
    const auto subject = subject_of(backend, world, 4);
    for (const int k : {1, 12, 150}) check_nearest(*subject, {}, k);
  }
}

BACKEND_TEST("long rows match brute force, in several parts and past the number of points") {
  const Backend backend;
  Random random(16'104);
  World lattice = in_open_cube(random, 1500);
  for (Vec3d& point : lattice.points) {
    for (int axis = 0; axis < 3; ++axis) point[axis] = std::floor(point[axis] * 6);
  }
  for (const World& world :
       {in_open_cube(random, 1500, {false, 3}), lattice, draw_world(random, {}, {1500})}) {
    const auto subject = subject_of(backend, world, draw_leaf_size(random));
    const World probes = draw_probes(random, world, 12);
    for (const int k : {65, 256, 513, 1400, 2000}) check_nearest(*subject, probes, k, {k == 256});
    check_nearest(*subject, probes, 700, {false, 3 * world.spacing});
  }
}

SMALL_BACKEND_TEST("the centre of a sphere, where nothing prunes, matches brute force") {
  const Backend backend;
  Random random(16'105);
  World sphere = filled_cell(random, {}, cube(2), 60'000, {-0.5, -0.5, -0.5});
  for (Vec3d& point : sphere.points) point = sphere.space.rounded(normalized(point));
  World probes{std::vector<Vec3d>(20'000, Vec3d{0.1, 0.2, 1})};
  probes.points[0] = {};
  probes.points[1] = {1e12, 0, 0};
  for (Vec3d& probe : probes.points) probe = probes.space.rounded(probe);
  sphere.cells = {cube(2.5)};
  check_nearest(*subject_of(backend, sphere), World{{Vec3d{}, Vec3d{1.25, 1.25, 1.25}}}, 5);
  sphere.cells.clear();
  const auto subject = subject_of(backend, sphere);
  check_nearest(*subject, World{{Vec3d{}}}, 600);
  check_many_rows(*subject, probes, 2);
}

}  // namespace
}  // namespace mortree::test
