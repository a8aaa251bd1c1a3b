#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <vector>

#include <mortree/shapes.hpp>

// Test data is made once, in double and 3D, and rounded or flattened for the other types.
namespace mortree::test {

/// The same numbers with every standard library, which its distributions don't promise.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  /// The same point always gives the same numbers.
  explicit Random(const Vec3d& seed);

  std::uint64_t bits();
  std::size_t below(std::size_t limit) { return bits() % limit; }
  double between(double low, double high);
  Vec3d in_cube(double low, double high);

 private:
  std::uint64_t state_;
};

/// Rounds or widens the scalars, and drops or adds an axis.
template <class To, class From, int D>
To resized(const Vec<From, D>& from) {
  To to{};
  for (int axis = 0; axis < std::min(D, int{To::dimensions}); ++axis) {
    to[axis] = static_cast<typename To::Scalar>(from[axis]);
  }
  return to;
}

struct Cloud {
  std::string name;
  std::vector<Vec3d> points;
  double reach = 0.02;  ///< How far a shape extends from its point, at most.
};

/// In the unit cube.
Cloud uniform_cloud(std::size_t count, std::uint64_t seed = 1);
Cloud copies_of(const Vec3d& point, std::size_t count);
Cloud shuffled_lattice(int side, double spacing);

/// The unit cube, and in it `clusters` cubes that each fall within a key or two.
Cloud tight_clusters(std::size_t clusters, std::size_t points_each);

/// Adds one point at each of `scales` distances, each 16 times the last, at random places in the
/// order. Each costs the rest of the cloud another round of new keys.
Cloud with_outliers(Cloud cloud, int scales);

/// Points at 2^j on each axis, for j from `lowest` to `highest`, then copies of the origin.
/// Every split peels off one of them.
Cloud powers_of_two(int lowest, int highest, std::size_t copies);

/// Every distribution that is known to trouble a tree, most with about `count` points.
std::vector<Cloud> awkward_clouds(std::size_t count);

/// Points of the cloud, points near them, and points well away.
Cloud probes_of(const Cloud& cloud, std::size_t count);

/// The points (x, 0, 0).
std::vector<Vec3f> on_x_axis(const std::vector<float>& xs);

/// The points (i, 0, 0) for i below `count`.
std::vector<Vec3f> unit_steps(std::size_t count);

}  // namespace mortree::test
