#pragma once

#include <random>
#include <sstream>
#include <string>
#include <vector>

#include <mortree/shapes.hpp>

namespace mortree::cli::test {

using Triangles = std::vector<Triangle<double, 3>>;

inline constexpr const char* cube_obj =
    "v 0 0 0\nv 1 0 0\nv 1 1 0\nv 0 1 0\nv 0 0 1\nv 1 0 1\nv 1 1 1\nv 0 1 1\n"
    "f 1 4 3 2\nf 5 6 7 8\nf 1 2 6 5\nf 2 3 7 6\nf 3 4 8 7\nf 4 1 5 8\n";

/// Random triangles on a coarse lattice, so that corners are often shared, and float holds them
/// exactly.
inline Triangles soup(unsigned seed, std::size_t count) {
  std::mt19937 random(seed);
  const auto point = [&](unsigned range) {
    return Vec3d{double(random() % range), double(random() % range), double(random() % range)};
  };
  Triangles triangles(count);
  for (auto& triangle : triangles) {
    const Vec3d base = point(6);
    triangle = {base + point(5), base + point(5), base + point(5)};
  }
  return triangles;
}

inline std::string as_obj(const Triangles& triangles) {
  std::ostringstream text;
  for (const auto& [a, b, c] : triangles) {
    for (const Vec3d& v : {a, b, c}) text << "v " << v.x << ' ' << v.y << ' ' << v.z << '\n';
    text << "f -3 -2 -1\n";
  }
  return text.str();
}

}  // namespace mortree::cli::test
