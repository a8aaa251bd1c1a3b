#pragma once

#include "support/shapes.hpp"

// The batch queries, from host vectors to host vectors.
namespace mortree::test {

using Rows = std::vector<std::vector<Index>>;

template <class T>
struct Nearest {
  std::vector<Index> ids;
  std::vector<T> distances;
};

/// With each row sorted by id.
template <class T>
struct Lists {
  Rows rows;
  std::vector<T> distances;  ///< Of all rows, one after another.
};

/// `distances` may be empty.
template <class T>
Lists<T> sorted_lists(const std::vector<Offset>& offsets, const std::vector<Index>& ids,
                      const std::vector<T>& distances);

template <class T>
std::string difference(const Nearest<T>& found, const Nearest<T>& expected) {
  return difference(found.ids, expected.ids) + difference(found.distances, expected.distances);
}

template <class T>
std::string difference(const Lists<T>& found, const Lists<T>& expected) {
  return difference(found.rows, expected.rows) + difference(found.distances, expected.distances);
}

template <class T>
std::string difference(const std::vector<Hit<T>>& found, const std::vector<Hit<T>>& expected) {
  std::string text = difference(each(found, &Hit<T>::id), each(expected, &Hit<T>::id));
  for (const auto member : {&Hit<T>::t, &Hit<T>::u, &Hit<T>::v}) {
    text += difference(each(found, member), each(expected, member));
  }
  return text;
}

template <class T, class Backend, int D>
Lists<T> read_lists(const Backend& backend, const Csr<T, Backend, D>& list) {
  return sorted_lists(to_host(backend, list.offsets()), to_host(backend, list.ids()),
                      to_host(backend, list.distances()));
}

/// Starts with values that no query writes, so that an entry that is left out shows.
template <class T, class Backend>
struct KnnOutput {
  Buffer<Index, Backend> ids;
  Buffer<T, Backend> distances;

  KnnOutput(const Backend& backend, std::size_t rows, int k)
      : ids(filled<Index>(backend, rows * static_cast<std::size_t>(k), -2)),
        distances(filled<T>(backend, ids.size(), -2)) {}

  Nearest<T> read(const Backend& backend) const {
    return {to_host(backend, ids), to_host(backend, distances)};
  }
};

template <class T, class Backend>
struct ListOutput {
  Buffer<Offset, Backend> offsets;
  Buffer<Index, Backend> ids;
  Buffer<T, Backend> distances;

  ListOutput(const Backend& backend, std::size_t rows, std::size_t room)
      : offsets(filled<Offset>(backend, rows + 1, -2)),
        ids(filled<Index>(backend, room, -2)),
        distances(filled<T>(backend, room, -2)) {}

  CsrSpans<T, typename Backend::Memory> spans() { return {offsets, ids, distances}; }

  Lists<T> read(const Backend& backend) const {
    return sorted_lists(to_host(backend, offsets), to_host(backend, ids),
                        to_host(backend, distances));
  }
};

template <class Shape, class Backend>
auto nearest(const Backend& backend, const Bvh<Shape, Backend>& tree,
             const std::vector<VecOf<Shape>>& queries, int k, const KnnOptions& options = {}) {
  const auto stored = to_backend(backend, queries);
  KnnOutput<ScalarOf<Shape>, Backend> output(backend, queries.size(), k);
  knn(backend, tree, points(stored), k, output.ids, output.distances, options);
  return output.read(backend);
}

template <class Shape, class Backend>
auto own_nearest(const Backend& backend, const Bvh<Shape, Backend>& tree, int k,
                 const KnnOptions& options = {}) {
  KnnOutput<ScalarOf<Shape>, Backend> output(backend, tree.size(), k);
  knn(backend, tree, k, output.ids, output.distances, options);
  return output.read(backend);
}

template <class Shape, class Backend>
auto within(const Backend& backend, const Bvh<Shape, Backend>& tree,
            const std::vector<VecOf<Shape>>& queries, ScalarOf<Shape> radius,
            const NeighborOptions& options = {}) {
  const auto stored = to_backend(backend, queries);
  CsrFor<Shape, Backend> list(Store::distances);
  neighbors(backend, tree, points(stored), radius, list, options);
  return read_lists(backend, list);
}

template <class Shape, class Backend>
auto own_within(const Backend& backend, const Bvh<Shape, Backend>& tree, ScalarOf<Shape> radius,
                const NeighborOptions& options = {}) {
  CsrFor<Shape, Backend> list(Store::distances);
  neighbors(backend, tree, radius, list, options);
  return read_lists(backend, list);
}

template <class Shape, class Backend>
Offset pair_count(const Backend& backend, const Bvh<Shape, Backend>& tree, ScalarOf<Shape> radius) {
  Buffer<Offset, Backend> offsets(backend, tree.size() + 1);
  const CsrSpansFor<Shape, Backend> counting{offsets};
  return neighbors(backend, tree, radius, counting).needed(backend);
}

template <class Shape, class Backend>
Rows touching(const Backend& backend, const Bvh<Shape, Backend>& tree,
              const std::vector<BoxOf<Shape>>& queries) {
  const auto stored = to_backend(backend, queries);
  CsrFor<Shape, Backend> list;
  overlaps(backend, tree, boxes(stored), list);
  return read_lists(backend, list).rows;
}

template <class Shape, class Backend>
auto trace(const Backend& backend, const Bvh<Shape, Backend>& tree,
           const std::vector<RayOf<Shape>>& rays) {
  const auto stored = to_backend(backend, rays);
  auto hits = filled<Hit<ScalarOf<Shape>>>(backend, rays.size(), {-2, -2, -2, -2});
  closest_hits(backend, tree, stored, hits);
  return to_host(backend, hits);
}

}  // namespace mortree::test
