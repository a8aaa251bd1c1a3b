#include <mortree/bvh.hpp>
#include <mortree/solid.hpp>

#include "commands.hpp"
#include "job.hpp"
#include "output_file.hpp"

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

template <class T, class Backend, class Tree>
Summary describe(Job<T, Backend>& job, const io::Model<T>& model, const Tree& built) {
  const bool is_mesh = !model.triangles.empty();
  const TreeStats<T, 3> tree = stats(job.backend, built);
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
  std::optional<SolidStats> solid;
  if constexpr (std::is_same_v<Tree, Bvh<Triangle<T, 3>, Backend>>) {
    solid = stats(job.backend, Solid(job.backend, built));
  }
  summary.add("closed", solid ? Summary::Value(solid->is_closed) : Summary::None{});
  const bool has_volume = solid && !std::isnan(solid->volume);
  summary.add("volume", has_volume ? Summary::Value(solid->volume) : Summary::None{});
  summary.add("nodes", tree.nodes);
  summary.add("leaves", tree.leaves);
  summary.add("leaf_size", built.leaf_size());
  summary.add("depth", tree.depth);
  summary.add("sah_cost", tree.sah_cost);
  return summary;
}

template <class T, class Backend>
Summary describe_file(Job<T, Backend>& job) {
  const io::Model<T>& model = job.inputs.model;
  if (model.triangles.empty()) return describe(job, model, job.point_tree(model.vertices));
  return describe(job, model, job.triangle_tree(job.options.file, model));
}

template <class T, class Backend>
Summary save_file(Job<T, Backend>& job) {
  const io::Model<T>& model = job.inputs.model;
  const auto save = [&](const auto&... trees) {
    const HeldInterrupts until_saved;
    job.write.time([&] { io::save(job.backend, job.options.output.value(), model, trees...); });
  };
  if (model.triangles.empty()) {
    // The searches want the tree in the file's box, and `info` describes the one without.
    const auto tree = job.cloud_tree(model);
    Summary summary = model.cell ? describe(job, model, job.point_tree(model.vertices))
                                 : describe(job, model, tree);
    save(tree);
    return summary;
  }
  const auto tree = job.triangle_tree(job.options.file, model);
  const auto ray_tree = job.ray_tree(model);
  Summary summary = describe(job, model, tree);
  summary.add("quality", std::string(quality_names[static_cast<int>(ray_tree.quality())]));
  summary.add("ray_sah_cost", stats(job.backend, ray_tree).sah_cost);
  save(tree, ray_tree);
  return summary;
}

}  // namespace

Summary run_info(const Options& options) {
  return dispatch(options, read_model_and_queries, info_time,
                  [](auto& job) { return describe_file(job); });
}

Summary run_build(const Options& options) {
  // The library writes the file. Opening it here refuses a bad name before the work.
  static_cast<void>(OutputFile(with_extension(options.output.value(), ".mtree"), {options.file}));
  return dispatch(options, read_model_and_queries, build_time,
                  [](auto& job) { return save_file(job); });
}

}  // namespace mortree::cli
