#pragma once

#include <initializer_list>

#include <mortree/cell.hpp>

#include "support/clouds.hpp"

// Periodic points and batches. A world is held in double and 3D whatever its type, so that the
// code that draws and checks it is compiled once.
namespace mortree::test {

struct Space {
  bool is_float = true;
  int dimensions = 3;

  /// The nearest value that the type has.
  double rounded(double value) const { return is_float ? static_cast<float>(value) : value; }
  Vec3d rounded(const Vec3d& point) const {
    return {rounded(point.x), rounded(point.y), dimensions == 3 ? rounded(point.z) : 0};
  }
};

struct World {
  std::vector<Vec3d> points;
  std::vector<Cell3d> cells = {};  ///< None, one for all, or one for each system.
  std::vector<Index> starts = {};  ///< Empty unless it is a batch.
  Space space = {};
  bool has_cells_in_memory = false;  ///< Several always are.
  double spacing = 1;                ///< Between points, roughly.
  std::string name = {};

  std::size_t system_count() const { return starts.empty() ? 1 : starts.size() - 1; }
  std::size_t begin(std::size_t system) const;
  std::size_t end(std::size_t system) const;

  /// The vectors of open axes are zero.
  Cell3d cell_of(std::size_t system) const;
};

template <class T>
T one_of(Random& random, std::initializer_list<T> choices) {
  return choices.begin()[random.below(choices.size())];
}

inline bool one_in(Random& random, std::size_t chances) { return random.below(chances) == 0; }

inline Cell3d cube(double side) { return orthogonal_cell(Vec3d{side, side, side}); }

/// Mostly float and 3D.
Space draw_space(Random& random);

/// Mixes kinds of cell with ways to place points. With one size, it is periodic and not a batch.
World draw_world(Random& random, const Space& space, const std::vector<std::size_t>& sizes);

/// Points spread evenly over a cell's three vectors, periodic or not, from `corner` in cells.
World filled_cell(Random& random, const Space& space, const Cell3d& cell, std::size_t count,
                  const Vec3d& corner = {});

/// For a batch of a few hundred points, with empty systems and single atoms.
std::vector<std::size_t> draw_small_sizes(Random& random);

/// Queries for each system, at its points and around them, in other images of the cell too.
World draw_probes(Random& random, const World& world, std::size_t count);

/// Moves each point by up to `step` along each axis.
World jiggled(Random& random, World world, double step);

/// Moves each point by up to `cells` whole cells along each periodic axis.
World scattered(Random& random, World world, int cells);

/// Shears and scales points and cells alike, by up to `strain`.
World strained(Random& random, World world, double strain);

/// Point i becomes the one that was `order[i]`.
World reordered(World world, const std::vector<Index>& order);

}  // namespace mortree::test
