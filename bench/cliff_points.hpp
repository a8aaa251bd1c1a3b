#pragma once

#include <cmath>

#include <mortree/mortree.hpp>

#include "cliffs.hpp"

// The timed calls of the cliffs on points. Trees are built beforehand, unless a call says not.
namespace mortree::bench::cliffs {

struct Sample {
  Points positions;
  Vec3f sides = {};  ///< Of a periodic box, or zero in open space.
  /// The cell is that box with each vector tilted by so many of each earlier one. Brute force goes
  /// by the box, which has the same images if the tilt is whole.
  float tilt = 0;
  Points built_at = {};  ///< If not empty, the tree is built on these, and refitted.

  Cell3f cell() const {
    if (sides == Vec3f{}) return {{}, {}};
    return {
        {{sides.x, 0, 0}, {tilt * sides.x, sides.y, 0}, {tilt * sides.x, tilt * sides.y, sides.z}}};
  }

  /// Whether it can be, give or take rounding, that from `least` to `most` points are within
  /// `radius` of the query. Each counts at its nearest image.
  bool may_hold(const Vec3f& query, double radius, Offset least, Offset most) const {
    if (tilt != std::round(tilt)) return true;
    Offset sure = 0;
    Offset possible = 0;
    for (const Vec3f& point : positions) {
      Vec3d way{};
      double error = 1e-5 * radius;
      for (int axis = 0; axis < 3; ++axis) {
        way[axis] = static_cast<double>(point[axis]) - query[axis];
        if (sides[axis] == 0) continue;
        error += 1e-6 * (1 + tilt * tilt) * std::fabs(way[axis]);
        way[axis] -= sides[axis] * std::rint(way[axis] / sides[axis]);
      }
      const double distance = std::sqrt(dot(way, way));
      sure += distance + error < radius ? 1 : 0;
      possible += distance - error <= radius ? 1 : 0;
    }
    return sure <= most && possible >= least;
  }
};

template <class Backend>
class PointCalls {
 public:
  PointCalls(const Suite& suite, Sample sample)
      : suite_(suite),
        sample_(std::move(sample)),
        positions_(to_backend(backend_, sample_.positions)),
        tree_(backend_, input(positions_)) {
    if (sample_.built_at.empty()) return;
    const auto earlier = to_backend(backend_, sample_.built_at);
    tree_.rebuild(backend_, input(earlier));
    tree_.refit(backend_, input(positions_));
    tree_.check(backend_);
  }

  /// Of the queries, or with none of the tree's own points. The check is the sum of the kth
  /// distances.
  Timed nearest(std::size_t k, const Points& queries = {}, const KnnOptions& options = {}) const {
    const Points& asking = queries.empty() ? sample_.positions : queries;
    const auto sent = to_backend(backend_, queries);
    Buffer<Index, Backend> ids(backend_, asking.size() * k);
    Buffer<float, Backend> distances(backend_, ids.size());
    const double ms = time([&] {
      if (queries.empty())
        return knn(backend_, tree_, static_cast<int>(k), ids, distances, options);
      knn(backend_, tree_, points(sent), static_cast<int>(k), ids, distances, options);
    });
    return {ms, sum_of_kth(asking, to_host(backend_, distances), k, options.exclude_self)};
  }

  /// A list with `max_neighbors`, whose rows must all be full. The check is that of `nearest`.
  Timed capped_list(float radius, std::size_t most) const {
    NeighborOptions options;
    options.max_neighbors = static_cast<Index>(most);
    Csr<float, Backend> list(Store::distances);
    const double ms = time([&] { neighbors(backend_, tree_, radius, list, options); });
    return {ms, sum_of_kth(sample_.positions, to_host(backend_, list.distances()), most, true)};
  }

  // The check of these lists is the number of pairs.

  Timed list(float radius) const {
    return time_list(radius, [&](auto& list) { neighbors(backend_, tree_, radius, list); });
  }

  Timed list_with_first_radius(float radius, float first) const {
    std::vector<float> each(sample_.positions.size(), radius);
    each[0] = first;
    const auto sent = to_backend(backend_, each);
    return time_list(
        radius, [&](auto& list) { neighbors(backend_, tree_, radii(sent), list); }, first);
  }

