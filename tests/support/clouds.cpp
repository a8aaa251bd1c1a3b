#include "support/clouds.hpp"

#include <cmath>
#include <cstring>
#include <utility>

namespace mortree::test {
namespace {

template <class MakePoint>
Cloud generate(const char* name, std::size_t count, double reach, const MakePoint& make_point) {
  Cloud cloud{name, std::vector<Vec3d>(count), reach};
  Random random(count);
  for (Vec3d& point : cloud.points) point = make_point(random);
  return cloud;
}

Cloud shuffled(Cloud cloud) {
  Random random(7);
  for (std::size_t left = cloud.points.size(); left > 1; --left) {
    std::swap(cloud.points[left - 1], cloud.points[random.below(left)]);
  }
  return cloud;
}

Cloud filled_cube(const char* name, std::size_t count, double corner, double side) {
  return generate(name, count, side / 50,
                  [&](Random& random) { return random.in_cube(corner, corner + side); });
}

Vec3d in_nested_clusters(Random& random) {
  Vec3d point{};
  for (const double scale : {1.0, 1e-3, 1e-6}) {
    point = point + Random(random.below(3)).in_cube(0, scale);
  }
  return point + random.in_cube(0, 1e-7);
}

Vec3d signed_zeros(Random& random) {
  Vec3d point{};
  for (int axis = 0; axis < 3; ++axis) {
    point[axis] = std::copysign(random.below(4) == 0 ? 1.0 : 0.0, random.between(-1, 1));
  }
  return point;
}

}  // namespace

Random::Random(const Vec3d& seed) : state_(0) {
  for (const double coordinate : {seed.x, seed.y, seed.z}) {
    std::uint64_t word = 0;
    std::memcpy(&word, &coordinate, sizeof(word));
    state_ = bits() ^ word;
  }
}

// SplitMix64 (Steele, Lea and Flood 2014): its state is one word, so seeding costs nothing.
std::uint64_t Random::bits() {
  std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
  mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
  return mixed ^ mixed >> 31;
}

double Random::between(double low, double high) {
  return low + (high - low) * (static_cast<double>(bits() >> 11) * 0x1p-53);
}

Vec3d Random::in_cube(double low, double high) {
  return {between(low, high), between(low, high), between(low, high)};
}

Cloud uniform_cloud(std::size_t count, std::uint64_t seed) {
  Random random(seed);
  return generate("uniform", count, 0.05, [&](Random&) { return random.in_cube(0, 1); });
}

Cloud copies_of(const Vec3d& point, std::size_t count) {
  return {"copies", std::vector<Vec3d>(count, point)};
}

Cloud shuffled_lattice(int side, double spacing) {
  Cloud cloud{"lattice", {}, spacing};
  for (int x = 0; x < side; ++x) {
    for (int y = 0; y < side; ++y) {
      for (int z = 0; z < side; ++z) {
        cloud.points.push_back({x * spacing, y * spacing, z * spacing});
      }
    }
  }
  return shuffled(std::move(cloud));
}

Cloud tight_clusters(std::size_t clusters, std::size_t points_each) {
  Cloud cloud{"tight clusters", {{0, 0, 0}, {1, 1, 1}}, 1e-5};
  Random random(clusters);
  for (std::size_t cluster = 0; cluster < clusters; ++cluster) {
    const Vec3d corner = random.in_cube(0.01, 0.99);
    for (std::size_t i = 0; i < points_each; ++i) {
      cloud.points.push_back(corner + random.in_cube(0, 1e-4));
    }
  }
  return shuffled(std::move(cloud));
}

Cloud with_outliers(Cloud cloud, int scales) {
  cloud.name += " with outliers";
  Random random(3);
  for (int scale = 1; scale <= scales; ++scale) {
    cloud.points.push_back(random.in_cube(0.9, 1) * std::ldexp(1.0, 4 * scale));
    std::swap(cloud.points.back(), cloud.points[random.below(cloud.points.size())]);
  }
  return cloud;
}

Cloud powers_of_two(int lowest, int highest, std::size_t copies) {
  Cloud cloud{"powers of two", {}, 0};
  for (int exponent = highest; exponent >= lowest; --exponent) {
    for (int axis = 0; axis < 3; ++axis) {
      cloud.points.emplace_back()[axis] = std::ldexp(1.0, exponent);
    }
  }
  cloud.points.resize(cloud.points.size() + copies);
  return cloud;
}

std::vector<Cloud> awkward_clouds(std::size_t count) {
  Cloud one_outlier = filled_cube("one outlier", count, 0, 1);
  one_outlier.points[count / 2] = {1e9, -1e9, 1e9};
  return {
      uniform_cloud(count),
      {"empty", {}},
      {"one", {{1, 2, 3}}},
      {"two", {{1, 2, 3}, {-4, 5, 6}}},
      copies_of({1, 2, 3}, count),
      generate("piles", count, 0.1, [](Random& r) { return Random(r.below(5)).in_cube(0, 1); }),
      generate("line", count, 0.01,
               [](Random& r) {
                 return Vec3d{5, r.between(-1, 1), 7};
               }),
      generate("plane", count, 0.05,
               [](Random& r) {
                 return Vec3d{r.between(0, 1), r.between(0, 9), -2};
               }),
      shuffled_lattice(static_cast<int>(std::cbrt(static_cast<double>(count))), 0.25),
      tight_clusters(count / 50, 50),
      generate("clusters within clusters", count, 1e-7, in_nested_clusters),
      one_outlier,
      with_outliers(uniform_cloud(count), 14),
      shuffled(powers_of_two(-60, 58, 40)),
      filled_cube("far from the origin", count, 1e7, 16),
      filled_cube("up to the limit", count, -9e17, 18e17),
      filled_cube("squares underflow", count, 0, 1e-21),
      filled_cube("too small for keys", count, -1e-35, 2e-35),
      generate("signed zeros", count, 0, signed_zeros),
  };
}

Cloud probes_of(const Cloud& cloud, std::size_t count) {
  Cloud probes{"probes", {}, 4 * cloud.reach};
  Random random(11);
  for (std::size_t i = 0; i < count; ++i) {
    const Vec3d anchor =
        cloud.points.empty() ? Vec3d{} : cloud.points[random.below(cloud.points.size())];
    const double distances[] = {0, cloud.reach, 3 * cloud.reach, 10};
    probes.points.push_back(anchor + random.in_cube(-1, 1) * distances[i % 4]);
  }
  return probes;
}

std::vector<Vec3f> on_x_axis(const std::vector<float>& xs) {
  std::vector<Vec3f> points(xs.size());
  for (std::size_t i = 0; i < xs.size(); ++i) points[i].x = xs[i];
  return points;
}

std::vector<Vec3f> unit_steps(std::size_t count) {
  std::vector<Vec3f> points(count);
  for (std::size_t i = 0; i < count; ++i) points[i].x = static_cast<float>(i);
  return points;
}

}  // namespace mortree::test
