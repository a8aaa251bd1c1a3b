#include <cmath>

#include <mortree/rays.hpp>

#include "ray_rows.hpp"

namespace mortree::bench {
namespace {

using Model = io::Model<float>;

/// Turned about y, and strewn over a cube of this side.
std::vector<Instance<float>> strewn(std::size_t count, float side) {
  Random random(7);
  std::vector<Instance<float>> instances(count);
  for (Instance<float>& instance : instances) {
    const float angle = 2 * std::acos(-1.0F) * random.unit();
    instance.transform = {{{std::cos(angle), 0, std::sin(angle), side * random.unit()},
                           {0, 1, 0, side * random.unit()},
                           {-std::sin(angle), 0, std::cos(angle), side * random.unit()}}};
  }
  return instances;
}

/// By a loop over the instances, each of which is rigid.
template <class Tree>
float first_time(const Tree& mesh, const std::vector<Instance<float>>& instances,
                 const Ray3f& ray) {
  float first = detail::infinity<float>();
  for (const Instance<float>& instance : instances) {
    Ray3f local{};
    for (int axis = 0; axis < 3; ++axis) {
      const auto& row = instance.transform.rows[axis];
      const Vec3f turned{row[0], row[1], row[2]};
      local.origin = local.origin + turned * (ray.origin[axis] - row[3]);
      local.direction = local.direction + turned * ray.direction[axis];
    }
    first = std::min(first, closest_hit(mesh.view(), local).t);
  }
  return first;
}

template <class Backend>
void add_rows_of(Suite& suite, const std::string& name, const Model& model) {
  const Backend backend{};
  const RayBvh mesh(backend, triangles(to_backend(backend, model.vertices),
                                       to_backend(backend, model.triangles)));
  const RayBvh<Triangle3f, Cpu> on_host(Cpu{}, detail::host_copy(backend, mesh));
  const Box3f box = mesh.bounds(backend);
  const float side = 16 * detail::largest_component(box.max - box.min);
  const auto instances = strewn(4096, side);
  const auto rays = random_rays({{{0, 0, 0}, {side, side, side}}, {}}, ray_count);

  const auto sent_instances = to_backend(backend, instances);
  const auto sent_rays = to_backend(backend, rays);
  Buffer<SurfaceHit<float>, Backend> hits(backend, ray_count);
  Scene<float, Backend> scene(backend, {mesh.view()});
  const double build_ms = suite.time(backend, [&] { scene.rebuild(backend, sent_instances); });
  const double ms = suite.time(backend, [&] { closest_hits(backend, scene, sent_rays, hits); });

  const auto found = to_host(backend, hits);
  for (std::size_t i = 0; i < 256; ++i) {
    const float expected = first_time(on_host, instances, rays[i]);
    expect(found[i].t == expected || std::fabs(found[i].t - expected) < 1e-4F * side,
           "scene-rays/" + name, "a hit differs from that of a loop over the instances");
  }
  const auto count = static_cast<double>(
      std::count_if(found.begin(), found.end(), [](const auto& hit) { return hit.id != no_id; }));
  for (const Row& row :
       {Row{"scene-build/" + name, build_ms, count}, Row{"scene-rays/" + name, ms, count}}) {
    if (suite.wants(row.name)) suite.rows.push_back(row);
  }
}

}  // namespace

template <class Backend>
void add_scene_rows(Suite& suite) {
  const std::string name = "igea";
  if (!suite.wants_file("scene-build/" + name) && !suite.wants_file("scene-rays/" + name)) return;
  add_rows_of<Backend>(suite, name, io::load(suite.data / (name + ".ply")));
}

template void add_scene_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_scene_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench
