#include "support/worlds.hpp"

#include <algorithm>
#include <cmath>

namespace mortree::test {
namespace {

enum class Form { cube, orthogonal, triclinic, skewed };
constexpr const char* form_names[] = {"cube", "orthogonal", "triclinic", "skewed"};

enum class Spread { even, faces, lattice, piles, blobs };
constexpr const char* spread_names[] = {"even", "on faces", "lattice", "piles", "blobs"};

enum class Home { inside, centred, nearby, one_stray, far_together, far_apart };
constexpr const char* home_names[] = {"inside",    "centred",      "nearby",
                                      "one stray", "far together", "far apart"};

double whole_up_to(Random& random, int most) {
  return static_cast<double>(random.below(2 * static_cast<std::size_t>(most) + 1)) - most;
}

Vec3d whole_cells(Random& random, int most) {
  return {whole_up_to(random, most), whole_up_to(random, most), whole_up_to(random, most)};
}

Vec3d at_fractions(const Cell3d& cell, const Vec3d& fractions) {
  return cell.vectors[0] * fractions.x + cell.vectors[1] * fractions.y +
         cell.vectors[2] * fractions.z;
}

double points_across(std::size_t size, const Space& space) {
  return std::max(1.0, std::round(std::pow(static_cast<double>(size), 1.0 / space.dimensions)));
}

Cell3d draw_cell(Random& random, const Space& space, Form form, double side, bool is_partly_open) {
  Cell3d cell = cube(side);
  for (int axis = 0; axis < space.dimensions; ++axis) {
    Vec3d& vector = cell.vectors[axis];
    if (form == Form::orthogonal) vector = vector * random.between(0.5, 1.7);
    if (form == Form::triclinic) vector = vector + random.in_cube(-0.3, 0.3) * side;
    if (form == Form::skewed && axis > 0) {
      vector = vector + cell.vectors[0] * (whole_up_to(random, axis == 1 ? 7 : 2) / 4);
    }
    if (form != Form::cube && one_in(random, 8)) vector = vector * -1.0;
    cell.periodic[axis] = !is_partly_open || one_in(random, 2);
  }
  for (Vec3d& vector : cell.vectors) vector = space.rounded(vector);
  if (space.dimensions == 2) {
    cell.periodic.z = false;
    cell.vectors[2] = {};
  }
  return cell;
}

std::vector<Vec3d> draw_fractions(Random& random, Spread spread, std::size_t size, double across) {
  std::vector<Vec3d> fractions(size);
  for (std::size_t i = 0; i < size; ++i) {
    Vec3d& fraction = fractions[i] = random.in_cube(0, 1);
    for (int axis = 0; axis < 3; ++axis) {
      if (spread == Spread::lattice) fraction[axis] = std::floor(fraction[axis] * across) / across;
      if (spread == Spread::faces && one_in(random, 4)) {
        fraction[axis] = one_of(random, {0.0, 1.0, -1e-9, 1 - 1e-9, -1e-18, 0.5});
      }
    }
    // The first pile or blob is at a corner, where all images meet.
    const std::size_t earlier = random.below(1 + size / 200);
    if (spread == Spread::piles && i > earlier && one_in(random, 3)) fraction = fractions[earlier];
    if (spread == Spread::blobs && i > earlier && one_in(random, 3)) {
      fraction = fractions[earlier] + random.in_cube(-0.3, 0.3) * (1 / across);
    }
    if (i == 0 && one_in(random, 2)) fraction = {};
  }
  return fractions;
}

void add_system(Random& random, World& world, const Cell3d& cell, std::vector<Vec3d> fractions,
                Home home) {
  const Vec3d common = whole_cells(random, 3000);
  for (Vec3d& fraction : fractions) {
    Vec3d cells{};
    if (home == Home::centred) cells = {-0.5, -0.5, -0.5};
    if (home == Home::nearby) cells = whole_cells(random, 2);
    if (home == Home::one_stray && &fraction == &fractions.back()) cells = common;
    if (home == Home::far_apart) cells = whole_cells(random, 3000);
    for (int axis = 0; axis < 3; ++axis) fraction[axis] += cell.periodic[axis] ? cells[axis] : 0;
    if (home == Home::far_together) fraction = fraction + common;
    world.points.push_back(world.space.rounded(at_fractions(cell, fraction)));
  }
}

}  // namespace

std::size_t World::begin(std::size_t system) const {
  return starts.empty() ? 0 : static_cast<std::size_t>(starts[system]);
}

std::size_t World::end(std::size_t system) const {
  return starts.empty() ? points.size() : begin(system + 1);
}

Cell3d World::cell_of(std::size_t system) const {
  if (cells.empty()) return {{}, {}};
  Cell3d cell = cells[cells.size() > 1 ? system : 0];
  for (int axis = 0; axis < 3; ++axis) {
    if (!cell.periodic[axis]) cell.vectors[axis] = {};
  }
  return cell;
}

Space draw_space(Random& random) { return {!one_in(random, 4), one_in(random, 4) ? 2 : 3}; }

World draw_world(Random& random, const Space& space, const std::vector<std::size_t>& sizes) {
  const bool is_batch = sizes.size() > 1;
  const bool has_cells = !is_batch || !one_in(random, 4);
  const bool shares_cell = !is_batch || one_in(random, 3);
  const bool is_partly_open = one_in(random, 4);
  const auto form = static_cast<Form>(random.below(std::size(form_names)));
  const auto spread = static_cast<Spread>(random.below(std::size(spread_names)));
  const auto draw_home = [&] {
    return static_cast<Home>(one_in(random, 4) ? 0 : random.below(std::size(home_names)));
  };
  const Home home = draw_home();

  World world{{}, {}, {}, space, one_in(random, 2), one_of(random, {1.0, 1.0, 0.1, 0x1p-20, 3e5})};
  const std::size_t largest = *std::max_element(sizes.begin(), sizes.end());
  if (is_batch) world.starts = {0};
  for (const std::size_t size : sizes) {
    const double across = points_across(shares_cell ? largest : size, space);
    if (!shares_cell || world.cells.empty()) {
      world.cells.push_back(draw_cell(random, space, form, across * world.spacing, is_partly_open));
    }
    Cell3d cell = world.cells.back();
    if (!has_cells) cell.periodic = {};
    add_system(random, world, cell, draw_fractions(random, spread, size, across),
               is_batch && one_in(random, 4) ? draw_home() : home);
    if (is_batch) world.starts.push_back(static_cast<Index>(world.points.size()));
  }
  for (Cell3d& cell : world.cells) {
    for (int axis = 0; axis < 3; ++axis) {
      if (!cell.periodic[axis]) cell.vectors[axis].x = std::nan("");
    }
  }
  if (!has_cells) world.cells.clear();

  world.name = std::to_string(world.points.size()) + " points in " + std::to_string(sizes.size()) +
               " systems, " + std::to_string(world.cells.size()) + " cells, " +
               (space.is_float ? "float " : "double ") + std::to_string(space.dimensions) + "D, " +
               form_names[static_cast<int>(form)] + (is_partly_open ? ", partly open, " : ", ") +
               spread_names[static_cast<int>(spread)] + ", " + home_names[static_cast<int>(home)];
  return world;
}

World filled_cell(Random& random, const Space& space, const Cell3d& cell, std::size_t count,
                  const Vec3d& corner) {
  World world{std::vector<Vec3d>(count), {cell}, {}, space};
  auto& [a, b, c] = world.cells[0].vectors;
  for (Vec3d& vector : world.cells[0].vectors) vector = space.rounded(vector);
  if (space.dimensions == 2) {
    c = {0, 0, 1};
    world.cells[0].periodic.z = false;
  }
  for (Vec3d& point : world.points) {
    Vec3d at = corner;
    for (int axis = 0; axis < 3; ++axis) at[axis] += random.between(0, 1);
    point = space.rounded(a * at.x + b * at.y + c * at.z);
  }
  const double volume = std::fabs(dot(a, cross(b, c)));
  world.spacing = std::pow(volume / static_cast<double>(count), 1.0 / space.dimensions);
  return world;
}

std::vector<std::size_t> draw_small_sizes(Random& random) {
  std::vector<std::size_t> sizes(2 + random.below(14));
  for (std::size_t& size : sizes) size = one_of<std::size_t>(random, {0, 0, 1, 1, 2, 5, 31, 50});
  sizes[random.below(sizes.size())] = one_of<std::size_t>(random, {3, 33, 127, 128, 129, 200});
  return sizes;
}

World draw_probes(Random& random, const World& world, std::size_t count) {
  World probes{{}, {}, {}, world.space};
  if (!world.starts.empty()) probes.starts = {0};
  for (std::size_t system = 0; system < world.system_count(); ++system) {
    const std::size_t size = world.end(system) - world.begin(system);
    const std::size_t share = count * size / std::max<std::size_t>(1, world.points.size());
    for (std::size_t left = share + random.below(3); left > 0; --left) {
      Vec3d point = size > 0 ? world.points[world.begin(system) + random.below(size)] : Vec3d{};
      if (!one_in(random, 4)) point = point + random.in_cube(-2, 2) * world.spacing;
      const int cells = one_of(random, {0, 0, 0, 1, 1000});
      point = point + at_fractions(world.cell_of(system), whole_cells(random, cells));
      probes.points.push_back(world.space.rounded(point));
    }
    if (!world.starts.empty()) probes.starts.push_back(static_cast<Index>(probes.points.size()));
  }
  return probes;
}

World jiggled(Random& random, World world, double step) {
  for (Vec3d& point : world.points) {
    point = world.space.rounded(point + random.in_cube(-1, 1) * step);
  }
  return world;
}

World scattered(Random& random, World world, int cells) {
  for (std::size_t system = 0; system < world.system_count(); ++system) {
    const Cell3d cell = world.cell_of(system);
    for (std::size_t i = world.begin(system); i < world.end(system); ++i) {
      world.points[i] =
          world.space.rounded(world.points[i] + at_fractions(cell, whole_cells(random, cells)));
    }
  }
  return world;
}

World strained(Random& random, World world, double strain) {
  Cell3d map = cube(1);
  for (Vec3d& column : map.vectors) column = column + random.in_cube(-1, 1) * strain;
  for (Vec3d& point : world.points) point = world.space.rounded(at_fractions(map, point));
  for (Cell3d& cell : world.cells) {
    for (Vec3d& vector : cell.vectors) vector = world.space.rounded(at_fractions(map, vector));
  }
  return world;
}

World reordered(World world, const std::vector<Index>& order) {
  const std::vector<Vec3d> before = world.points;
  for (std::size_t i = 0; i < order.size(); ++i) {
    world.points[i] = before[static_cast<std::size_t>(order[i])];
  }
  return world;
}

}  // namespace mortree::test
