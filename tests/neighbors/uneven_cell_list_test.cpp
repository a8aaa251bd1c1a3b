#include "support/brute_force.hpp"
#include "support/subject.hpp"

// Lists with no tree on the inputs for which they take ways of their own: crowded bins, cells far
// smaller than the radius, and caps.
namespace mortree::test {
namespace {

World float_world(const std::vector<Vec3d>& points) {
  World world{points};
  for (Vec3d& point : world.points) point = world.space.rounded(point);
  return world;
}

template <class Point, class Backend>
RawList list_with_no_tree(const Backend& backend, const World& world, Question question) {
  question.uses_tree = false;
  const Stored<Point, Backend> stored(backend, world);
  return list_for(backend, Bvh<Point, Backend>(backend), stored, question);
}

/// The length of each row, where point i is a copy of `sites.points[site_of[i]]`.
std::vector<Offset> lengths_of_copies(const World& sites, const std::vector<std::size_t>& site_of,
                                      double radius, bool half) {
  const EntryRows near = brute_force_pairs(sites, {radius});
  std::vector<Offset> copies(sites.points.size());
  for (const std::size_t site : site_of) ++copies[site];
  std::vector<Offset> lengths;
  for (const std::size_t site : site_of) {
    // In a half list, the copies that are left are those with higher ids.
    --copies[site];
    Offset length = copies[site];
    for (const Entry& entry : near[site]) {
      const auto other = static_cast<std::size_t>(entry.j);
      const bool is_forward =
          std::tie(entry.shift.x, entry.shift.y, entry.shift.z) > std::tuple(0, 0, 0);
      length += copies[other] + (other == site && (is_forward || !half) ? 1 : 0);
    }
    lengths.push_back(length);
    if (!half) ++copies[site];
  }
  return lengths;
}

/// Nearly all points are copies of the first two sites, which share a bin or lie close by.
template <class Point, class Backend>
void check_piles(const Backend& backend, World sites, std::size_t count, double radius, bool half) {
  INFO(count, " points; radius ", radius, "; half ", half, "; cells ", sites.cells.size());
  Random random(3);
  World world = sites;
  world.points.resize(count);
  std::vector<std::size_t> site_of(count);
  for (std::size_t i = 0; i < count; ++i) {
    site_of[i] = one_in(random, 2000) ? random.below(sites.points.size()) : (3 * i < count ? 0 : 1);
    world.points[i] = sites.points[site_of[i]];
  }
  Question question{radius};
  question.options.half = half;
  question.store = Store::counts;
  question.room = 0;
  CHECK_SAME(list_with_no_tree<Point>(backend, world, question).counts,
             lengths_of_copies(sites, site_of, radius, half));
}

World pile_sites() {
  World sites = float_world(uniform_cloud(12).points);
  sites.points[0] = {0.125, 0.25, 0.5};
  sites.points[1] = {0.125, 0.375, 0.625};
  return sites;
}

BACKEND_TEST("rows of piles with more pairs than any memory holds are counted with no tree") {
  const Backend backend;
  World sites = pile_sites();
  check_piles<Vec3f>(backend, sites, 3000, 0.0, true);
  check_piles<Vec3f>(backend, sites, 3000, 4.0, false);
  for (const double radius : {0.171875, 0.5}) {
    check_piles<Vec3f>(backend, sites, 140'000, radius, radius == 0.5);
  }
  sites.cells = {cube(1)};
  check_piles<Vec3f>(backend, sites, 132'000, 1.0, true);
  Random random(4);
  sites = scattered(random, sites, 2);
  check_piles<Vec3f>(backend, sites, 140'000, 0.375, false);
}

SMALL_BACKEND_TEST("a crowded bin is counted in whole blocks") {
  check_piles<Vec3f>(Backend{}, pile_sites(), 132'001, 0.25, false);
}

BACKEND_TEST("piles of two systems at one place are counted apart") {
  const Backend backend;
  World world{std::vector<Vec3d>(150'000), {}, {0, 100, 60'000, 150'000}};
  Question question{1};
  question.store = Store::counts;
  question.room = 0;
  std::vector<Offset> expected;
  for (const Offset size : {100, 59'900, 90'000}) {
    expected.insert(expected.end(), static_cast<std::size_t>(size), size - 1);
  }
  CHECK_SAME(list_with_no_tree<Vec3f>(backend, world, question).counts, expected);
}

SMALL_BACKEND_TEST("rows with hundreds of images are whole, and in one order on both back ends") {
  const Backend backend;
  World world = float_world(uniform_cloud(140).points);
  world.starts = {0, 1, 4, 140};
  world.cells = {cube(0.25), cube(0.375), orthogonal_cell(Vec3d{8, 8, 1.0 / 64})};
  for (Vec3d& point : world.points) point.x *= 8;
  Question question{1.125};
  const auto check = [&] {
    const RawList list = list_with_no_tree<Vec3f>(backend, world, question);
    CHECK(fault_in_list(list, question, brute_force_pairs(world, question)) == "");
    CHECK_SAME(list.entries, list_with_no_tree<Vec3f>(Cpu{}, world, question).entries);
  };
  question.options.half = true;
  check();
  question.options.half = false;
  question.store = Store::counts;
  question.room = 1000;
  check();
}

BACKEND_TEST("a list with no tree has the pairs of a few points that have run far from the cell") {
  const Backend backend;
  World world = float_world(uniform_cloud(1000).points);
  world.cells = {cube(1)};
  world.points[3] = {3000.5, 0.5, 0.5};
  world.points[4] = {-2999.5, 0.4375, 2000.5};
  world.points[5] = {0.25, -40.75, 0.96875};
  for (const bool half : {false, true}) {
    Question question{0.125, {half}};
    question.store = half ? store_all : Store::counts;
    const RawList list = list_with_no_tree<Vec3f>(backend, world, question);
    CHECK(fault_in_list(list, question, brute_force_pairs(world, question)) == "");
  }
}

BACKEND_TEST("a capped list with no tree is the tree's, for one kind of input after another") {
  const Backend backend;
  const NeighborOptions capped{false, false, 6};
  World world = float_world(uniform_cloud(700).points);
  const auto check = [&] {
    const Stored<Vec3f, Backend> stored(backend, world);
    Csr<float, Backend> found(store_all), expected(store_all);
    neighbors(backend, stored.input(), 0.6F, found, capped);
    neighbors(backend, Bvh(backend, stored.input()), 0.6F, expected, capped);
    CHECK_SAME(to_host(backend, found.offsets()), to_host(backend, expected.offsets()));
    CHECK_SAME(to_host(backend, found.ids()), to_host(backend, expected.ids()));
    CHECK_SAME(to_host(backend, found.counts()), to_host(backend, expected.counts()));
  };
  check();
  world.cells = {cube(1)};
  check();
  world.starts = {0, 3, 700};
  check();
  world = float_world(uniform_cloud(900).points);
  check();
  backend.release_scratch();
  CHECK(backend.scratch_bytes() == 0);
}

SMALL_BACKEND_TEST("a capped list with no tree marks bad input as any other does") {
  const Backend backend;
  const NeighborOptions capped{false, false, 1};
  std::vector<Vec3f> line = unit_steps(10);
  const auto good = to_backend(backend, line);
  line[3].z = -inf;
  const auto bad = to_backend(backend, line);
  ListOutput<float, Backend> output(backend, 10, 10);
  const auto list = [&](const auto& input, float radius) {
    neighbors(backend, input, radius, {output.offsets, output.ids}, capped).check(backend);
  };
  CHECK_REFUSED("point 3 has a coordinate that is not finite", list(points(bad), 1));
  CHECK(to_host(backend, output.offsets).back() < 0);
  CHECK_SAME(to_host(backend, output.ids), std::vector<Index>(10, -2));
  list(points(good), 1);
  CHECK_SAME(to_host(backend, output.ids), std::vector<Index>{1, 0, 1, 2, 3, 4, 5, 6, 7, 8});

  Csr<float, Backend> growing;
  neighbors(backend, points(good), 1, growing, capped);
  CHECK_REFUSED("point 3", neighbors(backend, points(bad), 1, growing, capped));
  CHECK(growing.size() == 0);
}

}  // namespace
}  // namespace mortree::test
