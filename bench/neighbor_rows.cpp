#include <algorithm>
#include <cmath>

#include <mortree/mortree.hpp>

#include "suite.hpp"
#include "workloads.hpp"

// Each row includes the build. Its check is verified by brute force on a sample of the points.
namespace mortree::bench {
namespace {

using Cloud = std::vector<Vec3f>;

/// Calls `check(i, distances from point i to every point)` for a few points.
template <class Check>
void for_samples(const Cloud& cloud, const Check& check) {
  Random random(8);
  std::vector<float> distances(cloud.size());
  for (int sample = 0; sample < 4; ++sample) {
    const std::size_t i = random.next() % cloud.size();
    for (std::size_t j = 0; j < cloud.size(); ++j) {
      distances[j] = std::sqrt(distance_squared(cloud[i], cloud[j]));
    }
    check(i, distances);
  }
}

template <class Backend>
class Scene {
 public:
  explicit Scene(const Cloud& cloud)
      : positions_(to_backend(backend, cloud)), tree_(backend, points(positions_)) {}

  template <class Query>
  double time(const Suite& suite, const Query& query) {
    return suite.time(backend, [&] {
      tree_.rebuild(backend, points(positions_));
      query(tree_);
    });
  }
  auto input() const { return points(positions_); }

  const Backend backend{};

 private:
  Buffer<Vec3f, Backend> positions_;
  Bvh<Vec3f, Backend> tree_;
};

/// The check is the sum of the kth distances.
template <class Backend>
Row knn_row(const Suite& suite, const std::string& name, const Cloud& cloud, std::size_t k) {
  Scene<Backend> scene(cloud);
  const Backend& backend = scene.backend;
  Buffer<Index, Backend> ids(backend, cloud.size() * k);
  Buffer<float, Backend> distances(backend, ids.size());
  const double ms = scene.time(
      suite, [&](const auto& tree) { knn(backend, tree, static_cast<int>(k), ids, distances); });

  const std::vector<float> found = to_host(backend, distances);
  for_samples(cloud, [&](std::size_t i, std::vector<float>& all) {
    const std::vector<Index> row = to_host(backend, ids.span().subspan(i * k, k));
    for (std::size_t j = 0; j < k; ++j) {
      expect(Span(all)[row[j]] == found[i * k + j], name, "an id is not at its distance");
    }
    std::partial_sort(all.data(), all.data() + k, all.data() + all.size());
    expect(std::equal(all.data(), all.data() + k, &found[i * k]), name, "a row is wrong");
  });
  double sum = 0;
  for (std::size_t i = k - 1; i < found.size(); i += k) sum += found[i];
  return {name, ms, sum};
}

enum class Through { cells, tree };

/// The check is the number of pairs.
template <class Backend>
Row list_row(const Suite& suite, const std::string& name, const Cloud& cloud, Through way) {
  Scene<Backend> scene(cloud);
  const Backend& backend = scene.backend;
  const float radius = list_radius(cloud.size());
  Buffer<Offset, Backend> offsets(backend, cloud.size() + 1);
  const Offset pairs = neighbors(backend, scene.input(), radius, {offsets}).needed(backend);
  Buffer<Index, Backend> ids(backend, static_cast<std::size_t>(pairs));
  const auto list = [&](const auto& source) {
    static_cast<void>(neighbors(backend, source, radius, {offsets, ids}));
  };
  const double ms = way == Through::tree ? scene.time(suite, list)
                                         : suite.time(backend, [&] { list(scene.input()); });

  for_samples(cloud, [&](std::size_t i, const std::vector<float>& all) {
    const std::vector<Offset> ends = to_host(backend, offsets.span().subspan(i, 2));
    std::vector<Index> row =
        to_host(backend, ids.span().subspan(static_cast<std::size_t>(ends[0]),
                                            static_cast<std::size_t>(ends[1] - ends[0])));
    std::sort(row.begin(), row.end());
    std::vector<Index> expected;
    for (std::size_t j = 0; j < all.size(); ++j) {
      if (j != i && all[j] <= radius) expected.push_back(static_cast<Index>(j));
    }
    expect(row == expected, name, "a row is wrong");
  });
  return {name, ms, static_cast<double>(pairs)};
}

/// Friends-of-friends, with eps in mean spacings. The check is the number of groups.
template <class Backend>
Row cluster_row(const Suite& suite, const std::string& name, const Cloud& cloud, double spacings) {
  Scene<Backend> scene(cloud);
  const Backend& backend = scene.backend;
  const auto eps = static_cast<float>(spacings / std::cbrt(static_cast<double>(cloud.size())));
  Buffer<Index, Backend> labels(backend, cloud.size());
  Buffer<Index, Backend> count(backend, 1);
  const double ms =
      scene.time(suite, [&](const auto& tree) { cluster(backend, tree, eps, labels, count); });

  const std::vector<Index> found = to_host(backend, labels);
  for_samples(cloud, [&](std::size_t i, const std::vector<float>& all) {
    std::size_t friends = 0;
    for (std::size_t j = 0; j < all.size(); ++j) {
      if (all[j] > eps) continue;
      expect(found[j] == found[i], name, "two friends have different labels");
      ++friends;
    }
    expect(friends > 1 || std::count(found.begin(), found.end(), found[i]) == 1, name,
           "a point with no friends is in a group");
  });
  return {name, ms, static_cast<double>(to_host(backend, count)[0])};
}

}  // namespace

template <class Backend>
void add_neighbor_rows(Suite& suite) {
  const auto add = [&](const std::string& name, auto row, auto make, std::size_t count,
                       auto... more) {
    if (suite.wants(name)) suite.rows.push_back(row(suite, name, make(count), more...));
  };
  add("knn/uniform/100k", knn_row<Backend>, uniform_points, 100'000, 16U);
  add("knn/uniform/1M", knn_row<Backend>, uniform_points, 1'000'000, 16U);
  add("knn/uniform/10M", knn_row<Backend>, uniform_points, 10'000'000, 16U);
  add("knn/clustered/1M", knn_row<Backend>, clustered_points, 1'000'000, 16U);
  add("knn/clustered/10M", knn_row<Backend>, clustered_points, 10'000'000, 16U);
  if (const std::string name = "knn/kitti"; suite.wants_file(name)) {
    suite.rows.push_back(
        knn_row<Backend>(suite, name, io::load(suite.data / "kitti.ply").vertices, 16));
  }
  add("knn-8/uniform/1M", knn_row<Backend>, uniform_points, 1'000'000, 8U);
  add("knn-32/uniform/1M", knn_row<Backend>, uniform_points, 1'000'000, 32U);
  add("knn-64/uniform/1M", knn_row<Backend>, uniform_points, 1'000'000, 64U);
  add("list/uniform/1M", list_row<Backend>, uniform_points, 1'000'000, Through::cells);
  add("list/uniform/10M", list_row<Backend>, uniform_points, 10'000'000, Through::cells);
  add("list-tree/uniform/1M", list_row<Backend>, uniform_points, 1'000'000, Through::tree);
  add("list-tree/uniform/10M", list_row<Backend>, uniform_points, 10'000'000, Through::tree);
  add("cluster/uniform/1M", cluster_row<Backend>, uniform_points, 1'000'000, 0.8);
  add("cluster/uniform/10M", cluster_row<Backend>, uniform_points, 10'000'000, 0.8);
  add("cluster/clustered/10M", cluster_row<Backend>, clustered_points, 10'000'000, 0.02);
}

template void add_neighbor_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_neighbor_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench
