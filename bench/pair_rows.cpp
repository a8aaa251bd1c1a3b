#include <numeric>

#include "particles.hpp"
#include "recorder.hpp"

// Rows with kernels of their own, so nvcc compiles this file where there is one.
namespace mortree::bench {
namespace {

constexpr std::size_t size = 1'000'000;

/// Reads the whole pair, and gives 1.
struct CountPair {
  MORTREE_HOST_DEVICE Index operator()(const Pair<float, 3>& pair) const {
    return pair.distance_squared >= 0 && pair.j >= 0 ? 1 : 0;
  }
};

/// The check is the number of pairs.
template <class Backend>
Row checked_row(const std::string& name, double ms, const Backend& backend,
                const Particles<float>& particles, const Buffer<Index, Backend>& counts) {
  const std::vector<Index> found = to_host(backend, counts);
  particles.for_samples([&](std::size_t i) {
    const std::size_t expected = particles.around(i, list_radius(size)).size() - 1;
    expect(static_cast<std::size_t>(found[i]) == expected, name, "a count is wrong");
  });
  return {name, ms, std::accumulate(found.begin(), found.end(), 0.0)};
}

template <class Backend>
Row for_each_row(const Suite& suite, const std::string& name, const Particles<float>& particles) {
  const Placed<float, Backend> placed(particles);
  Buffer<Index, Backend> counts(placed.backend, size);
  const double ms = placed.time(suite, [&](const auto& tree) {
    for_each_neighbor(placed.backend, tree, list_radius(size), sum_into(counts, CountPair{}));
  });
  return checked_row(name, ms, placed.backend, particles, counts);
}

/// With a skin of a tenth of the cutoff, and nothing moving. The points lie in a spatial order, as
/// a particle code keeps them.
template <class Backend>
Row verlet_row(const Suite& suite, const std::string& name, bool times_pairs) {
  const Cpu cpu;
  const Bvh tree(cpu, points(uniform_points(size)));
  const auto particles = Particles<float>(to_host(cpu, tree.primitives(cpu))).in_cell();
  const Placed<float, Backend> placed(particles);
  const Backend& backend = placed.backend;
  VerletList list(backend, placed.input(), list_radius(size), list_radius(size) / 10);
  Buffer<Index, Backend> counts(backend, size);
  const auto count = [&] { for_each_neighbor(backend, list, sum_into(counts, CountPair{})); };
  const double ms = suite.time(backend, [&] {
    list.update(backend, placed.input());
    if (times_pairs) count();
  });
  count();
  expect(list.rebuilds(backend) == 0, name, "the list was rebuilt though nothing moved");
  return checked_row(name, ms, backend, particles, counts);
}

/// In a graph, with a list that was made for a gas and has no room for the same points.
template <class Backend>
Row outgrown_verlet_row(const Suite& suite, const std::string& name) {
  const Cpu cpu;
  const Bvh tree(cpu, points(uniform_points(size)));
  const Particles<float> particles(to_host(cpu, tree.primitives(cpu)));
  std::vector<Vec3f> gas = particles.positions;
  for (Vec3f& point : gas) point *= 4;

  const Recorder<Backend> recorder(/*uses_graph=*/true);
  const Backend& backend = recorder.backend();
  VerletList list(backend, points(to_backend(backend, gas)), list_radius(size),
                  list_radius(size) / 10);
  const auto positions = to_backend(backend, particles.positions);
  Buffer<Index, Backend> counts(backend, size);
  const double ms = suite.time(backend, recorder.record([&] {
    list.update(backend, points(positions));
    for_each_neighbor(backend, list, sum_into(counts, CountPair{}));
  }));
  return checked_row(name, ms, backend, particles, counts);
}

}  // namespace

template <class Backend>
void add_pair_rows(Suite& suite) {
  const auto uniform = [] { return Particles<float>(uniform_points(size)); };
  suite.add("for-each/uniform/1M",
            [&](const auto& name) { return for_each_row<Backend>(suite, name, uniform()); });
  suite.add("for-each/periodic/1M", [&](const auto& name) {
    return for_each_row<Backend>(suite, name, uniform().in_cell());
  });
  suite.add("verlet-update/periodic/1M",
            [&](const auto& name) { return verlet_row<Backend>(suite, name, false); });
  suite.add("verlet-step/periodic/1M",
            [&](const auto& name) { return verlet_row<Backend>(suite, name, true); });
  suite.add("verlet-outgrown/uniform/1M",
            [&](const auto& name) { return outgrown_verlet_row<Backend>(suite, name); });
}

template void add_pair_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_pair_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench
