#include <cmath>

#include "support/answers.hpp"

namespace mortree::test {
namespace {

constexpr Vec3f down{0, 0, -1};
constexpr Vec3f above_triangle{0.25F, 0.25F, 1};

template <class Shape = Triangle3f, class Backend>
auto hit_times(const Backend& backend, const std::vector<Shape>& shapes,
               const std::vector<RayOf<Shape>>& rays) {
  return each(trace(backend, tree_of(backend, shapes, 1), rays), &Hit<ScalarOf<Shape>>::t);
}

/// By one radian about (1, 2, 3).
Vec3f rotated(const Vec3d& point) {
  const Vec3d axis = Vec3d{1, 2, 3} * (1 / std::sqrt(14.0));
  const Vec3d turned = point * std::cos(1.0) + cross(axis, point) * std::sin(1.0) +
                       axis * (dot(axis, point) * (1 - std::cos(1.0)));
  return {static_cast<float>(turned.x), static_cast<float>(turned.y), static_cast<float>(turned.z)};
}

std::vector<Triangle3f> rotated_cube() {
  std::vector<Triangle3f> faces;
  for (int axis = 0; axis < 3; ++axis) {
    for (const double side : {0.0, 1.0}) {
      const auto corner = [&](double u, double v) {
        Vec3d point{};
        point[axis] = side;
        point[(axis + 1) % 3] = u;
        point[(axis + 2) % 3] = v;
        return rotated(point);
      };
      faces.push_back({corner(0, 0), corner(1, 0), corner(1, 1)});
      faces.push_back({corner(0, 0), corner(1, 1), corner(0, 1)});
    }
  }
  return faces;
}

BACKEND_TEST("R1: a ray within a face of the box is not culled") {
  CHECK_SAME(hit_times(Backend{}, {unit_triangle},
                       {{{0, 0.5F, 1}, down}, {{0, 0.5F, 1}, {-0.0F, -0.0F, -1}}}),
             {1, 1});
}

BACKEND_TEST("R2: t is in units of the direction, within closed limits, from either side") {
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

BACKEND_TEST("R3: no ray slips through the edges or corners of a closed mesh") {
  const auto cube = rotated_cube();
  const Vec3f center = rotated({0.5, 0.5, 0.5});
  std::vector<Ray3f> rays;
  const auto aim_along = [&](const Vec3f& from, const Vec3f& to) {
    for (int step = 0; step <= 1000; ++step) {
      rays.push_back({center, from + (to - from) * (static_cast<float>(step) / 1001) - center});
    }
  };
  for (const Triangle3f& face : cube) {
    aim_along(face.a, face.b);
    aim_along(face.b, face.c);
    aim_along(face.c, face.a);
  }
  const auto times = hit_times(Backend{}, cube, rays);
  CHECK(*std::min_element(times.begin(), times.end()) == doctest::Approx(1));
  CHECK(*std::max_element(times.begin(), times.end()) == doctest::Approx(1));
}

BACKEND_TEST("R5: degenerate triangles are never hit") {
  const Backend backend;
  const Vec3f middle{1, 0, 0};
  const auto tree =
      tree_of<Triangle3f>(backend, {{{0, 0, 0}, middle, {2, 0, 0}}, {middle, middle, middle}});
  CHECK_SAME(trace(backend, tree, {{{1, 0, 1}, down}}), {Hit<float>{}});
}

BACKEND_TEST("R6: tiny and distant triangles are hit exactly") {
  const Backend backend;
  const std::vector<Hit<float>> expected{{0, 1, 0.25F, 0.25F}};
  constexpr float side = 0x1p-20F;
  const auto tiny = tree_of<Triangle3f>(backend, {{{0, 0, 0}, {side, 0, 0}, {0, side, 0}}});
  CHECK_SAME(trace(backend, tiny, {{{side / 4, side / 4, 1}, down}}), expected);

  const Vec3f far{1e6F, 1e6F, 1e6F};
  const auto distant =
      tree_of<Triangle3f>(backend, {{far, far + unit_triangle.b, far + unit_triangle.c}});
  CHECK_SAME(trace(backend, distant, {{far + above_triangle, down}}), expected);
}

BACKEND_TEST("R7: bad rays miss, and spoil no others") {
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
  const auto hits = trace(backend, tree_of(backend, fan), {{above_triangle, down}});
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
