#include <algorithm>
#include <limits>

#include <mortree/mortree.hpp>

#include "recorder.hpp"
#include "suite.hpp"
#include "workloads.hpp"

namespace mortree::bench {
namespace {

using Model = io::Model<float>;

template <class Primitive>
std::vector<Primitive> primitives_of(const Model& model) {
  if constexpr (std::is_same_v<Primitive, Vec3f>) {
    return model.vertices;
  } else {
    const Span vertices(model.vertices);
    std::vector<Triangle3f> faces;
    faces.reserve(model.triangles.size());
    for (const auto& [a, b, c] : model.triangles) {
      faces.push_back({vertices[a], vertices[b], vertices[c]});
    }
    return faces;
  }
}

/// The tree is valid, holds the model, and finds what brute force does. Returns its SAH cost.
template <class Primitive, class Backend>
double verify(const std::string& row, const Backend& backend, const Bvh<Primitive, Backend>& tree,
              const Model& model) {
  validate(backend, tree);
  const std::vector<Primitive> given = primitives_of<Primitive>(model);
  const auto ids = to_host(backend, tree.permutation(backend));
  const auto stored = to_host(backend, tree.primitives(backend));
  expect(ids.size() == given.size(), row, "the tree has the wrong size");
  for (std::size_t slot = 0; slot < ids.size(); ++slot) {
    expect(bounds(stored[slot]) == bounds(Span(given)[ids[slot]]), row, "a slot is wrong");
  }

  std::vector<Vec3f> queries(4);
  Random random(6);
  for (Vec3f& query : queries)
    query = model.vertices[random.next() % model.vertices.size()] * 1.01F;
  Buffer<Index, Backend> nearest(backend, queries.size());
  Buffer<float, Backend> distances(backend, queries.size());
  const auto sent = to_backend(backend, queries);
  knn(backend, tree, points(sent), 1, nearest, distances);
  const auto found = to_host(backend, distances);
  for (std::size_t i = 0; i < queries.size(); ++i) {
    float least = std::numeric_limits<float>::infinity();
    for (const Primitive& primitive : given) {
      least = std::min(least, distance_squared(queries[i], primitive));
    }
    expect(found[i] == std::sqrt(least), row, "a query differs from brute force");
  }
  return stats(backend, tree).sah_cost;
}

enum class Operation { build, build_in_graph, refit };

template <class Primitive, class Backend>
void add_row(Suite& suite, const std::string& name, Operation operation, const Model& model) {
  // A back end of its own, so that its scratch is this row's.
  const Recorder<Backend> recorder(operation == Operation::build_in_graph);
  const Backend& backend = recorder.backend();
  const auto corners = to_backend(backend, model.triangles);
  const auto input_from = [&](const Buffer<Vec3f, Backend>& positions) {
    if constexpr (std::is_same_v<Primitive, Vec3f>) {
      return points(positions);
    } else {
      return triangles(positions, corners);
    }
  };
  // The tree starts from the same shape at twice the size, so that timed calls that did nothing
  // would be caught.
  std::vector<Vec3f> doubled = model.vertices;
  for (Vec3f& vertex : doubled) vertex = vertex * 2;
  Bvh tree(backend, input_from(to_backend(backend, doubled)));
  const auto count = static_cast<double>(tree.size());
  const Memory memory{static_cast<double>(tree.memory_bytes()) / count,
                      static_cast<double>(backend.scratch_bytes()) / count};

  const auto positions = to_backend(backend, model.vertices);
  const double ms = suite.time(backend, recorder.record([&] {
    if (operation == Operation::refit) return tree.refit(backend, input_from(positions));
    tree.rebuild(backend, input_from(positions));
  }));
  suite.rows.push_back({name, ms, verify(name, backend, tree, model), memory});
}

}  // namespace

template <class Backend>
void add_build_rows(Suite& suite) {
  const auto cloud = [&](const char* name, Operation operation, const auto& make) {
    if (suite.wants(name)) add_row<Vec3f, Backend>(suite, name, operation, {make(), {}});
  };
  const auto uniform = [](std::size_t count) { return [=] { return uniform_points(count); }; };
  const auto clustered = [](std::size_t count) { return [=] { return clustered_points(count); }; };
  const auto file = [&](const char* name, Operation operation, const char* path, int divisions) {
    if (!suite.wants_file(name)) return;
    Model model = io::load(suite.data / path);
    for (int i = 0; i < divisions; ++i) model = subdivided(model);
    if (model.triangles.empty()) {
      add_row<Vec3f, Backend>(suite, name, operation, model);
    } else {
      add_row<Triangle3f, Backend>(suite, name, operation, model);
    }
  };

  cloud("build/uniform/100k", Operation::build, uniform(100'000));
  cloud("build/uniform/1M", Operation::build, uniform(1'000'000));
  cloud("build/uniform/10M", Operation::build, uniform(10'000'000));
  cloud("build/clustered/1M", Operation::build, clustered(1'000'000));
  cloud("build/clustered/10M", Operation::build, clustered(10'000'000));
  file("build/kitti", Operation::build, "kitti.ply", 0);
  file("build/sponza", Operation::build, "sponza.ply", 0);
  file("build/staircase", Operation::build, "staircase.ply", 0);
  file("build/igea16", Operation::build, "igea.ply", 2);
  cloud("build/outlier/10M", Operation::build, [] {
    std::vector<Vec3f> result = uniform_points(10'000'000);
    result.push_back({1e9F, 1e9F, 1e9F});
    return result;
  });
  cloud("build/coincident/10M", Operation::build, [] {
    return std::vector<Vec3f>(10'000'000, {1, 2, 3});
  });
  cloud("build-graph/uniform/100k", Operation::build_in_graph, uniform(100'000));
  cloud("build-graph/uniform/1M", Operation::build_in_graph, uniform(1'000'000));
  cloud("refit/uniform/10M", Operation::refit, uniform(10'000'000));
  file("refit/igea16", Operation::refit, "igea.ply", 2);
}

template void add_build_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_build_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench
