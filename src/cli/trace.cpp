#include <algorithm>

#include <mortree/rays.hpp>

#include "commands.hpp"
#include "job.hpp"
#include "ray_table.hpp"
#include "table_writer.hpp"

namespace mortree::cli {
namespace {

template <class T>
void write_hits(const std::vector<Hit<T>>& hits, TableWriter& output) {
  Index ray = 0;
  for (const Hit<T>& hit : hits) output.write_row(ray++, hit.id, hit.t, hit.u, hit.v);
  output.commit();
}

template <class T, class Backend>
Summary trace_rays(Job<T, Backend>& job, Output& output) {
  const Options& options = job.options;
  const io::Model<T>& mesh = job.inputs.model;
  const auto rays = rays_of(std::exchange(job.inputs.rays, {}));
  if (output) output->require_room(static_cast<Offset>(rays.size()));

  const auto tree = job.ray_tree(mesh);
  const std::vector<Hit<T>> hits = job.query.time([&] {
    const auto sent = to_backend(job.backend, rays);
    Buffer<Hit<T>, Backend> found(job.backend, rays.size());
    closest_hits(job.backend, tree, sent, found);
    return to_host(job.backend, found);
  });
  if (output) job.write.time([&] { write_hits(hits, *output); });

  Summary summary;
  summary.add("file", options.file);
  summary.add("triangles", mesh.triangles.size());
  summary.add("rays", rays.size());
  summary.add("hits", std::count_if(hits.begin(), hits.end(),
                                    [](const Hit<T>& hit) { return hit.id != no_id; }));
  return summary;
}

}  // namespace

Summary run_trace(const Options& options) {
  Output output = open_output(options, {"ray", "triangle", "t", "u", "v"});
  return dispatch(options, read_mesh_and_rays, trace_time,
                  [&](auto& job) { return trace_rays(job, output); });
}

}  // namespace mortree::cli
