#include <cmath>

#include "support/rays.hpp"

namespace mortree::test {
namespace {

constexpr Vec3f down{0, 0, -1};
constexpr Vec3f above_triangle{0.25F, 0.25F, 1};

/// From a Bvh, once a RayBvh of each quality has been checked to agree with it.
template <class Shape = Triangle3f, class Backend>
auto hits_on(const Backend& backend, const std::vector<Shape>& shapes,
             const std::vector<RayOf<Shape>>& rays) {
  auto hits = trace(backend, tree_of(backend, shapes, 1), rays);
  if constexpr (Shape::dimensions == 3) {
    for (const Quality quality : both_qualities) {
      const auto tree = ray_tree_of(backend, shapes, quality);
      const auto stored = to_backend(backend, rays);
      auto found = filled<Hit<float>>(backend, rays.size(), {-2, -2, -2, -2});
      closest_hits(backend, tree, stored, found);
      CHECK_SAME(to_host(backend, found), hits);
      CHECK_SAME(each(first_hits(backend, tree, rays), &SurfaceHit<float>::id),
                 each(hits, &Hit<float>::id));
    }
  }
  return hits;
}

template <class Shape = Triangle3f, class Backend>
auto hit_times(const Backend& backend, const std::vector<Shape>& shapes,
               const std::vector<RayOf<Shape>>& rays) {
  return each(hits_on(backend, shapes, rays), &Hit<float>::t);
}

BACKEND_TEST("a ray within a face of the box is not culled") {
  CHECK_SAME(hit_times(Backend{}, {unit_triangle},
                       {{{0, 0.5F, 1}, down}, {{0, 0.5F, 1}, {-0.0F, -0.0F, -1}}}),
             {1, 1});
}

BACKEND_TEST("t is in units of the direction, within closed limits, from either side") {
  const Vec3f fast{0, 0, -2};
  const std::vector<Ray3f> rays{{above_triangle, fast},
                                {above_triangle, fast, 0, 0.5F},
                                {above_triangle, fast, 0.5F, 0.5F},
                                {above_triangle, fast, 0, std::nextafter(0.5F, 0.0F)},
                                {above_triangle, fast, 0.6F, 0.4F},
                                {{0.25F, 0.25F, -1}, {0, 0, 2}},
                                {{0.25F, 0.25F, 0}, fast}};
  CHECK_SAME(hit_times(Backend{}, {unit_triangle}, rays), {0.5F, 0.5F, 0.5F, inf, inf, 0.5F, 0});
}

BACKEND_TEST("no ray slips through the edges or corners of a closed mesh") {
  for (const double shift : {0.0, 3e5}) {
    const auto cube = cube_at([&](const Vec3d& corner) {
      return rotated(corner) + Vec3d{shift, -shift, shift};
    });
    const Vec3f center = cube[0].a + (cube[2].c - cube[0].a) * 0.5F;
    const auto rays = rays_at_edges(cube, center, shift == 0 ? 1000 : 100);
    const auto times = hit_times(Backend{}, cube, rays);
    CHECK(*std::min_element(times.begin(), times.end()) == doctest::Approx(1));
    CHECK(*std::max_element(times.begin(), times.end()) == doctest::Approx(1));

    const auto rows = every_hit(Backend{}, ray_tree_of(Backend{}, cube), rays);
    CHECK(std::all_of(rows.begin(), rows.end(), [](const auto& row) { return row.size() == 1; }));
  }
}

BACKEND_TEST("a shared edge or vertex is crossed once") {
  for (const Quality quality : both_qualities) {
    const auto rows = every_hit(Backend{}, ray_tree_of(Backend{}, unit_cube(), quality),
                                {{{0.5F, 0.5F, -1}, {0, 0, 1}}, {{-1, -1, -1}, {1, 1, 1}}});
    for (const auto& row : rows) CHECK_SAME(each(row, &SurfaceHit<float>::t), {1, 2});
    CHECK_SAME(each(rows[0], &SurfaceHit<float>::id), {8, 10});
    CHECK_SAME(each(rows[1], &SurfaceHit<float>::id), {0, 2});
  }
}

BACKEND_TEST("degenerate triangles are never hit") {
  const Vec3f middle{1, 0, 0};
  CHECK_SAME(hits_on(Backend{}, {{{0, 0, 0}, middle, {2, 0, 0}}, {middle, middle, middle}},
                     {{{1, 0, 1}, down}}),
             {Hit<float>{}});

  // Rounding in the ray's frame gives this one some area.
  const std::vector<Triangle3f> line{{{0, 0, 0}, {1, 2, 3}, {3, 6, 9}}};
  const auto rays = rays_at_edges(line, {0.3F, -0.7F, 0.1F}, 300);
  CHECK_SAME(hit_times(Backend{}, line, rays), std::vector<float>(rays.size(), inf));
}

BACKEND_TEST("tiny and distant triangles are hit exactly") {
  const Backend backend;
  const std::vector<Hit<float>> expected{{0, 1, 0.25F, 0.25F}};
  constexpr float side = 0x1p-20F;
  CHECK_SAME(hits_on(backend, {{{0, 0, 0}, {side, 0, 0}, {0, side, 0}}},
                     {{{side / 4, side / 4, 1}, down}}),
             expected);

  const Vec3f far{1e6F, 1e6F, 1e6F};
  CHECK_SAME(hits_on(backend, {{far, far + unit_triangle.b, far + unit_triangle.c}},
                     {{far + above_triangle, down}}),
             expected);
}

BACKEND_TEST("bad rays miss, and spoil no others") {
  const std::vector<Ray3f> rays{{above_triangle, {0, 0, 0}},
                                {{not_a_number, 0.25F, 1}, down},
                                {above_triangle, {0, not_a_number, -1}},
                                {above_triangle, down},
                                {above_triangle, down, 0, not_a_number},
                                {above_triangle, {0, 0, -inf}},
                                {{-1, 0.25F, 0}, {1, 0, 0}}};
  CHECK_SAME(hit_times(Backend{}, {unit_triangle}, rays), {inf, inf, inf, 1, inf, inf, inf});
}

BACKEND_TEST("a ray through equal triangles hits the lowest id") {
  const Backend backend;
  std::vector<Triangle3f> fan(200, unit_triangle);
  for (std::size_t id = 0; id < fan.size(); ++id) fan[id].b.x = static_cast<float>(200 - id);
  const auto hits = hits_on(backend, fan, {{above_triangle, down}});
  CHECK(hits[0].id == 0);
  CHECK(hits[0].t == 1);
}

BACKEND_TEST("a ray from inside a box, sphere or flat triangle hits where it leaves") {
  const Backend backend;
  const std::vector<Ray3f> rays{{{-3, 0, 0}, {1, 0, 0}}, {{}, {0, 2, 0}}, {{3, 0, 0}, {1, 0, 0}}};
  CHECK_SAME(hit_times<Box3f>(backend, {{{-1, -1, -1}, {1, 1, 1}}}, rays), {2, 0.5F, inf});
  CHECK_SAME(hit_times<Sphere3f>(backend, {{{}, 1}}, rays), {2, 0.5F, inf});

  using Flat = Triangle<float, 2>;
  CHECK_SAME(hit_times<Flat>(backend, {{{0, 0}, {4, 0}, {0, 4}}},
                             {{{-3, 1}, {1, 0}}, {{1, 1}, {1, 0}}, {{5, 1}, {1, 0}}}),
             {3, 2, inf});
}

}  // namespace
}  // namespace mortree::test
