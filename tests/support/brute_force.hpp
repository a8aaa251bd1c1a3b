#pragma once

#include "support/answers.hpp"

// Every query as a loop over every primitive. These use the library's per-shape functions, which
// geometry_test.cpp checks, so a tree has to match them to the bit.
namespace mortree::test {

/// Which ids row i of an answer may hold.
enum class Keep { all, others, higher };

/// The squared distance from each query to each shape.
template <class T>
class DistanceTable {
 public:
  template <class Shape>
  DistanceTable(const std::vector<Shape>& shapes, const std::vector<VecOf<Shape>>& queries)
      : squares_(queries.size(), std::vector<T>(shapes.size())) {
    for (std::size_t row = 0; row < queries.size(); ++row) {
      for (std::size_t id = 0; id < shapes.size(); ++id) {
        squares_[row][id] = distance_squared(queries[row], shapes[id]);
      }
    }
  }

  Nearest<T> nearest(int k, Keep keep = Keep::all) const;
  Lists<T> within(T radius, Keep keep = Keep::all) const;

  /// A distance that occurs, so that some shape lies exactly on the ball, and that gives short
  /// rows.
  T telling_radius() const;

 private:
  std::vector<std::vector<T>> squares_;
};

template <class Shape>
DistanceTable(const std::vector<Shape>&, const std::vector<VecOf<Shape>>&)
    -> DistanceTable<ScalarOf<Shape>>;

/// By flood fill. `neighbors` has sorted rows, with each point in its own, and an id once for each
/// of its images.
std::vector<Index> brute_force_labels(const Rows& neighbors, Index min_points);

template <class Shape>
Rows brute_force_overlaps(const std::vector<Shape>& shapes,
                          const std::vector<BoxOf<Shape>>& queries) {
  Rows rows(queries.size());
  for (std::size_t row = 0; row < queries.size(); ++row) {
    for (std::size_t id = 0; id < shapes.size(); ++id) {
      if (overlaps(queries[row], shapes[id])) rows[row].push_back(static_cast<Index>(id));
    }
  }
  return rows;
}

template <class Shape>
auto brute_force_hits(const std::vector<Shape>& shapes, const std::vector<RayOf<Shape>>& rays) {
  std::vector<Hit<ScalarOf<Shape>>> hits(rays.size());
  for (std::size_t row = 0; row < rays.size(); ++row) {
    for (std::size_t id = 0; id < shapes.size(); ++id) {
      const auto hit = intersect(rays[row], shapes[id]);
      if (hit.t < hits[row].t) hits[row] = {static_cast<Index>(id), hit.t, hit.u, hit.v};
    }
  }
  return hits;
}

}  // namespace mortree::test
