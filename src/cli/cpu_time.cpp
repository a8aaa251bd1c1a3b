#include "cpu_time.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

namespace mortree::cli {
namespace {

/// What CUDA takes to start and to load its kernels.
constexpr double gpu_start = 0.35;

// The rates in this file are rounded from the command's own summaries, on one thread of an AMD
// EPYC.
constexpr double microsecond = 1e-6;

template <class Element>
double size_of(const std::vector<Element>& elements) {
  return static_cast<double>(elements.size());
}

const io::Model<double>& queries_of(const Inputs<double>& inputs) {
  return inputs.other ? *inputs.other : inputs.model;
}

double point_tree_time(const io::Model<double>& cloud) {
  return 0.08 * microsecond * size_of(cloud.vertices);
}

double triangle_tree_time(const io::Model<double>& mesh) {
  return 0.2 * microsecond * size_of(mesh.triangles);
}

double ray_tree_time(const Options& options, const io::Model<double>& mesh) {
  return (options.quality == Quality::fast ? 0.25 : 0.8) * microsecond * size_of(mesh.triangles);
}

/// The images of a point that a ball holds, if its cell is filled evenly. Zero unless all of the
/// cell's axes are periodic.
double images_in_ball(const io::Model<double>& cloud, double radius) {
  if (!cloud.cell) return 0;
  const auto& [vectors, periodic] = *cloud.cell;
  const bool is_flat = cloud.dimensions == 2;
  if (!periodic.x || !periodic.y || !(periodic.z || is_flat)) return 0;
  const Vec3d base = cross(vectors[0], vectors[1]);
  const double cell = is_flat ? length(base) : std::abs(dot(base, vectors[2]));
  const double ball = is_flat ? 3.14 * radius * radius : 4.19 * radius * radius * radius;
  return cell > 0 ? ball / cell : 0;
}

/// The mean number of points within the radius of a query, from a sample of at most a million
/// pairs. That sees one pair in 10^5, and rarer ones cost less than the search for them.
double mean_neighbors(const Inputs<double>& inputs, double radius) {
  const std::vector<Vec3d>& points = inputs.model.vertices;
  const std::vector<Vec3d>& queries = queries_of(inputs).vertices;
  if (points.empty() || queries.empty()) return 0;
  // An even stride could fall in step with a lattice. The seed is fixed, so the choice repeats.
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto sample_of = [&](const std::vector<Vec3d>& all) {
    std::vector<Vec3d> sample(std::min<std::size_t>(all.size() / 16 + 1, 1024));
    for (Vec3d& point : sample) point = all[random() % all.size()];
    return sample;
  };
  const std::vector<Vec3d> some_points = sample_of(points);
  const std::vector<Vec3d> some_queries = sample_of(queries);
  double near = 0;
  for (const Vec3d& query : some_queries) {
    near += static_cast<double>(std::count_if(
        some_points.begin(), some_points.end(),
        [&](const Vec3d& point) { return distance_squared(query, point) <= radius * radius; }));
  }
  const double share = near / (size_of(some_points) * size_of(some_queries));
  return size_of(points) * std::max(share, images_in_ball(inputs.model, radius));
}

double nearest_time(double k) { return (0.2 + 0.1 * k) * microsecond; }

}  // namespace

double info_time(const Options& /*options*/, const Inputs<double>& inputs) {
  const io::Model<double>& model = inputs.model;
  if (model.triangles.empty()) return point_tree_time(model);
  return triangle_tree_time(model) + 2.5 * microsecond * size_of(model.triangles);
}

double build_time(const Options& options, const Inputs<double>& inputs) {
  return info_time(options, inputs) + ray_tree_time(options, inputs.model);
}

double knn_time(const Options& options, const Inputs<double>& inputs) {
  const double k = std::min(static_cast<double>(options.k), size_of(inputs.model.vertices));
  return point_tree_time(inputs.model) + size_of(queries_of(inputs).vertices) * nearest_time(k);
}

double neighbors_time(const Options& options, const Inputs<double>& inputs) {
  const double pairs = mean_neighbors(inputs, options.radius);
  double row = (0.4 + 0.002 * pairs) * microsecond;
  if (options.output && options.max_neighbors) {
    row += nearest_time(std::min<double>(pairs, *options.max_neighbors));
  } else if (options.output) {
    row += (0.6 + 0.02 * pairs) * microsecond;
  }
  return point_tree_time(inputs.model) + size_of(queries_of(inputs).vertices) * row;
}

double cluster_time(const Options& options, const Inputs<double>& inputs) {
  // Past a few dozen neighbours, whole nodes are linked and counted.
  const double pairs = mean_neighbors(inputs, options.eps);
  const double links = 0.4 + 0.02 * std::min(pairs, 50.0);
  const double counted = std::min<double>(pairs, options.min_points);
  const double counts = options.min_points > 1 ? 0.2 + 0.02 * std::cbrt(counted * counted) : 0;
  return point_tree_time(inputs.model) +
         (links + counts) * microsecond * size_of(inputs.model.vertices);
}

double trace_time(const Options& options, const Inputs<double>& inputs) {
  return ray_tree_time(options, inputs.model) +
         0.45 * microsecond * static_cast<double>(inputs.rays.rows);
}

double closest_time(const Options& options, const Inputs<double>& inputs) {
  const double triangles = size_of(inputs.model.triangles);
  // A query away from a mesh has many triangles at nearly the same distance.
  const double query = 0.5 + 0.03 * std::sqrt(triangles);
  const double signs = triangles + 5 * size_of(queries_of(inputs).vertices);
  return triangle_tree_time(inputs.model) +
         (query * size_of(queries_of(inputs).vertices) + (options.is_signed ? signs : 0)) *
             microsecond;
}

double collide_time(const Options& /*options*/, const Inputs<double>& inputs) {
  // Within one mesh, each triangle's box touches those of a dozen others.
  const double search = (inputs.other ? 0.3 : 2.0) * microsecond * size_of(inputs.model.triangles);
  return triangle_tree_time(inputs.model) + (inputs.other ? triangle_tree_time(*inputs.other) : 0) +
         search;
}

double render_time(const Options& options, const Inputs<double>& inputs) {
  const RenderOptions& render = options.render;
  const double sample = render.mode == RenderMode::ao ? 0.4 : 0.25;
  double seconds = sample * microsecond * render.width * render.height * render.sample_count();
  for (const io::Model<double>& mesh : inputs.scene.meshes) seconds += ray_tree_time(options, mesh);
  return seconds;
}

bool outlasts_gpu_start(double seconds, int threads) { return seconds > gpu_start * threads; }

}  // namespace mortree::cli
