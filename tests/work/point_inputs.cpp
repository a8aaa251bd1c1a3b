#include "work/point_inputs.hpp"

#include <algorithm>
#include <cmath>

#include <mortree/detail/tree/band.hpp>

namespace mortree::test {
namespace {

/// What a user would base a radius on: the median distance to the fourth nearest other place.
double measured_spacing(const std::vector<Vec3d>& points) {
  std::vector<double> spacings;
  for (std::size_t sample = 0; sample < 9; ++sample) {
    std::vector<double> distances;
    for (const Vec3d& point : points) {
      const Vec3d way = point - points[sample * points.size() / 9];
      if (way != Vec3d{}) distances.push_back(std::sqrt(dot(way, way)));
    }
    if (distances.size() < 4) return 1;
    std::nth_element(distances.begin(), distances.begin() + 3, distances.end());
    spacings.push_back(distances[3]);
  }
  std::sort(spacings.begin(), spacings.end());
  return spacings[4];
}

World in_open_space(const Cloud& cloud, const Space& space) {
  World world{cloud.points, {}, {}, space, false, 1, cloud.name};
  for (Vec3d& point : world.points) point = space.rounded(point);
  world.spacing = measured_spacing(world.points);
  world.name += space.is_float ? ", float 3D" : ", double 2D";
  return world;
}

Cloud draw_awkward_cloud(Random& random, std::size_t size) {
  std::vector<Cloud> clouds = awkward_clouds(size);
  while (true) {
    Cloud& cloud = clouds[random.below(clouds.size())];
    if (cloud.points.size() < size / 2) continue;
    cloud.name = std::to_string(cloud.points.size()) + " points, " + cloud.name;
    return cloud;
  }
}

std::vector<std::size_t> draw_sizes(Random& random, std::size_t size) {
  const std::size_t form = random.below(6);
  if (form == 0) return std::vector<std::size_t>(size / 50, 50);
  if (form == 1) return {size / 2, 0, size / 8, 1, size / 4, size / 8};
  return {size};
}

World even_like(const World& drawn, Random& random) {
  World world{{}, {}, drawn.starts, drawn.space};
  for (std::size_t system = 0; system < drawn.system_count(); ++system) {
    const std::size_t count = drawn.end(system) - drawn.begin(system);
    const double side =
        world.space.rounded(std::pow(static_cast<double>(count + 1), 1.0 / world.space.dimensions));
    if (!drawn.cells.empty()) world.cells.push_back(cube(side));
    for (std::size_t i = 0; i < count; ++i) {
      world.points.push_back(world.space.rounded(random.in_cube(0, side)));
    }
  }
  return world;
}

void add_outlier(Random& random, World& world) {
  world.name += ", an outlier";
  const double far = std::min(one_of(random, {1e3, 1e10}) * world.spacing, 1e17);
  Vec3d& point = world.points[random.below(world.points.size())];
  point = world.space.rounded(random.in_cube(0.5, 1) * far);
}

void add_piles(Random& random, World& world) {
  world.name += ", 30% in a pile";
  for (std::size_t system = 0; system < world.system_count(); ++system) {
    for (std::size_t i = world.begin(system); i < world.end(system); ++i) {
      if (random.below(10) < 3) world.points[i] = world.points[world.begin(system)];
    }
  }
}

/// The first vector grows, and the points stay but for one, which goes into the gap.
void add_vacuum(World& world) {
  world.name += ", a vacuum and a vapour atom";
  world.points[0] = world.space.rounded(world.points[0] + world.cell_of(0).vectors[0] * 2.0);
  for (Cell3d& cell : world.cells) cell.vectors[0] = cell.vectors[0] * 4.0;
}

/// Other vectors for the same lattice.
void add_tilt(Random& random, World& world) {
  const double tilt = one_of(random, {2.0, 5.0, 20.0});
  world.name += ", tilted by " + describe(tilt);
  for (Cell3d& cell : world.cells) {
    for (int axis = 1; axis < world.space.dimensions && cell.periodic.x; ++axis) {
      cell.vectors[axis] = world.space.rounded(cell.vectors[axis] + cell.vectors[0] * tilt);
    }
  }
}

/// Points and cells alike, at the same volume.
void add_stretch(Random& random, World& world) {
  const double factor = one_of(random, {1 / 32.0, 32.0});
  world.name += factor < 1 ? ", flattened" : ", drawn out";
  const double across = std::pow(factor, -1.0 / (world.space.dimensions - 1));
  const auto stretch = [&](Vec3d& at) {
    at = world.space.rounded(Vec3d{at.x * factor, at.y * across, at.z * across});
  };
  for (Vec3d& point : world.points) stretch(point);
  for (Cell3d& cell : world.cells) {
    for (Vec3d& vector : cell.vectors) stretch(vector);
  }
}

void add_twist(Random& random, World& world) {
  const std::size_t twist = random.below(8);
  const bool has_cells = !world.cells.empty();
  if (twist == 0) add_piles(random, world);
  if (twist == 1 && !has_cells) add_outlier(random, world);
  if (twist == 1 && has_cells) add_vacuum(world);
  if (twist == 2 && has_cells) add_tilt(random, world);
  if (twist == 3 && has_cells) add_stretch(random, world);
}

}  // namespace

void PointInput::make_plain() {
  world.cells.clear();
  world.starts.clear();
  world.name += ", as one system in open space";
  if (built_at) built_at = World{built_at->points, {}, {}, world.space};
}

PointInput draw_point_input(Random random, std::size_t size, Data data) {
  // Each part has its own numbers, since the size decides how many the points take.
  Random for_points(random.bits());
  Random for_twist(random.bits());
  const Space space = one_in(random, 4) ? Space{false, 2} : Space{true, 3};
  const int leaf_size = one_of(random, {32, 32, 32, 32, 4, 128});
  const std::size_t source = random.below(4);
  const std::size_t refit = random.below(8);

  World world = source == 0   ? in_open_space(draw_cloud_of(for_points, size), space)
                : source == 1 ? in_open_space(draw_awkward_cloud(for_points, size), space)
                              : draw_world(for_points, space, draw_sizes(random, size));
  if (data == Data::even) return {even_like(world, random), {}, leaf_size};

  add_twist(for_twist, world);
  if (leaf_size != 32) world.name += ", leaves of " + std::to_string(leaf_size);
  if (refit > 1) return {world, {}, leaf_size};
  world.name += refit == 0 ? ", refitted in place" : ", refitted after a step";
  if (refit == 0) return {world, world, leaf_size};
  // Points at one place move together: a tree cannot be expected to serve a pile that bursts.
  World moved = world;
  for (Vec3d& point : moved.points) {
    point = space.rounded(point + Random(point).in_cube(-0.1, 0.1) * world.spacing);
  }
  return {moved, world, leaf_size};
}

World draw_queries(Random random, const World& world, Data data) {
  const std::size_t count = world.points.size() / one_of<std::size_t>(random, {1, 4, 20});
  const std::size_t twist = data == Data::drawn ? random.below(5) : 0;
  // Without the cells, no query is put in another image.
  World around = world;
  if (data == Data::even) around.cells.clear();
  World queries = draw_probes(random, around, count);
  const auto move = [&](Vec3d& point, double spacings) {
    const double far = std::min(spacings * world.spacing, 1e16);
    point = world.space.rounded(point + random.in_cube(-1, 1) * far);
  };
  if (twist == 1) {
    queries.name = ", one of them far";
    move(queries.points[0], world.cells.empty() ? 1e11 : 1e3);
  }
  if (twist == 2) {
    queries.name = ", all around";
    for (Vec3d& point : queries.points) move(point, 50);
  }
  return queries;
}

double widening_by_rounding(const World& world, const World& queries) {
  if (world.cells.empty()) return 1;
  const double share =
      world.space.is_float ? detail::rounding_bound<float>() : detail::rounding_bound<double>();
  const auto margin_at = [&](const Vec3d& at) {
    return share * (std::fabs(at.x) + std::fabs(at.y) + std::fabs(at.z)) / world.spacing;
  };
  std::vector<double> margins(world.points.size());
  std::transform(world.points.begin(), world.points.end(), margins.begin(), margin_at);
  std::sort(margins.begin(), margins.end());
  double volumes = 0;
  for (const Vec3d& query : queries.points) {
    volumes += std::pow(1 + margins[margins.size() / 2] + margin_at(query), world.space.dimensions);
  }
  return volumes / static_cast<double>(queries.points.size());
}

}  // namespace mortree::test