  Timed list_without_tree(float radius) const {
    return time_list(radius,
                     [&](auto& list) { neighbors(backend_, input(positions_), radius, list); });
  }

  Timed build_and_list(float radius) {
    return time_list(radius, [&](auto& list) {
      tree_.rebuild(backend_, input(positions_));
      neighbors(backend_, tree_, radius, list);
    });
  }

  /// Only the offsets of a list.
  Timed count(float radius) const {
    Buffer<Offset, Backend> offsets(backend_, sample_.positions.size() + 1);
    const double ms =
        time([&] { static_cast<void>(neighbors(backend_, tree_, radius, {offsets})); });
    return {ms, checked_total(to_host(backend_, offsets), radius, radius)};
  }

  /// The overlaps with a box around each point. The first box reaches `first`, and the others
  /// `reach`.
  Timed boxes_around(float reach, float first) const {
    std::vector<Box3f> queries;
    for (const Vec3f& point : sample_.positions) {
      const Vec3f half = Vec3f{1, 1, 1} * (queries.empty() ? first : reach);
      queries.push_back({point - half, point + half});
    }
    const auto sent = to_backend(backend_, queries);
    Csr<float, Backend> list;
    const double ms = time([&] { overlaps(backend_, tree_, boxes(sent), list); });
    const std::vector<Offset> offsets = to_host(backend_, list.offsets());
    for (const std::size_t i : sampled_rows(queries.size())) {
      require_right(offsets[i + 1] - offsets[i] ==
                    std::count_if(sample_.positions.begin(), sample_.positions.end(),
                                  [&](const Vec3f& point) { return overlaps(queries[i], point); }));
    }
    return {ms, static_cast<double>(list.size())};
  }

  /// The check is the number of points that are not noise.
  Timed dbscan(float eps, Index min_points) const {
    Buffer<Index, Backend> labels(backend_, sample_.positions.size());
    Buffer<Index, Backend> groups(backend_, 1);
    const double ms = time([&] { cluster(backend_, tree_, eps, labels, groups, {min_points}); });
    const std::vector<Index> found = to_host(backend_, labels);
    for (const std::size_t i : sampled_rows(found.size())) {
      require_right(found[i] != no_id ||
                    sample_.may_hold(sample_.positions[i], eps, 0, min_points - 1));
    }
    const auto is_grouped = [](Index label) { return label != no_id; };
    return {ms, static_cast<double>(std::count_if(found.begin(), found.end(), is_grouped))};
  }

 private:
  auto input(const Buffer<Vec3f, Backend>& positions) const {
    return periodic(points(positions), sample_.cell());
  }

  template <class Call>
  double time(const Call& call) const {
    return time_briefly(suite_, backend_, call);
  }

  template <class Ask>
  Timed time_list(float radius, const Ask& ask, std::optional<float> first = {}) const {
    Csr<float, Backend> list;
    const double ms = time([&] { ask(list); });
    return {ms, checked_total(to_host(backend_, list.offsets()), radius, first.value_or(radius))};
  }

  double checked_total(const std::vector<Offset>& offsets, float radius, float first) const {
    for (const std::size_t i : sampled_rows(sample_.positions.size())) {
      const Offset with_self = offsets[i + 1] - offsets[i] + 1;
      require_right(
          sample_.may_hold(sample_.positions[i], i == 0 ? first : radius, with_self, with_self));
    }
    return static_cast<double>(offsets.back());
  }

  double sum_of_kth(const Points& queries, const std::vector<float>& distances, std::size_t k,
                    bool excludes_self) const {
    require_right(distances.size() == queries.size() * k);
    const Offset rank = static_cast<Offset>(k) + (excludes_self ? 1 : 0);
    for (const std::size_t i : sampled_rows(queries.size())) {
      require_right(sample_.may_hold(queries[i], distances[i * k + k - 1], rank, rank - 1));
    }
    double sum = 0;
    for (std::size_t i = k - 1; i < distances.size(); i += k) sum += distances[i];
    return sum;
  }

  const Suite& suite_;
  const Backend backend_{};
  Sample sample_;
  Buffer<Vec3f, Backend> positions_;
  Bvh<Vec3f, Backend> tree_;
};

}  // namespace mortree::bench::cliffs
