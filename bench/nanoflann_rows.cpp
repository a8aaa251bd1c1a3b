#include <cmath>

#include <nanoflann.hpp>

#include <mortree/for_each.hpp>

#include "suite.hpp"
#include "workloads.hpp"

// The CPU rival, on the same threads. Its checks are those of the rows that it races.
namespace mortree::bench {
namespace {

struct Adaptor {
  const std::vector<Vec3f>& cloud;

  std::size_t kdtree_get_point_count() const { return cloud.size(); }
  float kdtree_get_pt(std::size_t id, std::size_t axis) const {
    return cloud[id][static_cast<int>(axis)];
  }
  template <class Bounds>
  bool kdtree_get_bbox(Bounds& /*bounds*/) const {
    return false;
  }
};

using KdTree = nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<float, Adaptor>,
                                                   Adaptor, 3, std::uint32_t>;

/// Times a build, and `query(tree, id, coordinates)` for each point.
template <class Query>
double time_queries(const Suite& suite, const std::vector<Vec3f>& cloud, const Query& query) {
  const Cpu cpu;
  const Adaptor adaptor{cloud};
  return suite.time(cpu, [&] {
    const KdTree tree(3, adaptor, {/*leaf size*/ 16});
    for_each(cpu, cloud.size(), [&](Index id) {
      const auto i = static_cast<std::size_t>(id);
      const float coordinates[] = {cloud[i].x, cloud[i].y, cloud[i].z};
      query(tree, i, coordinates);
    });
  });
}

Row knn_row(const Suite& suite, const std::string& name, const std::vector<Vec3f>& cloud) {
  constexpr std::size_t k = 16;
  std::vector<std::uint32_t> ids(cloud.size() * k);
  std::vector<float> squares(ids.size());
  const double ms =
      time_queries(suite, cloud, [&](const KdTree& tree, std::size_t i, const float* point) {
        tree.knnSearch(point, k, &ids[i * k], &squares[i * k]);
      });
  double sum = 0;
  for (std::size_t i = k - 1; i < squares.size(); i += k) sum += std::sqrt(squares[i]);
  return {name, ms, sum};
}

/// Collects one row, in the way that nanoflann's searches expect.
struct RowCollector {
  float square;
  std::uint32_t self;
  std::vector<std::uint32_t>& row;

  // NOLINTBEGIN(readability-identifier-naming): nanoflann's names.
  using DistanceType = float;
  float worstDist() const { return square; }
  bool addPoint(float /*square*/, std::uint32_t id) {
    if (id != self) row.push_back(id);
    return true;
  }
  // NOLINTEND(readability-identifier-naming)
  bool full() const { return true; }
  void sort() const {}
};

/// One walk a point, into rows that keep their memory from run to run.
Row list_row(const Suite& suite, const std::string& name, const std::vector<Vec3f>& cloud) {
  const float radius = list_radius(cloud.size());
  std::vector<std::vector<std::uint32_t>> rows(cloud.size());
  const double ms =
      time_queries(suite, cloud, [&](const KdTree& tree, std::size_t i, const float* point) {
        rows[i].clear();
        RowCollector collector{radius * radius, static_cast<std::uint32_t>(i), rows[i]};
        tree.findNeighbors(collector, point, {});
      });
  double pairs = 0;
  for (const auto& row : rows) pairs += static_cast<double>(row.size());
  return {name, ms, pairs};
}

}  // namespace

void add_nanoflann_rows(Suite& suite) {
  const auto add = [&](const std::string& name, auto row, auto make) {
    if (suite.wants(name)) suite.rows.push_back(row(suite, name, make(1'000'000)));
  };
  add("nanoflann/knn/uniform/1M", knn_row, uniform_points);
  add("nanoflann/knn/clustered/1M", knn_row, clustered_points);
  add("nanoflann/list/uniform/1M", list_row, uniform_points);
}

}  // namespace mortree::bench
