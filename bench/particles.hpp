#pragma once

#include <cmath>
#include <vector>

#include <mortree/mortree.hpp>

#include "suite.hpp"
#include "workloads.hpp"

// The input of a neighbour row, and the brute force that checks a sample of its answers.
namespace mortree::bench {

template <class T>
struct Particles {
  std::vector<Vec<T, 3>> positions;
  std::size_t system_size;  ///< All systems have as many points.
  Cell<T, 3> cell{{}, {}};

  explicit Particles(const std::vector<Vec3f>& cloud) : system_size(cloud.size()) {
    for (const Vec3f& point : cloud) positions.push_back({point.x, point.y, point.z});
  }

  std::size_t size() const { return positions.size(); }

  Particles in_systems_of(std::size_t points) && {
    system_size = points;
    return std::move(*this);
  }

  Particles in_cell(const Vec<T, 3>& lengths = {1, 1, 1}) && {
    cell = orthogonal_cell(lengths);
    return std::move(*this);
  }

  /// In the unit cell, with each point moved by up to three cells each way.
  Particles unwrapped() && {
    Random random(9);
    for (Vec<T, 3>& point : positions) {
      for (int axis = 0; axis < 3; ++axis) point[axis] += static_cast<T>(random.next() % 7) - 3;
    }
    return std::move(*this).in_cell();
  }

  struct Near {
    T distance;
    Index id;
  };

  /// Every point of i's system, at its nearest image. With a radius, each image within it.
  std::vector<Near> around(std::size_t i, T radius = INFINITY) const {
    const bool has_images = radius < INFINITY && cell.periodic.x && 2 * radius > cell.vectors[0].x;
    const std::size_t first = i / system_size * system_size;
    std::vector<Near> found;
    for (std::size_t j = first; j < first + system_size; ++j) {
      for (int image = 0; image < (has_images ? 27 : 1); ++image) {
        const Vec3i steps{(image + 1) % 3 - 1, (image / 3 + 1) % 3 - 1, (image / 9 + 1) % 3 - 1};
        Vec<T, 3> way = positions[j] - positions[i];
        for (int axis = 0; axis < 3 && cell.periodic.x; ++axis) {
          const T length = cell.vectors[axis][axis];
          way[axis] += (static_cast<T>(steps[axis]) - std::rint(way[axis] / length)) * length;
        }
        const T distance = std::sqrt(dot(way, way));
        if (distance <= radius) found.push_back({distance, static_cast<Index>(j)});
      }
    }
    return found;
  }

  /// Calls `check(i)` for a few points.
  template <class Check>
  void for_samples(const Check& check) const {
    Random random(8);
    for (int sample = 0; sample < 4; ++sample) check(random.next() % size());
  }
};

/// Particles in a back end's memory.
template <class T, class Backend>
class Placed {
 public:
  explicit Placed(const Particles<T>& particles)
      : positions_(to_backend(backend, particles.positions)), input_(points(positions_)) {
    if (particles.system_size < particles.size()) {
      std::vector<Index> starts;
      for (std::size_t i = 0; i <= particles.size(); i += particles.system_size) {
        starts.push_back(static_cast<Index>(i));
      }
      starts_ = to_backend(backend, starts);
      input_ = batch(input_, starts_);
    }
    input_ = periodic(input_, particles.cell);
  }

  /// Of a build and `query(tree)`.
  template <class Query>
  double time(const Suite& suite, const Query& query) const {
    Bvh tree(backend, input_);
    return suite.time(backend, [&] {
      tree.rebuild(backend, input_);
      query(tree);
    });
  }
  const auto& input() const { return input_; }

  const Backend backend{};

 private:
  Buffer<Vec<T, 3>, Backend> positions_;
  Buffer<Index, Backend> starts_;
  Systems<T, 3, typename Backend::Memory> input_;
};

}  // namespace mortree::bench
