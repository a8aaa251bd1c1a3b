#include <cmath>

#include "support/answers.hpp"

namespace mortree::test {
namespace {

const std::vector<Vec3f> at_origin{{0, 0, 0}};

BACKEND_TEST("the ball is closed, and its radius is not negative") {
  const Backend backend;
  const auto tree = tree_of(backend, {{0, 0, 0}, {3, 4, 0}}, 1);
  CHECK_SAME(within(backend, tree, at_origin, 5), {Rows{{0, 1}}, {0, 5}});
  CHECK_SAME(within(backend, tree, at_origin, std::nextafter(5.0F, 0.0F)).rows, Rows{{0}});
  CHECK_SAME(within(backend, tree, at_origin, 0).rows, Rows{{0}});
  CHECK_SAME(within(backend, tree, at_origin, 3e38F).rows, Rows{{0, 1}});
  CHECK_SAME(within(backend, tree, at_origin, inf).rows, Rows{{0, 1}});
  CHECK_REFUSED("radius", within(backend, tree, at_origin, -5));
  CHECK_REFUSED("radius", within(backend, tree, at_origin, not_a_number));
}

BACKEND_TEST("a kNN distance used as a radius finds that neighbour") {
  const Backend backend;
  const auto tree = tree_of(backend, {{1, 1, 0}});
  const float distance = nearest(backend, tree, at_origin, 1).distances[0];
  CHECK(distance == 1.41421354F);
  CHECK_SAME(within(backend, tree, at_origin, distance).rows, Rows{{0}});
}

BACKEND_TEST("ties go to the lowest id at every leaf size") {
  const Backend backend;
  const std::vector<Vec3f> star{{0, 0, 1}, {0, -1, 0}, {1, 0, 0},
                                {0, 1, 0}, {-1, 0, 0}, {0, 0, -1}};
  for (int leaf_size = 1; leaf_size <= 6; ++leaf_size) {
    CHECK_SAME(nearest(backend, tree_of(backend, star, leaf_size), at_origin, 3),
               {{0, 1, 2}, {1, 1, 1}});
  }
}

BACKEND_TEST("short rows are padded, and k may be zero") {
  const Backend backend;
  const auto tree = tree_of(backend, on_x_axis({0, 3}));
  CHECK_SAME(nearest(backend, tree, {{1, 0, 0}}, 4), {{0, 1, no_id, no_id}, {1, 2, inf, inf}});
  CHECK(nearest(backend, tree, {{1, 0, 0}}, 0).ids.empty());
}

BACKEND_TEST("k has no cap") {
  const Backend backend;
  const auto tree = tree_of(backend, unit_steps(5000));
  for (const int k : {33, 101, 1025, 4000}) {
    const auto ids = first_ids(static_cast<std::size_t>(k));
    std::vector<float> distances(ids.begin(), ids.end());
    for (float& distance : distances) ++distance;
    CHECK_SAME(nearest(backend, tree, {{-1, 0, 0}}, k), {ids, distances});
  }
}

BACKEND_TEST("self is excluded by id, so its duplicates stay") {
  const Backend backend;
  for (const int leaf_size : {1, 32}) {
    const auto tree = tree_of(backend, on_x_axis({0, 0, 0, 5}), leaf_size);
    CHECK_SAME(own_nearest(backend, tree, 2, {true}).ids, {1, 2, 0, 2, 0, 1, 0, 1});
    CHECK_SAME(own_within(backend, tree, 0).rows, {{1, 2}, {0, 2}, {0, 1}, {}});
  }
}

SMALL_BACKEND_TEST("a short buffer reports the size needed, and is not overrun") {
  const Backend backend;
  const auto tree = tree_of(backend, unit_steps(4));
  for (const std::size_t room : {0U, 5U, 6U}) {
    INFO("room for ", room);
    ListOutput<float, Backend> list(backend, 4, 8);
    const auto status = neighbors(
        backend, tree, 1, {list.offsets, front(list.ids, room), front(list.distances, room)});
    CHECK(status.needed(backend) == 6);
    CHECK_SAME(to_host(backend, list.offsets), {0, 1, 3, 5, 6});
    CHECK_SAME(to_host(backend, list.ids.span().subspan(room, 8 - room)),
               std::vector<Index>(8 - room, -2));
    CHECK_SAME(to_host(backend, list.distances.span().subspan(room, 8 - room)),
               std::vector<float>(8 - room, -2));
    if (room < 6) {
      CHECK_FAILS(BufferTooSmall, "room for 6", status.check(backend));
    } else {
      CHECK_NOTHROW(status.check(backend));
      CHECK_SAME(list.read(backend).rows, {{1}, {0, 2}, {1, 3}, {2}});
    }
  }
}

BACKEND_TEST("a query that is not finite finds nothing") {
  const Backend backend;
  const auto tree = tree_of(backend, unit_steps(2));
  const auto queries = on_x_axis({0, not_a_number, inf, 1});
  CHECK_SAME(within(backend, tree, queries, 0.5F).rows, {{0}, {}, {}, {1}});
  CHECK_SAME(within(backend, tree, queries, inf).rows, {{0, 1}, {}, {}, {0, 1}});
  CHECK_SAME(nearest(backend, tree, queries, 1), {{0, no_id, no_id, 1}, {0, inf, inf, 0}});

  const std::vector<Box3f> regions{
      {{0, 0, 0}, {1, 0, 0}}, {{not_a_number, 0, 0}, {1, 0, 0}}, {{1, 0, 0}, {0, 0, 0}}};
  CHECK_SAME(touching(backend, tree, regions), {{0, 1}, {}, {}});
}

BACKEND_TEST("boxes that touch overlap, and a ball is not its box") {
  const Backend backend;
  const auto tree = tree_of<Box3f>(backend, {{{0, 0, 0}, {1, 1, 1}}, {{1, 1, 1}, {2, 2, 2}}}, 1);
  CHECK_SAME(touching(backend, tree, {{{1, 1, 1}, {1, 1, 1}}}), Rows{{0, 1}});
  CHECK_SAME(within(backend, tree, {{3, 1, 1}}, 1).rows, Rows{{1}});
  CHECK_SAME(within(backend, tree, {{3, 3, 3}}, 1.5F).rows, Rows(1));
}

BACKEND_TEST("the distance to a triangle does not depend on its vertex order") {
  const Backend backend;
  const Vec3f corners[] = {unit_triangle.a, unit_triangle.b, unit_triangle.c};
  const std::vector<Vec3f> queries{{0.25F, 0.25F, 2}, {1, 1, 0}, {-3, -4, 0}, {0.25F, 0.25F, 0}};
  int order[] = {0, 1, 2};
  do {
    const auto tree =
        tree_of<Triangle3f>(backend, {{corners[order[0]], corners[order[1]], corners[order[2]]}});
    CHECK_SAME(nearest(backend, tree, queries, 1).distances, {2, std::sqrt(0.5F), 5, 0});
    CHECK_SAME(within(backend, tree, queries, 5).rows, Rows(4, {0}));
  } while (std::next_permutation(order, order + 3));
}

template <class Backend>
float distance_to(const Backend& backend, const Triangle3f& triangle, const Vec3f& query) {
  return nearest(backend, tree_of<Triangle3f>(backend, {triangle}), {query}, 1).distances[0];
}

BACKEND_TEST("a degenerate triangle has the distance of its segment or point") {
  const Backend backend;
  CHECK(distance_to(backend, {{0, 0, 0}, {2, 0, 0}, {1, 0, 0}}, {1.5F, 3, 4}) == 5);
  CHECK(distance_to(backend, {{1, 1, 1}, {1, 1, 1}, {1, 1, 1}}, {1, 4, 5}) == 5);
}

BACKEND_TEST("a tiny triangle is not taken for its plane") {
  constexpr float side = 0x1p-20F;
  CHECK(distance_to(Backend{}, {{0, 0, 0}, {-side, 0, 0}, {0, -side, 0}}, {3, 4, 0}) == 5);
}

BACKEND_TEST("the nearest triangle need not have the nearest box") {
  const Backend backend;
  const Triangle3f above{{1, 1, 0.5F}, {2, 1, 0.5F}, {1, 2, 0.5F}};
  const auto tree = tree_of<Triangle3f>(backend, {unit_triangle, above}, 1);
  const auto found = nearest(backend, tree, {{1, 1, 0}}, 1);
  CHECK(found.ids[0] == 1);
  CHECK(found.distances[0] == 0.5F);
  CHECK_SAME(within(backend, tree, {{1, 1, 0}}, 0.6F).rows, Rows{{1}});
}

BACKEND_TEST("a box with sides at infinity finds the contents of its slab") {
  const Backend backend;
  const Cloud cloud{"", uniform_cloud(200).points, 0.1};
  const auto check = [&](auto shape) {
    const auto tree = tree_of(backend, shapes_of<decltype(shape)>(cloud));
    const auto contents = [&](float far) {
      const std::vector<Box3f> slabs{{{-far, 0.3F, -far}, {far, 0.4F, far}},
                                     {{0.5F, -far, -far}, {far, 0.5F, 0.5F}}};
      Csr<float, Backend> list;
      overlaps(backend, tree, boxes(to_backend(backend, slabs)), list);
      return to_host(backend, list.ids());
    };
    CHECK(contents(4).size() > 20);
    CHECK_SAME(contents(inf), contents(4));
    CHECK_SAME(contents(std::numeric_limits<float>::max()), contents(4));
    CHECK(contents(not_a_number).empty());
  };
  check(Vec3f{});
  check(Box3f{});
  check(Sphere3f{});
  check(Triangle3f{});
}

BACKEND_TEST("a half list with a radius for each point does not depend on their order") {
  const Backend backend;
  const auto positions = to_backend(backend, unit_steps(2));
  const Bvh tree(backend, points(positions));
  Csr<float, Backend> own, given;
  for (const std::vector<float>& each : {std::vector{2.0F, 0.1F}, std::vector{0.1F, 2.0F}}) {
    const auto stored = to_backend(backend, each);
    neighbors(backend, tree, radii(stored), own, {/*half=*/true});
    neighbors(backend, tree, points(positions), radii(stored), given, {/*half=*/true});
    CHECK_SAME(to_host(backend, own.ids()), {1});
    CHECK_SAME(to_host(backend, given.ids()), {1});
  }
}

}  // namespace
}  // namespace mortree::test
