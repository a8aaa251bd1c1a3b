#include <vector>

#include <mortree/mortree.hpp>

// Each of these is compiled alone, as MISTAKE, and must fail.
namespace mortree::test {

struct CountOne {
  Index operator()(const Pair<float, 3>& /*pair*/) const { return 1; }
};

/// `Float` is float. As a parameter, it keeps a body from being compiled until it is called.
template <class Float>
struct Mistakes {
  using Point = Vec<Float, 3>;
  using Tree = Bvh<Point, Cpu>;

  Cpu cpu;
  Tree tree{cpu};
  std::vector<Point> singles;
  std::vector<Vec3d> doubles;
  std::vector<Vec2f> flat;
  std::vector<Index> ids;
  std::vector<Float> distances;

  void queries_in_double() { knn(cpu, tree, points(doubles), 1, ids, distances); }
  void distances_in_double(std::vector<double> wide = {}) { knn(cpu, tree, 1, ids, wide); }
  void rebuild_in_double() { tree.rebuild(cpu, points(doubles)); }
  void verlet_in_double() { VerletList(cpu, points(singles), 1, 1).update(cpu, points(doubles)); }
  void rays_in_double(const std::vector<Ray<double, 3>>& rays = {}) {
    std::vector<Hit<Float>> hits;
    closest_hits(cpu, RayBvh(cpu, triangles(singles)), rays, hits);
  }
  void queries_in_2d() { knn(cpu, tree, points(flat), 1, ids, distances); }
  void list_in_2d(Csr<Float, Cpu, 2> list = {}) { neighbors(cpu, tree, 1, list); }

#ifdef MORTREE_HAS_CUDA
  Cuda gpu;
  Bvh<Point, Cuda> gpu_tree{gpu};

  void loop_without_nvcc() {
    for_each(gpu, singles.size(), [](Index /*i*/) {});
  }
  void filter_without_nvcc(Csr<Float, Cuda> list = {}) {
    neighbors(gpu, gpu_tree, 1, list, {}, CountOne{});
  }
  void sum_without_nvcc(Span<Index, Device> sums = {}) {
    for_each_neighbor(gpu, gpu_tree, 1, sum_into(sums, CountOne{}));
  }
#endif
};

#ifdef MISTAKE
void make(Mistakes<float>& mistakes) { mistakes.MISTAKE(); }
#endif

}  // namespace mortree::test
