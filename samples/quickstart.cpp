// The nearest neighbours of some points, and a ray against two triangles. This is plain C++, links
// only mortree::mortree, and runs on the GPU if there is one.

#include <cstddef>
#include <cstdio>
#include <exception>
#include <vector>

#include <mortree/mortree.hpp>

namespace {

using mortree::Index;
using mortree::Vec3f;

template <class Backend>
void find_nearest(const Backend& backend) {
  // to_backend copies to the GPU. Data that is already in the back end's memory is read in place.
  const auto positions =
      mortree::to_backend(backend, std::vector<Vec3f>{{0, 0, 0}, {1, 0, 0}, {0, 2, 0}, {4, 4, 0}});
  const mortree::Bvh tree(backend, mortree::points(positions));

  // Row i has the k nearest to point i, and starts with that point itself.
  constexpr int k = 2;
  mortree::Buffer<Index, Backend> ids(backend, positions.size() * k);
  mortree::Buffer<float, Backend> distances(backend, ids.size());
  mortree::knn(backend, tree, k, ids, distances);

  const std::vector<Index> host_ids = mortree::to_host(backend, ids);
  const std::vector<float> host_distances = mortree::to_host(backend, distances);
  for (std::size_t i = 0; i < positions.size(); ++i) {
    std::printf("The nearest to point %zu is point %d, %.3g away\n", i, host_ids[i * k + 1],
                host_distances[i * k + 1]);
  }
}

template <class Backend>
void cast_ray(const Backend& backend) {
  const auto vertices =
      mortree::to_backend(backend, std::vector<Vec3f>{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}, {1, 1, 0}});
  const auto corners = mortree::to_backend(backend, std::vector<Index>{0, 1, 2, 1, 3, 2});
  const mortree::RayBvh mesh(backend, mortree::triangles(vertices, corners));

  const mortree::Ray3f down{/*origin=*/{0.75F, 0.75F, 2}, /*direction=*/{0, 0, -1}};
  const auto rays = mortree::to_backend(backend, std::vector{down});
  mortree::Buffer<mortree::SurfaceHit<float>, Backend> hits(backend, rays.size());
  mortree::closest_hits(backend, mesh, rays, hits);

  const mortree::SurfaceHit<float> hit = mortree::to_host(backend, hits)[0];
  std::printf("The ray hits triangle %d at t = %.3g\n", hit.id, hit.t);
}

template <class Backend>
int run(const Backend& backend) {
  std::printf("Running on %s\n", backend.name().c_str());
  find_nearest(backend);
  cast_ray(backend);
  return 0;
}

}  // namespace

int main() try {
#ifdef MORTREE_HAS_CUDA
  if (mortree::Cuda::available()) return run(mortree::Cuda{});
#endif
  return run(mortree::Cpu{});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
