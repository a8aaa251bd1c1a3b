#include <algorithm>

#include "particles.hpp"

// Each row includes the build. Its check is verified by brute force on a sample of the points.
namespace mortree::bench {
namespace {

enum class Asking { self, queries };

/// The check is the sum of the kth distances.
template <class Backend, class T>
Row knn_row(const Suite& suite, const std::string& name, const Particles<T>& particles,
            std::size_t k = 16, Asking asking = Asking::self) {
  const Placed<T, Backend> placed(particles);
  const Backend& backend = placed.backend;
  Buffer<Index, Backend> ids(backend, particles.size() * k);
  Buffer<T, Backend> distances(backend, ids.size());
  const double ms = placed.time(suite, [&](const auto& tree) {
    if (asking == Asking::self) return knn(backend, tree, static_cast<int>(k), ids, distances);
    knn(backend, tree, placed.input().points, static_cast<int>(k), ids, distances);
  });

  const std::vector<T> found = to_host(backend, distances);
  particles.for_samples([&](std::size_t i) {
    const std::vector<Index> row = to_host(backend, ids.span().subspan(i * k, k));
    auto all = particles.around(i);
    std::partial_sort(all.data(), all.data() + k, all.data() + all.size(), [](auto a, auto b) {
      return std::pair(a.distance, a.id) < std::pair(b.distance, b.id);
    });
    for (std::size_t j = 0; j < k; ++j) {
      expect(all[j].id == row[j] && all[j].distance == found[i * k + j], name, "a row is wrong");
    }
  });
  double sum = 0;
  for (std::size_t i = k - 1; i < found.size(); i += k) sum += found[i];
  return {name, ms, sum};
}

enum class Through { cells, tree };

/// The check is the number of pairs.
template <class Backend, class T>
Row list_row(const Suite& suite, const std::string& name, const Particles<T>& particles, T radius,
             Through way, bool has_geometry = false) {
  const Placed<T, Backend> placed(particles);
  const Backend& backend = placed.backend;
  Buffer<Offset, Backend> offsets(backend, particles.size() + 1);
  const Offset pairs = neighbors(backend, placed.input(), radius, {offsets}).needed(backend);
  Buffer<Index, Backend> ids(backend, static_cast<std::size_t>(pairs));
  Buffer<T, Backend> distances(backend, has_geometry ? ids.size() : 0);
  Buffer<Vec<T, 3>, Backend> displacements(backend, distances.size());
  const auto list = [&](const auto& source) {
    static_cast<void>(neighbors(backend, source, radius, {offsets, ids, distances, displacements}));
  };
  const double ms = way == Through::tree ? placed.time(suite, list)
                                         : suite.time(backend, [&] { list(placed.input()); });

  const std::vector<Offset> starts = to_host(backend, offsets);
  expect(starts.back() == pairs, name, "the two ways count differently");
  particles.for_samples([&](std::size_t i) {
    std::vector<Index> row =
        to_host(backend, ids.span().subspan(static_cast<std::size_t>(starts[i]),
                                            static_cast<std::size_t>(starts[i + 1] - starts[i])));
    row.push_back(static_cast<Index>(i));
    std::sort(row.begin(), row.end());
    const auto expected = particles.around(i, radius);
    expect(std::equal(row.begin(), row.end(), expected.begin(), expected.end(),
                      [](Index id, auto near) { return id == near.id; }),
           name, "a row is wrong");
  });
  return {name, ms, static_cast<double>(pairs)};
}

/// Friends-of-friends, with eps in mean spacings. The check is the number of groups.
template <class Backend, class T>
Row cluster_row(const Suite& suite, const std::string& name, const Particles<T>& particles,
                double spacings) {
  const Placed<T, Backend> placed(particles);
  const Backend& backend = placed.backend;
  const auto eps = static_cast<T>(spacings / std::cbrt(static_cast<double>(particles.system_size)));
  Buffer<Index, Backend> labels(backend, particles.size());
  Buffer<Index, Backend> count(backend, 1);
  const double ms =
      placed.time(suite, [&](const auto& tree) { cluster(backend, tree, eps, labels, count); });

  const std::vector<Index> found = to_host(backend, labels);
  particles.for_samples([&](std::size_t i) {
    const auto friends = particles.around(i, eps);
    for (const auto& near : friends) {
      expect(Span(found)[near.id] == found[i], name, "two friends have different labels");
    }
    expect(friends.size() > 1 || std::count(found.begin(), found.end(), found[i]) == 1, name,
           "a point with no friends is in a group");
  });
  return {name, ms, static_cast<double>(to_host(backend, count)[0])};
}

/// The four rows of one input in the unit cube.
template <class Backend, class Make>
void add_each_query(Suite& suite, const std::string& input, const Make& make) {
  const auto list = [&](const std::string& name, Through way) {
    const auto particles = make();
    const auto radius =
        static_cast<decltype(particles.cell.vectors[0].x)>(list_radius(particles.system_size));
    return list_row<Backend>(suite, name, particles, radius, way);
  };
  suite.add("knn/" + input,
            [&](const auto& name) { return knn_row<Backend>(suite, name, make()); });
  suite.add("list/" + input, [&](const auto& name) { return list(name, Through::cells); });
  suite.add("list-tree/" + input, [&](const auto& name) { return list(name, Through::tree); });
  suite.add("cluster/" + input,
            [&](const auto& name) { return cluster_row<Backend>(suite, name, make(), 0.8); });
}

Particles<float> uniform(std::size_t count) { return Particles<float>(uniform_points(count)); }
Particles<float> clustered(std::size_t count) { return Particles<float>(clustered_points(count)); }

}  // namespace

template <class Backend>
void add_neighbor_rows(Suite& suite) {
  const auto add_knn = [&](const std::string& name, auto make, std::size_t count, auto... more) {
    suite.add(name, [&](const auto& /*name*/) {
      return knn_row<Backend>(suite, name, make(count), more...);
    });
  };
  add_knn("knn/uniform/100k", uniform, 100'000);
  add_each_query<Backend>(suite, "uniform/500k", [] { return uniform(500'000); });
  for (const std::size_t millions : {1U, 10U}) {
    const std::string size = std::to_string(millions) + "M";
    const std::size_t count = millions * 1'000'000;
    add_each_query<Backend>(suite, "uniform/" + size, [&] { return uniform(count); });
    add_each_query<Backend>(suite, "periodic/" + size, [&] { return uniform(count).in_cell(); });
    add_each_query<Backend>(suite, "double/" + size,
                            [&] { return Particles<double>(uniform_points(count)); });
    add_knn("knn/clustered/" + size, clustered, count);
  }
  add_each_query<Backend>(suite, "unwrapped/1M", [] { return uniform(1'000'000).unwrapped(); });
  add_each_query<Backend>(suite, "batch/500k", [] { return uniform(500'000).in_systems_of(50); });
  add_each_query<Backend>(suite, "batch-periodic/500k",
                          [] { return uniform(500'000).in_systems_of(50).in_cell(); });
  suite.add("cluster/clustered/10M", [&](const auto& name) {
    return cluster_row<Backend>(suite, name, clustered(10'000'000), 0.02);
  });

  for (const std::size_t k : {8U, 32U, 64U}) {
    add_knn("knn-" + std::to_string(k) + "/uniform/1M", uniform, 1'000'000, k);
  }
  add_knn("knn-queries/uniform/1M", uniform, 1'000'000, 16U, Asking::queries);
  for (const Through way : {Through::cells, Through::tree}) {
    const std::string list = way == Through::cells ? "list" : "list-tree";
    suite.add(list + "-vectors/uniform/1M", [&](const auto& name) {
      return list_row<Backend>(suite, name, uniform(1'000'000), list_radius(1'000'000), way, true);
    });
    suite.add(list + "/clustered/1M", [&](const auto& name) {
      return list_row<Backend>(suite, name, clustered(1'000'000), 0.0005F, way);
    });
    if (suite.data.empty()) continue;
    suite.add(list + "/kitti", [&](const auto& name) {
      const Particles<float> sweep(io::load(suite.data / "kitti.ply").vertices);
      return list_row<Backend>(suite, name, sweep, 0.2F, way);
    });
    suite.add(list + "/nylon_melt", [&](const auto& name) {
      auto melt = Particles<double>(io::load(suite.data / "nylon_melt.ply").vertices);
      return list_row<Backend>(
          suite, name, std::move(melt).in_cell({76.1386642, 75.3127518, 75.626358}), 10.0, way);
    });
  }
  if (suite.data.empty()) return;
  suite.add("knn/kitti", [&](const auto& name) {
    return knn_row<Backend>(suite, name,
                            Particles<float>(io::load(suite.data / "kitti.ply").vertices));
  });
}

template void add_neighbor_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_neighbor_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench
