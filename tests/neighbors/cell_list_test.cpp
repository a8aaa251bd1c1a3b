#include "support/brute_force.hpp"

namespace mortree::test {
namespace {

/// With and without distances, which take different kernels.
template <class Point, class Backend>
void check_list(const Backend& backend, const std::vector<Point>& shapes, ScalarOf<Point> radius,
                const NeighborOptions& options, const Lists<ScalarOf<Point>>& expected) {
  INFO(name_of<Point>(), "; radius ", radius);
  const auto stored = to_backend(backend, shapes);
  CsrFor<Point, Backend> list(Store::distances);
  neighbors(backend, points(stored), radius, list, options);
  CHECK_SAME(read_lists(backend, list), expected);
  CsrFor<Point, Backend> bare;
  neighbors(backend, points(stored), radius, bare, options);
  CHECK_SAME(to_host(backend, bare.ids()), to_host(backend, list.ids()));
}

BACKEND_TEST("cell lists on every distribution match brute force") {
  const Backend backend;
  for_each_space<Vec>([&](auto kind) {
    using T = ScalarOf<decltype(kind)>;
    for (const Cloud& cloud : awkward_clouds(200)) {
      INFO(cloud.name);
      const auto shapes = shapes_of<decltype(kind)>(cloud);
      const DistanceTable table(shapes, shapes);
      const T telling = table.telling_radius();
      for (const T radius : {T(0), telling, 3 * telling, T(inf)}) {
        check_list(backend, shapes, radius, {}, table.within(radius, Keep::others));
      }
      check_list(backend, shapes, telling, {true}, table.within(telling, Keep::higher));
    }
  });
}

BACKEND_TEST("cell lists match a tree's where cells share numbers, and pairs lie on the ball") {
  const Backend backend;
  const auto check = [&](const auto& shapes, float radius) {
    check_list(backend, shapes, radius, {}, own_within(backend, tree_of(backend, shapes), radius));
  };
  const Cloud cloud = with_outliers(uniform_cloud(50'000), 3);
  for (const float radius : {0.003F, 0.04F}) check(shapes_of<Vec3f>(cloud), radius);
  check(shapes_of<Vec2d>(cloud), 0.005F);
  for (const float radius : {0.1F, 0.2F, 0.3F})
    check(shapes_of<Vec3f>(shuffled_lattice(20, 0.1)), radius);

  // On both sides of zero, and of the place where positions wrap.
  for (const double offset : {-0.5, 0x1p32 * 0.05 * (1 + 0x1p-10) - 0.5, 1e14}) {
    Cloud moved = uniform_cloud(5000);
    for (Vec3d& point : moved.points) point = point + Vec3d{offset, -offset - 1, offset};
    check(shapes_of<Vec3d>(moved), 0.05F);
  }
}

SMALL_BACKEND_TEST("a cell list reports the room it needed, and writes no more") {
  const Backend backend;
  const auto line = to_backend(backend, unit_steps(4));
  ListOutput<float, Backend> output(backend, 4, 6);
  const auto status = neighbors(backend, points(line), 1, {output.offsets, front(output.ids, 5)});
  CHECK(status.needed(backend) == 6);
  CHECK_FAILS(BufferTooSmall, "room for 6", status.check(backend));
  CHECK_SAME(to_host(backend, output.ids), std::vector<Index>{1, 0, 2, 1, 3, -2});

  const std::vector<Vec3f> pile(100, {1, 2, 3});
  check_list(backend, pile, 0, {}, DistanceTable(pile, pile).within(0, Keep::others));
}

BACKEND_TEST("a repeated cell list answers for the points and the radius of each call") {
  const Backend backend;
  auto stored = filled<Vec3f>(backend, 500);
  ListOutput<float, Backend> output(backend, stored.size(), 20'000);
  for (std::uint64_t step = 0; step < 8; ++step) {
    const auto shapes = shapes_of<Vec3f>(uniform_cloud(stored.size(), step));
    overwrite(backend, stored, shapes);
    const float radius = step % 2 == 0 ? 0.1F : 0.2F;
    neighbors(backend, points(stored), radius, {output.offsets, output.ids}).check(backend);
    const Lists<float> expected = DistanceTable(shapes, shapes).within(radius, Keep::others);
    const auto offsets = to_host(backend, output.offsets);
    const auto ids = to_host(backend, front(output.ids, static_cast<std::size_t>(offsets.back())));
    CHECK_SAME(sorted_lists<float>(offsets, ids, {}).rows, expected.rows);
  }
}

SMALL_BACKEND_TEST("a cell list names the first bad point") {
  const Backend backend;
  std::vector<Vec3f> line = unit_steps(10);
  line[7].x = not_a_number;
  line[3].z = -inf;
  const auto stored = to_backend(backend, line);
  Csr<float, Backend> list;
  CHECK_REFUSED("point 3 has a coordinate that is not finite",
                neighbors(backend, points(stored), 1, list));
  CHECK(list.size() == 0);
  ListOutput<float, Backend> output(backend, 10, 18);
  CHECK_REFUSED("point 3",
                neighbors(backend, points(stored), 1, {output.offsets, output.ids}).check(backend));
  CHECK_SAME(to_host(backend, output.ids), std::vector<Index>(18, -2));
  CHECK_REFUSED("the radius must be zero or more", neighbors(backend, points(stored), -1, list));
}

}  // namespace
}  // namespace mortree::test
