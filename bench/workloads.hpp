#pragma once

#include <cstdint>
#include <vector>

#include <mortree/io.hpp>
#include <mortree/shapes.hpp>

namespace mortree::bench {

/// splitmix64.
class Random {
 public:
  MORTREE_HOST_DEVICE explicit Random(std::uint64_t seed) : state_(seed) {}

  MORTREE_HOST_DEVICE std::uint64_t next() {
    std::uint64_t z = state_ += step;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return z ^ z >> 31;
  }

  /// As it will be after so many draws.
  MORTREE_HOST_DEVICE Random after(std::uint64_t draws) const {
    return Random(state_ + draws * step);
  }

  /// In [0, 1), with 24 bits.
  MORTREE_HOST_DEVICE float unit() { return static_cast<float>(next() >> 40) * 0x1p-24F; }

 private:
  static constexpr std::uint64_t step = 0x9E3779B97F4A7C15;

  std::uint64_t state_;
};

/// In the unit cube.
std::vector<Vec3f> uniform_points(std::size_t count);

/// 64 Plummer spheres, with radii from 0.001 to 0.02.
std::vector<Vec3f> clustered_points(std::size_t count);

/// Gives about 50 neighbours a point in the unit cube.
float list_radius(std::size_t count);

/// Four triangles for each, through the shared midpoints of its edges.
io::Model<float> subdivided(const io::Model<float>& mesh);

/// From anywhere in the box of the mesh's vertices, in any direction.
std::vector<Ray3f> random_rays(const io::Model<float>& mesh, std::size_t count);

/// The input of the scan and compaction rows: 2^27 random zeros and ones.
std::vector<std::int32_t> coin_flips();

}  // namespace mortree::bench
