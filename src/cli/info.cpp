#include <mortree/inspect.hpp>

#include "commands.hpp"
#include "job.hpp"

namespace mortree::cli {
namespace {

template <class T>
double surface_area(const io::Model<T>& mesh) {
  const auto vertex = [&](Index id) {
    const Vec<T, 3>& point = mesh.vertices[static_cast<std::size_t>(id)];
    return Vec3d{point.x, point.y, point.z};
  };
  double area = 0;
  for (const auto& [a, b, c] : mesh.triangles) {
    const Vec3d normal = cross(vertex(b) - vertex(a), vertex(c) - vertex(a));
    area += std::hypot(normal.x, normal.y, normal.z) / 2;
  }
  return area;
}

template <class T, class Backend>
Summary describe_file(Job<T, Backend>& job) {
  const io::Model<T> model = job.load_model();
  const bool is_mesh = !model.triangles.empty();
  const auto measure = [&](const auto& tree) {
    return std::pair(stats(job.backend, tree), tree.leaf_size());
  };
  const auto [tree, leaf_size] =
      is_mesh ? measure(job.build_triangles(model)) : measure(job.build_points(model.vertices));
  const auto corner = [is_empty = tree.count == 0](const Vec<T, 3>& point) -> Summary::Value {
    if (is_empty) return Summary::None{};
    return as_printed(point);
  };

  Summary summary;
  summary.add("file", job.options.file);
  summary.add("kind", is_mesh ? "mesh" : "points");
  summary.add("count", tree.count);
  summary.add("vertices", model.vertices.size());
  summary.add("dimensions", model.dimensions);
  describe_frame(job.options, model, summary);
  summary.add("min", corner(tree.bounds.min));
  summary.add("max", corner(tree.bounds.max));
  summary.add("area", is_mesh ? Summary::Value(surface_area(model)) : Summary::None{});
  summary.add("nodes", tree.nodes);
  summary.add("leaves", tree.leaves);
  summary.add("leaf_size", leaf_size);
  summary.add("depth", tree.depth);
  summary.add("sah_cost", tree.sah_cost);
  return summary;
}

}  // namespace

Summary run_info(const Options& options) {
  return dispatch(options, [](auto& job) { return describe_file(job); });
}

}  // namespace mortree::cli
