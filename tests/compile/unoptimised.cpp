#include <mortree/mortree.hpp>

// Compiled with no optimisation, this holds a slow copy of each inline function behind a view.
namespace mortree::test {

template <class T>
struct Views {
  SceneView<T> scene;
  RayBvhView<Triangle<T, 3>> ray_mesh;
  Geometry<T> geometry;
  SolidView<T> solid;
  BvhView<Vec<T, 3>> cloud;
  VerletView<T, 3> list;

  T search(const Ray<T, 3>& ray) const {
    T sum = closest_hit(scene, ray).t + closest_hit(ray_mesh, ray).t +
            closest_hit(geometry, ray).t + closest_hit(solid.tree, ray).t +
            signed_distance(solid, ray.origin);
    const auto add = [&](const auto& near) { sum += near.distance(); };
    for_each_hit(scene, ray, [&](const SurfaceHit<T>& hit) { sum += hit.t; });
    for_each_within(cloud, ray.origin, 1, add);
    for_each_within(solid.tree, ray.origin, 1, add);
    for_each_nearest<4>(cloud, ray.origin, add);
    for_each_overlap(solid.tree, bounds(ray.origin), [&](Index /*id*/) { ++sum; });
    list.for_each_neighbor(0, add);
    const Triangle<T, 3>* faces = solid.tree.primitives;
    return overlaps(faces[0], faces[1]) || self_intersects(faces[0], faces[1]) ? 0 : sum;
  }
};

template struct Views<float>;
template struct Views<double>;

}  // namespace mortree::test
