#include "support/brute_force.hpp"

namespace mortree::test {
namespace {

template <class Shape, class Backend>
void check_hits_in_kernel(const Backend& backend, const Cloud& cloud) {
  using T = ScalarOf<Shape>;
  INFO(name_of<Shape>(), "; ", cloud.name);
  const auto shapes = shapes_of<Shape>(cloud);
  const auto owner = tree_of(backend, shapes, 3);
  const BvhView<Shape> tree = owner.view();
  const auto rays = rays_at<T, Shape::dimensions>(cloud, 60);
  const auto stored = to_backend(backend, rays);
  auto all_hits = filled<Hit<T>>(backend, rays.size());
  auto even_hits = filled<Hit<T>>(backend, rays.size());

  const RayOf<Shape>* ray = stored.data();
  Hit<T>* all = all_hits.data();
  Hit<T>* even = even_hits.data();
  for_each(backend, rays.size(), [=] MORTREE_HOST_DEVICE(Index i) {
    all[i] = closest_hit(tree, ray[i]);
    even[i] = closest_hit(tree, ray[i], [&](Index id, const Shape& shape) {
      return id % 2 == 0 ? intersect(ray[i], shape) : Hit<T>{};
    });
  });
  CHECK_SAME(to_host(backend, all_hits), brute_force_hits(shapes, rays));

  std::vector<Shape> even_shapes;
  for (std::size_t id = 0; id < shapes.size(); id += 2) even_shapes.push_back(shapes[id]);
  auto expected = brute_force_hits(even_shapes, rays);
  for (Hit<T>& hit : expected) hit.id = hit.id == no_id ? no_id : 2 * hit.id;
  CHECK_SAME(to_host(backend, even_hits), expected);
}

BACKEND_TEST("a kernel's closest hits on a Bvh match brute force, with its own test or without") {
  const Backend backend;
  for (const Cloud& cloud : {uniform_cloud(0), uniform_cloud(5), shuffled_lattice(7, 0.5),
                             copies_of({1, 2, 3}, 100), with_outliers(uniform_cloud(500), 5)}) {
    check_hits_in_kernel<Box<double, 3>>(backend, cloud);
    check_hits_in_kernel<Sphere<float, 2>>(backend, cloud);
    check_hits_in_kernel<Triangle<double, 2>>(backend, cloud);
    check_hits_in_kernel<Triangle3f>(backend, cloud);
  }
}

}  // namespace
}  // namespace mortree::test
