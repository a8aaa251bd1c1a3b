#include "workloads.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

namespace mortree::bench {

std::vector<Vec3f> uniform_points(std::size_t count) {
  Random random(1);
  std::vector<Vec3f> cloud(count);
  for (Vec3f& point : cloud) point = {random.unit(), random.unit(), random.unit()};
  return cloud;
}

std::vector<Vec3f> clustered_points(std::size_t count) {
  struct Plummer {
    Vec3d center;
    double scale;
  };
  Random random(2);
  const auto unit = [&] { return static_cast<double>(random.unit()); };
  std::array<Plummer, 64> spheres{};
  for (Plummer& sphere : spheres) sphere = {{unit(), unit(), unit()}, 0.001 * std::pow(20, unit())};

  const double full_turn = 2 * std::acos(-1.0);
  std::vector<Vec3f> cloud(count);
  for (std::size_t i = 0; i < count; ++i) {
    const Plummer& sphere = spheres[i % spheres.size()];
    const double mass = std::max(0.999 * unit(), 1e-9);
    const double z = 2 * unit() - 1;
    const double angle = full_turn * unit();
    const double radius = sphere.scale / std::sqrt(std::pow(mass, -2.0 / 3) - 1);
    const double ring = std::sqrt(1 - z * z);
    const Vec3d point =
        sphere.center + Vec3d{ring * std::cos(angle), ring * std::sin(angle), z} * radius;
    for (int axis = 0; axis < 3; ++axis) cloud[i][axis] = static_cast<float>(point[axis]);
  }
  return cloud;
}

float list_radius(std::size_t count) {
  return static_cast<float>(std::cbrt(50 / (4.18879 * static_cast<double>(count))));
}

io::Model<float> subdivided(const io::Model<float>& mesh) {
  io::Model<float> finer{mesh.vertices, {}};
  std::unordered_map<std::uint64_t, Index> midpoints;
  midpoints.reserve(2 * mesh.triangles.size());
  const auto midpoint = [&](Index a, Index b) {
    const auto low = static_cast<std::size_t>(std::min(a, b));
    const auto high = static_cast<std::size_t>(std::max(a, b));
    const auto [entry, is_new] =
        midpoints.try_emplace(low << 32 | high, static_cast<Index>(finer.vertices.size()));
    if (is_new) finer.vertices.push_back((mesh.vertices[low] + mesh.vertices[high]) * 0.5F);
    return entry->second;
  };
  for (const auto& [a, b, c] : mesh.triangles) {
    const Index ab = midpoint(a, b);
    const Index bc = midpoint(b, c);
    const Index ca = midpoint(c, a);
    finer.triangles.insert(finer.triangles.end(),
                           {{a, ab, ca}, {ab, b, bc}, {ca, bc, c}, {ab, bc, ca}});
  }
  return finer;
}

std::vector<Ray3f> random_rays(const io::Model<float>& mesh, std::size_t count) {
  auto box = Box3f::empty();
  for (const Vec3f& vertex : mesh.vertices) box = merged(box, bounds(vertex));
  const double full_turn = 2 * std::acos(-1.0);
  Random random(3);
  std::vector<Ray3f> rays(count);
  for (Ray3f& ray : rays) {
    for (int axis = 0; axis < 3; ++axis) {
      ray.origin[axis] = box.min[axis] + random.unit() * (box.max[axis] - box.min[axis]);
    }
    const double z = 2.0 * random.unit() - 1;
    const double angle = full_turn * random.unit();
    const double ring = std::sqrt(1 - z * z);
    ray.direction = {static_cast<float>(ring * std::cos(angle)),
                     static_cast<float>(ring * std::sin(angle)), static_cast<float>(z)};
  }
  return rays;
}

std::vector<std::int32_t> coin_flips() {
  Random random(5);
  std::vector<std::int32_t> flips(std::size_t{1} << 27);
  for (std::int32_t& flip : flips) flip = static_cast<std::int32_t>(random.next() >> 63);
  return flips;
}

}  // namespace mortree::bench
