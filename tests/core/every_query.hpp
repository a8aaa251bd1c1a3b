#pragma once

#include "support/rays.hpp"
#include "support/solids.hpp"

// Every kind of batch query, with answers that can be compared whole.
namespace mortree::test {

/// The bytes of some answers.
class Digest {
 public:
  template <class Backend, class... Arrays>
  Digest(const Backend& backend, const Arrays&... arrays) {
    (add(to_host(backend, arrays)), ...);
  }

  bool operator==(const Digest& other) const { return bytes_ == other.bytes_; }

 private:
  template <class T>
  void add(const std::vector<T>& values) {
    const auto* first = reinterpret_cast<const char*>(values.data());
    bytes_.insert(bytes_.end(), first, first + values.size() * sizeof(T));
  }

  std::vector<char> bytes_;
};

/// Input for every owner, with enough queries that they are sorted.
template <class Backend>
struct Inputs {
  static constexpr std::size_t count = 4200;

  Backend owner;
  Buffer<Vec3f, Backend> cloud = to_backend(owner, shapes_of<Vec3f>(uniform_cloud(count)));
  Buffer<float, Backend> radii = filled<float>(owner, count, 0.02F);
  Buffer<Ray3f, Backend> rays = to_backend(owner, rays_at<float, 3>(uniform_cloud(50), count));
  Buffer<Index, Backend> starts = to_backend(owner, std::vector<Index>{0, 100, count});
  Buffer<Instance<float>, Backend> instances = filled<Instance<float>>(owner, 20);
  Scene<Triangle3f, Backend> cube{owner, cube_faces<float>()};
  Scene<Triangle3f, Backend> torus{owner, torus_faces<float>(12, 8)};

  auto few() const { return points(front(cloud, 100)); }
  auto in_cell() const { return periodic(points(cloud), orthogonal_cell(Vec3f{1, 1, 1})); }
};

template <class Backend>
Digest query_points(const Backend& backend, const Inputs<Backend>& in,
                    const Bvh<Vec3f, Backend>& tree) {
  KnnOutput<float, Backend> rows(backend, in.count, 3);
  knn(backend, tree, points(in.cloud), 3, rows.ids, rows.distances);
  Csr<float, Backend> list(Store::distances | Store::shifts), capped(Store::counts), celled;
  neighbors(backend, tree, mortree::radii(front(in.radii, tree.size()), Combine::sum), list);
  neighbors(backend, tree, 0.05F, capped, {false, false, 2});
  neighbors(backend, in.in_cell(), 0.03F, celled);
  Buffer<Index, Backend> labels(backend, tree.size());
  cluster(backend, tree, 0.04F, labels, {3});
  return {backend, rows.ids, list.ids(), list.distances(), capped.ids(), celled.ids(), labels};
}

template <class Backend>
Digest query_mesh(const Backend& backend, const Inputs<Backend>& in,
                  const Bvh<Triangle3f, Backend>& tree, const Solid<float, Backend>& solid) {
  Buffer<ClosestPoint<float>, Backend> closest(backend, in.count);
  signed_distances(backend, solid, points(in.cloud), closest, {2, 0.1});
  Csr<float, Backend> pairs;
  box_pairs(backend, tree, pairs);
  return {backend, closest, pairs.ids()};
}

template <class Backend, class Target>
Digest query_rays(const Backend& backend, const Inputs<Backend>& in, const Target& target) {
  Buffer<SurfaceHit<float>, Backend> hits(backend, in.count);
  closest_hits(backend, target, in.rays, hits);
  HitLists<float, Backend> lists;
  all_hits(backend, target, front(in.rays, 50), lists);
  return {backend, hits, lists.hits()};
}

}  // namespace mortree::test
