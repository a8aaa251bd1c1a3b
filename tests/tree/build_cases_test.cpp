#include "support/answers.hpp"
#include "support/trees.hpp"

namespace mortree::test {
namespace {

const Ray3f down_onto_triangle{{0.25F, 0.25F, 1}, {0, 0, -1}};

/// The nodes and primitives that a ball around each of `queries` has to look at.
template <class Backend>
double query_work(const Backend& backend, const Bvh<Vec3f, Backend>& tree,
                  const std::vector<Vec3f>& queries, float radius) {
  const auto stored = to_host(backend, tree.nodes(backend));
  const auto* nodes = stored.data();
  double work = 0;
  for (const Vec3f& query : queries) {
    for (Index i = 0; i < nodes[0].skip; ++work) {
      const bool is_near = distance_squared(query, nodes[i].box) <= radius * radius;
      if (is_near && nodes[i].skip == i + 1) work += nodes[i + 1].first - nodes[i].first;
      i = is_near ? i + 1 : nodes[i].skip;
    }
  }
  return work;
}

SMALL_BACKEND_TEST("empty trees and empty batches give empty answers") {
  const Backend backend;
  const auto no_points = tree_of(backend, {});
  validate(backend, no_points);
  CHECK_SAME(within(backend, no_points, {{0, 0, 0}}, inf).rows, Rows(1));
  CHECK_SAME(touching(backend, no_points, {{{-1, -1, -1}, {1, 1, 1}}}), Rows(1));
  CHECK_SAME(nearest(backend, no_points, {{0, 0, 0}}, 2), {{no_id, no_id}, {inf, inf}});
  CHECK(own_nearest(backend, no_points, 2).ids.empty());
  CHECK(pair_count(backend, no_points, 1) == 0);

  const auto vertices = to_backend(backend, unit_steps(3));
  const Bvh no_triangles(backend, triangles(vertices, Buffer<Vec3i, Backend>{}));
  CHECK_SAME(trace(backend, no_triangles, {down_onto_triangle}), {Hit<float>{}});

  const Bvh<Triangle3f, Backend> never_built(backend);
  validate(backend, never_built);
  CHECK_SAME(trace(backend, never_built, {down_onto_triangle}), {Hit<float>{}});

  const auto tree = tree_of<Triangle3f>(backend, {unit_triangle});
  CHECK(nearest(backend, tree, {}, 3).ids.empty());
  CHECK(within(backend, tree, {}, 1).rows.empty());
  CHECK(touching(backend, tree, {}).empty());
  CHECK(trace(backend, tree, {}).empty());
#ifdef MORTREE_HAS_CUDA
  if constexpr (std::is_same_v<Backend, Cuda>) CHECK_NOTHROW(detail::check_launch("nothing"));
#endif
}

BACKEND_TEST("one primitive and a few are ordinary trees") {
  const Backend backend;
  CHECK_SAME(within(backend, tree_of(backend, {{1, 2, 3}}), {{1, 2, 3}}, 0).rows, Rows{{0}});
  CHECK_SAME(trace(backend, tree_of<Triangle3f>(backend, {unit_triangle}), {down_onto_triangle}),
             {{0, 1, 0.25F, 0.25F}});
  for (const std::size_t count : {2U, 3U, 255U, 256U, 257U}) {
    for (const int leaf_size : {1, 32, 256}) {
      CHECK(pair_count(backend, tree_of(backend, unit_steps(count), leaf_size), 1) ==
            2 * static_cast<Offset>(count - 1));
    }
  }
}

BACKEND_TEST("copies of one point are each found once, lowest id first") {
  const Backend backend;
  const auto tree = tree_of(backend, std::vector<Vec3f>(1000, {1, 2, 3}));
  CHECK_SAME(within(backend, tree, {{1, 2, 3}}, 0).rows, Rows{first_ids(1000)});
  CHECK_SAME(nearest(backend, tree, {{1, 2, 3}}, 3), {{0, 1, 2}, {0, 0, 0}});
}

BACKEND_TEST("a pile of copies is balanced, and costs other queries little") {
  const Backend backend;
  const std::vector<Vec3f> pile(1 << 17, {0.5F, 0.5F, 0.5F});
  const auto pile_tree = tree_of(backend, pile, 32);
  CHECK(stats(backend, pile_tree).depth == 12);
  CHECK_SAME(own_nearest(backend, pile_tree, 1).ids, std::vector<Index>(pile.size(), 0));

  const auto cloud = shapes_of<Vec3f>(uniform_cloud(10'000));
  auto both = cloud;
  both.insert(both.end(), pile.begin(), pile.end());
  CHECK(query_work(backend, tree_of(backend, both), cloud, 0.001F) <
        1.5 * query_work(backend, tree_of(backend, cloud), cloud, 0.001F));
}

BACKEND_TEST("far outliers don't degrade the tree") {
  const Backend backend;
  const float spacing = 1.0F / 32;
  const Cloud cloud = shuffled_lattice(32, spacing);
  const auto lattice = shapes_of<Vec3f>(cloud);
  const std::vector<Vec3f> queries(lattice.begin(), lattice.begin() + 4000);
  auto one_outlier = lattice;
  one_outlier.push_back({1e9F, 1e9F, 1e9F});

  for (const int leaf_size : {1, 4, 32}) {
    const double plain =
        query_work(backend, tree_of(backend, lattice, leaf_size), queries, spacing);
    for (const auto& spoilt : {one_outlier, shapes_of<Vec3f>(with_outliers(cloud, 14))}) {
      INFO(spoilt.size(), " points, leaves of ", leaf_size);
      const auto tree = tree_of(backend, spoilt, leaf_size);
      CHECK(pair_count(backend, tree, spacing) == 190'464);
      CHECK(query_work(backend, tree, queries, spacing) <= 3 * plain);
    }
  }
}

BACKEND_TEST("no subtree of a very deep tree is dropped") {
  const Backend backend;
  const auto cloud = shapes_of<Vec3f>(powers_of_two(-21, 0, 1024));
  for (const int leaf_size : {1, 32}) {
    const auto tree = tree_of(backend, cloud, leaf_size);
    if (leaf_size == 1) REQUIRE(stats(backend, tree).depth > 32);  // The ordered walk's stack.
    CHECK_SAME(within(backend, tree, {{0, 0, 0}}, 1).rows, Rows{first_ids(1090)});
    const auto found = nearest(backend, tree, {{0, 0, 0}}, 1025);
    CHECK(found.distances[1023] == 0);
    CHECK(found.distances[1024] == 0x1p-21F);
  }
}

BACKEND_TEST("neighbouring floats far from the origin stay apart") {
  const Backend backend;
  const auto tree =
      tree_of(backend, on_x_axis({0x1p24F, 0x1p24F + 2, 0x1p24F + 4, 0x1p24F + 6}), 1);
  CHECK(pair_count(backend, tree, 2) == 6);
  CHECK(pair_count(backend, tree, 1.5F) == 0);
}

SMALL_BACKEND_TEST("the first point that is not finite is named") {
  const Backend backend;
  auto cloud = unit_steps(10);
  cloud[7].x = not_a_number;
  cloud[3].z = -inf;
  CHECK_REFUSED("point 3 has a coordinate that is not finite", tree_of(backend, cloud));
}

BACKEND_TEST("the same point is named on every run") {
  const Backend backend;
  auto cloud = unit_steps(300'000);
  for (std::size_t id = 123'456; id < cloud.size(); id += 97) cloud[id].y = not_a_number;
  for (int run = 0; run < 10; ++run) CHECK_REFUSED("point 123456 ", tree_of(backend, cloud));
}

SMALL_BACKEND_TEST("a bad triangle, box or sphere is named") {
  const Backend backend;
  const auto vertices = to_backend(backend, unit_steps(3));
  for (const Index bad : {3, -1, max_count}) {
    const auto corners = to_backend(backend, std::vector<Vec3i>{{0, 1, 2}, {0, 1, bad}});
    CHECK_REFUSED("triangle 1 has a vertex index out of range",
                  static_cast<void>(Bvh(backend, triangles(vertices, corners))));
  }
  CHECK_REFUSED("triangle 1 has a coordinate that is not finite",
                tree_of<Triangle3f>(backend, {unit_triangle, {{}, {}, {0, not_a_number, 0}}}));
  CHECK_REFUSED("box 1 has a minimum above", tree_of<Box3f>(backend, {{}, {{1, 0, 0}, {0, 1, 1}}}));
  CHECK_REFUSED("sphere 1 has a negative radius", tree_of<Sphere3f>(backend, {{}, {{}, -1}}));
  CHECK_REFUSED("sphere 0 ", tree_of<Sphere3f>(backend, {{{}, not_a_number}}));
}

BACKEND_TEST("coordinates go up to the limit and no further") {
  const Backend backend;
  const auto tree = tree_of(backend, on_x_axis({-1e18F, 0, 1e18F}), 1);
  CHECK_SAME(within(backend, tree, {{1e18F, 0, 0}}, 1).rows, Rows{{2}});
  CHECK_REFUSED("point 0 has a coordinate past the limit of 1e18",
                tree_of(backend, on_x_axis({-3e38F, 0, 3e38F})));

  const std::vector<Vec3d> wide{{-3e38, 0, 0}, {0, 0, 0}, {3e38, 0, 0}};
  CHECK_SAME(within(backend, tree_of(backend, wide, 1), {{3e38, 0, 0}}, 1).rows, Rows{{2}});
  CHECK_REFUSED("past the limit of 1e150", tree_of<Vec3d>(backend, {{0, 1e151, 0}}));
}

BACKEND_TEST("leaf sizes and counts past their limits are refused") {
  const Backend backend;
  for (const int leaf_size : {-1, 0, max_leaf_size + 1}) {
    CHECK_REFUSED("leaf size", tree_of(backend, unit_steps(3), leaf_size));
  }
  const auto cloud = unit_steps(3);
  auto tree = tree_of(backend, cloud);
  const auto stored = to_backend(backend, cloud);
  const Span<const Vec3f, typename Backend::Memory> too_many(stored.data(), std::size_t{1} << 31);
  CHECK_REFUSED("past the limit", tree.rebuild(backend, points(too_many)));
  CHECK_REFUSED("past the limit", tree.reserve(backend, too_many.size()));
  CHECK_HOLDS(backend, tree, cloud);
}

}  // namespace
}  // namespace mortree::test
