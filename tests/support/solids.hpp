#pragma once

#include <cmath>

#include <mortree/solid.hpp>

#include "support/shapes.hpp"

// Closed meshes, as lists of outward triangles, and the brute-force answers about them.
namespace mortree::test {

template <class T>
using Faces = std::vector<Triangle<T, 3>>;

template <class T>
Vec<T, 3> rounded_to(const Vec3d& point) {
  return {static_cast<T>(point.x), static_cast<T>(point.y), static_cast<T>(point.z)};
}

template <class T>
Vec3d in_double(const Vec<T, 3>& point) {
  return {point.x, point.y, point.z};
}

/// A length that neither overflows nor underflows.
inline double safe_length(const Vec3d& v) { return std::hypot(v.x, v.y, v.z); }

/// The cube from 0 to 1.
template <class T>
Faces<T> cube_faces() {
  Faces<T> faces;
  for (int axis = 0; axis < 3; ++axis) {
    Vec<T, 3> u{}, v{}, far{};
    u[(axis + 1) % 3] = v[(axis + 2) % 3] = far[axis] = 1;
    faces.insert(
        faces.end(),
        {{{}, v, u + v}, {{}, u + v, u}, {far, far + u, far + u + v}, {far, far + u + v, far + v}});
  }
  return faces;
}

/// That cube moved along x, in so many copies that stand apart along y.
inline Faces<float> cube_moved_by(float x, std::size_t copies = 1) {
  Faces<float> faces;
  for (std::size_t copy = 0; copy < copies; ++copy) {
    const Vec3f way{x, 2 * static_cast<float>(copy), 0};
    for (const auto& [a, b, c] : cube_faces<float>()) faces.push_back({a + way, b + way, c + way});
  }
  return faces;
}

/// A ring with radii 1 and 0.4, times `scale`, in 2 x `around` x `across` triangles.
template <class T>
Faces<T> torus_faces(int around, int across, const Vec3d& center = {}, double scale = 1) {
  const auto corner = [&](int i, int j) {
    const double turn = 2 * std::acos(-1.0);
    const double ring = turn * (i % around) / around;
    const double tube = turn * (j % across) / across;
    const double radius = 1 + 0.4 * std::cos(tube);
    const Vec3d offset{radius * std::cos(ring), radius * std::sin(ring), 0.4 * std::sin(tube)};
    return rounded_to<T>(center + offset * scale);
  };
  Faces<T> faces;
  for (int i = 0; i < around; ++i) {
    for (int j = 0; j < across; ++j) {
      faces.push_back({corner(i, j), corner(i + 1, j), corner(i + 1, j + 1)});
      faces.push_back({corner(i, j), corner(i + 1, j + 1), corner(i, j + 1)});
    }
  }
  return faces;
}

/// In and around that ring.
template <class T>
std::vector<Vec<T, 3>> torus_probes(std::size_t count, const Vec3d& center = {}, double scale = 1) {
  Random random(11);
  std::vector<Vec<T, 3>> probes(count);
  for (auto& probe : probes) {
    const Vec3d offset = random.in_cube(-1.5, 1.5);
    probe = rounded_to<T>(center + Vec3d{offset.x, offset.y, offset.z / 2} * scale);
  }
  return probes;
}

template <class T, class Backend>
std::vector<ClosestPoint<T>> closest_to(const Backend& backend,
                                        const Bvh<Triangle<T, 3>, Backend>& tree,
                                        const std::vector<Vec<T, 3>>& queries,
                                        const ClosestOptions& options = {}) {
  const auto stored = to_backend(backend, queries);
  auto closest = filled<ClosestPoint<T>>(backend, queries.size(), {-2, -2});
  closest_points(backend, tree, points(stored), closest, options);
  return to_host(backend, closest);
}

template <class T, class Backend>
std::vector<T> signed_distances_to(const Backend& backend, const Solid<T, Backend>& solid,
                                   const std::vector<Vec<T, 3>>& queries,
                                   const SolidOptions& options = {}) {
  const auto stored = to_backend(backend, queries);
  auto distances = filled<T>(backend, queries.size(), not_a_number);
  signed_distances(backend, solid, points(stored), distances, options);
  return to_host(backend, distances);
}

/// Every member, to the bit.
template <class T>
std::string difference(const std::vector<ClosestPoint<T>>& found,
                       const std::vector<ClosestPoint<T>>& expected) {
  using Closest = ClosestPoint<T>;
  std::string text = difference(each(found, &Closest::id), each(expected, &Closest::id));
  for (const auto member : {&Closest::distance, &Closest::u, &Closest::v}) {
    text += difference(each(found, member), each(expected, member));
  }
  return text + difference(each(found, &Closest::point), each(expected, &Closest::point));
}

}  // namespace mortree::test
