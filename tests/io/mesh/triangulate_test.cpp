#include <cmath>
#include <random>
#include <set>
#include <sstream>
#include <utility>

#include "io/support.hpp"

namespace mortree::io::test {
namespace {

using Outline = std::vector<Vec2d>;

constexpr double full_turn = 6.283185307179586;

double turn(const Vec2d& a, const Vec2d& b, const Vec2d& c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

/// One face, in the plane through the origin that `across` and `up` span.
std::string as_obj(const Outline& outline, Vec3d across = {1, 0, 0}, Vec3d up = {0, 1, 0}) {
  std::ostringstream text;
  text.precision(17);
  for (const Vec2d& corner : outline) {
    const Vec3d vertex = across * corner.x + up * corner.y;
    text << "v " << vertex.x << ' ' << vertex.y << ' ' << vertex.z << '\n';
  }
  text << 'f';
  for (std::size_t i = 1; i <= outline.size(); ++i) text << ' ' << i;
  return text.str();
}

/// Signed areas always add up, so the cover is exact if the unsigned ones do too.
void check_exact_cover(const Outline& outline, Vec3d across = {1, 0, 0}, Vec3d up = {0, 1, 0}) {
  double expected = 0;
  for (std::size_t i = 2; i < outline.size(); ++i) {
    expected += turn(outline[0], outline[i - 1], outline[i]) / 2;
  }
  const auto model = load_bytes("a.obj", as_obj(outline, across, up));
  double signed_area = 0;
  const auto corner = [&](Index id) { return outline.at(static_cast<std::size_t>(id)); };
  for (const auto& [a, b, c] : model.triangles) {
    signed_area += turn(corner(a), corner(b), corner(c)) / 2;
  }
  CHECK(model.triangles.size() == outline.size() - 2);
  CHECK(signed_area == doctest::Approx(expected).epsilon(1e-9));
  CHECK(area(model) == doctest::Approx(std::abs(expected)).epsilon(1e-9));
}

void check_from_every_side(Outline outline) {
  for (int winding = 0; winding < 2; ++winding) {
    for (std::size_t start = 0; start < outline.size(); ++start) {
      CAPTURE(start);
      check_exact_cover(outline);
      check_exact_cover(outline, {0, 0, 1}, {1, 0, 0});
      check_exact_cover(outline, {1. / 3, 2. / 3, 2. / 3}, {2. / 3, 1. / 3, -2. / 3});
      std::rotate(outline.begin(), outline.begin() + 1, outline.end());
    }
    std::reverse(outline.begin(), outline.end());
  }
}

template <class Radius>
Outline star(std::size_t corners, Radius radius_at) {
  Outline outline;
  for (std::size_t i = 0; i < corners; ++i) {
    const double angle = full_turn * static_cast<double>(i) / static_cast<double>(corners);
    outline.push_back(Vec2d{std::cos(angle), std::sin(angle)} * radius_at(i));
  }
  return outline;
}

/// Grows unit squares from one another. The outline touches itself along slits and at corners.
Outline maze(std::mt19937& random) {
  Outline outline{{0, 0}, {1, 0}, {1, 1}, {0, 1}};
  std::set<std::pair<double, double>> centres{{0.5, 0.5}};
  for (int attempt = 0; attempt < 60; ++attempt) {
    const std::size_t edge = random() % outline.size();
    const Vec2d from = outline[edge];
    const Vec2d to = outline[(edge + 1) % outline.size()];
    const Vec2d outward{to.y - from.y, from.x - to.x};
    const Vec2d centre = (from + to + outward) * 0.5;
    if (!centres.insert({centre.x, centre.y}).second) continue;
    outline.insert(outline.begin() + static_cast<std::ptrdiff_t>(edge + 1),
                   {from + outward, to + outward});
  }
  return outline;
}

TEST_CASE("a concave quad keeps its notch") {
  const auto model = load_bytes("a.obj", "v 4 0 0\nv 1 1 0\nv 0 4 0\nv 0 0 0\nf 1 2 3 4\n");
  REQUIRE(model.triangles.size() == 2);
  CHECK(area(model) == 4);

  const auto corner = [&](Index id) {
    const Vec3d& vertex = model.vertices.at(static_cast<std::size_t>(id));
    return Vec2d{vertex.x, vertex.y};
  };
  const Vec2d ray{1.5, 1.5};
  for (const auto& [a, b, c] : model.triangles) {
    const auto [least, greatest] =
        std::minmax({turn(corner(a), corner(b), ray), turn(corner(b), corner(c), ray),
                     turn(corner(c), corner(a), ray)});
    const bool misses = least < 0 && greatest > 0;
    CHECK(misses);
  }
}

TEST_CASE("a convex polygon is a fan from its first corner") {
  CHECK(load_bytes("a.obj", as_obj({{0, 0}, {2, 0}, {3, 1}, {2, 2}, {0, 2}})).triangles ==
        Triangles{{0, 1, 2}, {0, 2, 3}, {0, 3, 4}});
}

TEST_CASE("straight and repeated corners are covered exactly") {
  check_from_every_side({{0, 0}, {1, 0}, {2, 0}, {2, 1}, {2, 2}, {1, 2}, {0, 2}, {0, 1}});
  check_from_every_side({{0, 0}, {2, 0}, {2, 1}, {1, 1}, {1, 1}, {1, 2}, {0, 2}, {0, 0}});
}

TEST_CASE("holes joined by bridges are left open") {
  check_from_every_side(
      {{0, 0}, {3, 0}, {3, 3}, {0, 3}, {0, 0}, {1, 1}, {1, 2}, {2, 2}, {2, 1}, {1, 1}});
  // The second hole hangs from the first, and all the bridges lie on one line.
  check_from_every_side({{0, 0},
                         {5, 0},
                         {5, 3},
                         {0, 3},
                         {0, 1},
                         {1, 1},
                         {1, 2},
                         {2, 2},
                         {2, 1},
                         {3, 1},
                         {3, 2},
                         {4, 2},
                         {4, 1},
                         {3, 1},
                         {2, 1},
                         {1, 1},
                         {0, 1}});
}

TEST_CASE("random stars and skylines are covered exactly") {
  std::mt19937 random(1);
  for (std::size_t size = 4; size < 60; ++size) {
    CAPTURE(size);
    check_exact_cover(
        star(size, [&](std::size_t) { return static_cast<double>(1 + random() % 9); }));

    Outline skyline{{0, 0}, {static_cast<double>(size), 0}};
    for (std::size_t x = size; x > 0; --x) {
      const auto height = static_cast<double>(1 + random() % 4);
      skyline.push_back({static_cast<double>(x), height});
      skyline.push_back({static_cast<double>(x - 1), height});
    }
    check_exact_cover(skyline);
    check_exact_cover(skyline, {0.6, 0.8, 0}, {-0.8, 0.6, 0});
  }
}

TEST_CASE("random mazes in tilted planes are covered exactly") {
  std::mt19937 random(1);
  for (int i = 0; i < 200; ++i) {
    CAPTURE(i);
    const double c = std::cos(i);
    const double s = std::sin(i);
    check_exact_cover(maze(random), {c, 0.6 * s, 0.8 * s}, {-s, 0.6 * c, 0.8 * c});
  }
}

TEST_CASE("a polygon with no area, or that crosses itself, still gives n - 2 triangles") {
  for (const Outline& outline :
       {Outline{{0, 0}, {1, 0}, {2, 0}, {3, 0}, {4, 0}}, Outline(6, Vec2d{1, 1}),
        Outline{{0, 0}, {1, 1}, {1, 0}, {0, 1}}}) {
    CHECK(load_bytes("a.obj", as_obj(outline)).triangles.size() == outline.size() - 2);
  }
}

TEST_CASE("only a concave polygon has a limit on its corners") {
  const auto saw = [](std::size_t i) { return i % 2 == 0 ? 1.0 : 2.0; };
  check_exact_cover(star(20000, [](std::size_t) { return 1.0; }));
  check_exact_cover(star(1000, saw));
  check_all_refused("a.obj", {{as_obj(star(10002, saw)), "face 1: a concave polygon may have"}});
}

}  // namespace
}  // namespace mortree::io::test
