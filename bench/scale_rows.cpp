#include <string>

#include <mortree/mortree.hpp>

#include "suite.hpp"
#include "workloads.hpp"

// Inputs too large to bring to the host, so they are made and checked by kernels. nvcc compiles
// this file where there is one.
namespace mortree::bench {
namespace {

constexpr int k = 16;
constexpr int samples = 32;

template <class Backend>
Buffer<Vec3f, Backend> make_uniform(const Backend& backend, std::size_t count) {
  Buffer<Vec3f, Backend> cloud(backend, count);
  const auto out = cloud.span();
  for_each(backend, count, [=] MORTREE_HOST_DEVICE(Index i) {
    Random random = Random(1).after(3 * static_cast<std::uint64_t>(i));
    for (int axis = 0; axis < 3; ++axis) out[i][axis] = random.unit();
  });
  return cloud;
}

template <class T, class Backend>
std::vector<T> part_of(const Backend& backend, const Buffer<T, Backend>& all, std::size_t first,
                       std::size_t count) {
  return to_host(backend, all.span().subspan(first, count));
}

/// By brute force: the points within `radius` of point `id`, sorted by (distance, id).
template <class Backend>
std::vector<Index> ball_around(const Backend& backend, const Buffer<Vec3f, Backend>& cloud,
                               std::size_t id, float radius) {
  constexpr Index room = 1000;
  auto count = to_backend(backend, std::vector<Index>(1));
  Buffer<Neighbor<float>, Backend> found(backend, room);
  const auto in = cloud.span();
  const auto next = count.span();
  const auto out = found.span();
  for_each(backend, cloud.size(), [=] MORTREE_HOST_DEVICE(Index j) {
    const Neighbor<float> other{j, distance_squared(in[id], in[j])};
    if (other.distance() <= radius) out[fetch_add(next[0], 1) % room] = other;
  });
  const Index size = std::min(to_host(backend, count)[0], Index{room});
  auto ball = part_of(backend, found, 0, static_cast<std::size_t>(size));
  std::sort(ball.begin(), ball.end(), [](const auto& a, const auto& b) {
    return std::pair(a.distance_squared, a.id) < std::pair(b.distance_squared, b.id);
  });
  std::vector<Index> ids(ball.size());
  std::transform(ball.begin(), ball.end(), ids.begin(), [](const auto& near) { return near.id; });
  return ids;
}

/// From the first point to the last.
std::size_t sampled(int sample, std::size_t count) {
  return (count - 1) * static_cast<std::size_t>(sample) / (samples - 1);
}

/// Returns the sum of the sampled rows' last distances.
template <class Backend, class RowOf>
double check_nearest(const std::string& name, const Backend& backend,
                     const Buffer<Vec3f, Backend>& cloud, const Buffer<Index, Backend>& ids,
                     const Buffer<float, Backend>& distances, const RowOf& row_of) {
  double sum = 0;
  for (int sample = 0; sample < samples; ++sample) {
    const std::size_t first = row_of(sample) * k;
    const float last = part_of(backend, distances, first, k).back();
    auto ball = ball_around(backend, cloud, sampled(sample, cloud.size()), last);
    ball.resize(k);
    expect(ball == part_of(backend, ids, first, k), name, "a row differs from brute force");
    sum += last;
  }
  return sum;
}

template <class Backend>
Memory memory_of(const Backend& backend, std::size_t tree_bytes, std::size_t count) {
  const auto each = static_cast<double>(count);
  return {static_cast<double>(tree_bytes) / each,
          static_cast<double>(backend.scratch_bytes()) / each};
}

template <class Backend>
Row knn_row(const Suite& suite, const std::string& name, std::size_t count) {
  const Backend backend{};
  const auto cloud = make_uniform(backend, count);
  Buffer<Index, Backend> ids(backend, count * k);
  Buffer<float, Backend> distances(backend, count * k);
  Bvh tree(backend, points(cloud));
  const double ms = suite.time(backend, [&] {
    tree.rebuild(backend, points(cloud));
    knn(backend, tree, k, ids, distances);
  });
  const auto row_of = [&](int sample) { return sampled(sample, count); };
  return {name, ms, check_nearest(name, backend, cloud, ids, distances, row_of),
          memory_of(backend, tree.memory_bytes(), count)};
}

template <class Backend>
Row build_row(const Suite& suite, const std::string& name, std::size_t count) {
  const Backend backend{};
  const auto cloud = make_uniform(backend, count);
  Bvh tree(backend, points(cloud));
  const double ms = suite.time(backend, [&] { tree.rebuild(backend, points(cloud)); });

  std::vector<Vec3f> queries(samples);
  for (int sample = 0; sample < samples; ++sample) {
    queries[static_cast<std::size_t>(sample)] =
        part_of(backend, cloud, sampled(sample, count), 1)[0];
  }
  const auto sent = to_backend(backend, queries);
  Buffer<Index, Backend> ids(backend, queries.size() * k);
  Buffer<float, Backend> distances(backend, ids.size());
  knn(backend, tree, points(sent), k, ids, distances);
  const auto row_of = [](int sample) { return static_cast<std::size_t>(sample); };
  return {name, ms, check_nearest(name, backend, cloud, ids, distances, row_of),
          memory_of(backend, tree.memory_bytes(), count)};
}

/// The entries that are out of range, or whose reverse is not in the list.
template <class Backend>
Offset count_bad_entries(const Backend& backend, const Buffer<Vec3f, Backend>& cloud,
                         const Csr<float, Backend>& list, float radius) {
  auto bad = to_backend(backend, std::vector<Offset>(1));
  const auto out = bad.span();
  const auto in = cloud.span();
  const auto offsets = list.offsets();
  const auto ids = list.ids();
  for_each(backend, cloud.size(), [=] MORTREE_HOST_DEVICE(Index i) {
    for (Offset entry = offsets[i]; entry < offsets[i + 1]; ++entry) {
      const Index j = ids[entry];
      int reverses = 0;
      for (Offset back = offsets[j]; back < offsets[j + 1]; ++back) reverses += ids[back] == i;
      const bool is_near = detail::root(distance_squared(in[i], in[j])) <= radius;
      if (!is_near || reverses != 1) fetch_add(out[0], 1);
    }
  });
  return to_host(backend, bad)[0];
}

template <class Backend>
Row list_row(const Suite& suite, const std::string& name, std::size_t count, bool uses_tree) {
  const Backend backend{};
  const auto cloud = make_uniform(backend, count);
  const float radius = list_radius(count);
  Bvh<Vec3f, Backend> tree(backend);
  Csr<float, Backend> list;
  const double ms = suite.time(backend, [&] {
    if (!uses_tree) return neighbors(backend, points(cloud), radius, list);
    tree.rebuild(backend, points(cloud));
    neighbors(backend, tree, radius, list);
  });

  expect(count_bad_entries(backend, cloud, list, radius) == 0, name, "an entry is wrong");
  for (int sample = 0; sample < samples; ++sample) {
    const std::size_t id = sampled(sample, count);
    const auto range = to_host(backend, list.offsets().subspan(id, 2));
    const auto others = static_cast<Offset>(ball_around(backend, cloud, id, radius).size()) - 1;
    expect(range[1] - range[0] == others, name, "a row's length differs from brute force");
  }
  return {name, ms, static_cast<double>(list.size()),
          memory_of(backend, tree.memory_bytes(), count)};
}

}  // namespace

template <class Backend>
void add_scale_rows(Suite& suite) {
  constexpr std::size_t million = 1'000'000;
  for (const std::size_t millions : {10U, 100U}) {
    suite.add("scale/knn/" + std::to_string(millions) + "M",
              [&](const auto& name) { return knn_row<Backend>(suite, name, millions * million); });
  }
  for (const bool uses_tree : {false, true}) {
    suite.add(uses_tree ? "scale/list-tree/100M" : "scale/list/100M", [&](const auto& name) {
      return list_row<Backend>(suite, name, 100 * million, uses_tree);
    });
  }
  suite.add("scale/build/1G",
            [&](const auto& name) { return build_row<Backend>(suite, name, 1000 * million); });
}

template void add_scale_rows<Cpu>(Suite&);
#ifdef MORTREE_HAS_CUDA
template void add_scale_rows<Cuda>(Suite&);
#endif

}  // namespace mortree::bench
