#include "support/drawn.hpp"

#include <cmath>
#include <cstdlib>

namespace mortree::test {
namespace {

enum class Pattern { even, lattice, line, plane, shell, piles, nested };
constexpr const char* pattern_names[] = {"even",  "lattice", "line",  "plane",
                                         "shell", "piles",   "nested"};

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

Vec3d snapped(Vec3d point, double steps) {
  for (int axis = 0; axis < 3; ++axis) point[axis] = std::floor(point[axis] * steps) / steps;
  return point;
}

std::vector<Vec3d> draw_pattern(Random& random, Pattern pattern, std::size_t count) {
  const bool is_slanted = one_in(random, 2);
  const Vec3d along = is_slanted ? random.in_cube(-1, 1) : Vec3d{1, 0, 0};
  const Vec3d across = is_slanted ? random.in_cube(-1, 1) : Vec3d{0, 0, 1};
  const double steps = one_of(random, {2.0, 4.0, 8.0, 64.0});
  const bool has_ties = one_in(random, 2);
  const double shrink = one_of(random, {0.3, 0.05, 1e-3});
  const std::size_t piles = 1 + random.below(1 + count / 8);

  std::vector<Vec3d> points(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Vec3d free = random.in_cube(0, 1);
    const Vec3d at = has_ties ? snapped(free, 4 * steps) : free;
    const Vec3d outward = free - Vec3d{0.5, 0.5, 0.5};
    Vec3d& point = points[i] = free;
    if (pattern == Pattern::lattice) point = snapped(free, steps);
    if (pattern == Pattern::line) point = along * at.x;
    if (pattern == Pattern::plane) point = along * at.x + across * at.y;
    if (pattern == Pattern::shell) point = outward * (1 / std::sqrt(dot(outward, outward)));
    if (pattern == Pattern::piles && i >= piles) point = points[random.below(piles)];
    if (pattern != Pattern::nested) continue;
    // Each level picks one of three clusters within the last.
    point = {};
    double width = 1;
    for (std::size_t levels = random.below(5); levels > 0; --levels, width *= shrink) {
      point =
          point + Random(point + along * static_cast<double>(random.below(3))).in_cube(0, width);
    }
    point = point + free * width;
  }
  return points;
}

}  // namespace

void for_each_drawn_case(int percent, const std::function<void(Random&)>& check) {
  const std::uint64_t first = setting("MORTREE_SEED", 0);
  const std::uint64_t cases = setting("MORTREE_CASES", 1000) * static_cast<unsigned>(percent);
  for (std::uint64_t seed = first; (seed - first) * 100 < cases; ++seed) {
    INFO("MORTREE_SEED=", seed);
    Random random(seed);
    check(random);
  }
}

double draw_scale(Random& random) {
  const double scale = std::pow(10.0, random.between(-6, 9));
  return one_in(random, 2) ? std::exp2(std::round(std::log2(scale))) : scale;
}

Cloud draw_cloud(Random& random, std::size_t most) {
  // Small counts are as likely as large ones.
  const auto count =
      static_cast<std::size_t>(std::pow(static_cast<double>(most + 2), random.between(0, 1))) - 1;
  return draw_cloud_of(random, count);
}

Cloud draw_cloud_of(Random& random, std::size_t count) {
  const std::size_t pattern = random.below(std::size(pattern_names));
  const double scale = draw_scale(random);
  const Vec3d home = Vec3d{1, -1, 0.5} * one_of(random, {0.0, 0.0, -0.5, 16.0, 4096.0});

  Cloud cloud{std::to_string(count) + " points, " + pattern_names[pattern] + ", at " +
                  describe(home.x) + " times the scale " + describe(scale),
              draw_pattern(random, static_cast<Pattern>(pattern), count),
              scale / std::cbrt(static_cast<double>(count + 1)) * one_of(random, {0.1, 1.0, 1.0})};
  if (count > 0 && one_in(random, 8)) cloud.points[random.below(count)].y = 0x1p20;
  for (Vec3d& point : cloud.points) point = (point + home) * scale;
  return cloud;
}

}  // namespace mortree::test
