#pragma once

#include <optional>

#include "work/meter.hpp"

// The points of the hunt: the clouds and worlds of the differential suite, with what real data
// adds.
namespace mortree::test {

struct PointInput {
  World world;
  std::optional<World> built_at = {};  ///< If set, the tree is built on this, and refitted.
  int leaf_size = 32;

  /// Forgets the cells and the systems, for a call that takes neither.
  void make_plain();
};

/// In float and 3D, or in double and 2D. Even data has the same systems, each a cube that is
/// periodic if the drawn one is.
PointInput draw_point_input(Random random, std::size_t size, Data data);

/// Queries among the points. For drawn data, one or all of them may be far away.
World draw_queries(Random random, const World& world, Data data);

/// The work that is inherent in points or queries which lie far outside their cell.
///
/// A pair is decided on the coordinates as given, but found on wrapped ones, so each ball is
/// widened by the rounding of both its ends. This is the mean ratio of the volumes, for balls of
/// one spacing. It nears 2 only where float resolves a hundredth of the spacing. The indexed points
/// count by their median, so a runaway excuses nothing but its own search.
double widening_by_rounding(const World& world, const World& queries);

}  // namespace mortree::test
