#pragma once

#include <cmath>
#include <tuple>

#include "support/answers.hpp"

// Ray trees and scenes from host vectors, and what they should answer.
namespace mortree::test {

inline constexpr Quality both_qualities[] = {Quality::fast, Quality::high};

template <class Shape = Triangle3f, class Backend>
RayBvh<Shape, Backend> ray_tree_of(const Backend& backend, const std::vector<Shape>& shapes,
                                   Quality quality = Quality::high) {
  return {backend, test::Scene(backend, shapes).input(), quality};
}

template <class T>
using HitRows = std::vector<std::vector<SurfaceHit<T>>>;

/// Compares instance, id, t, u and v, bit for bit.
template <class T>
std::string difference(const std::vector<SurfaceHit<T>>& found,
                       const std::vector<SurfaceHit<T>>& expected) {
  if (found.size() != expected.size()) return describe_sizes(found.size(), expected.size());
  const auto parts = [](const SurfaceHit<T>& hit) {
    return std::vector<double>{static_cast<double>(hit.instance), static_cast<double>(hit.id),
                               hit.t, hit.u, hit.v};
  };
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (parts(found[i]) == parts(expected[i])) continue;
    return describe_mismatch(static_cast<std::ptrdiff_t>(i), describe(parts(found[i])),
                             describe(parts(expected[i])));
  }
  return "";
}

template <class T>
std::string difference(const HitRows<T>& found, const HitRows<T>& expected) {
  if (found.size() != expected.size()) return describe_sizes(found.size(), expected.size());
  for (std::size_t ray = 0; ray < found.size(); ++ray) {
    const std::string text = difference(found[ray], expected[ray]);
    if (!text.empty()) return "ray " + std::to_string(ray) + ": " + text;
  }
  return "";
}

/// Adds every crossing of every shape, and keeps the row in order. It merges none.
template <class Shape, class T>
void add_crossings(std::vector<SurfaceHit<T>>& row, const std::vector<Shape>& shapes,
                   const Ray<T, 3>& ray, Index instance = no_id) {
  for (std::size_t id = 0; id < shapes.size(); ++id) {
    Ray<T, 3> rest = ray;
    for (Hit<T> hit; (hit = intersect(rest, shapes[id])).t < inf;) {
      row.push_back({instance, static_cast<Index>(id), hit.t, hit.u, hit.v});
      rest.tmin = std::nextafter(hit.t, T{inf});
    }
  }
  std::stable_sort(row.begin(), row.end(), [](const auto& a, const auto& b) { return a.t < b.t; });
}

template <class Shape, class T>
HitRows<T> crossings_of(const std::vector<Shape>& shapes, const std::vector<Ray<T, 3>>& rays) {
  HitRows<T> rows(rays.size());
  for (std::size_t i = 0; i < rays.size(); ++i) add_crossings(rows[i], shapes, rays[i]);
  return rows;
}

template <class T>
std::vector<SurfaceHit<T>> firsts_of(const HitRows<T>& rows) {
  std::vector<SurfaceHit<T>> hits(rows.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    hits[i] = rows[i].empty() ? SurfaceHit<T>{} : rows[i][0];
  return hits;
}

/// The closest hits, once `any_hits` has been checked to agree with them.
template <class Backend, class Target, class Options = RayOptions<>,
          class T = typename Target::Scalar>
std::vector<SurfaceHit<T>> first_hits(const Backend& backend, const Target& target,
                                      const std::vector<Ray<typename Target::Scalar, 3>>& rays,
                                      const Options& options = {}) {
  const auto stored = to_backend(backend, rays);
  auto hits = filled<SurfaceHit<T>>(backend, rays.size(), {-2, -2, -2, -2, -2});
  auto flags = filled<std::uint8_t>(backend, rays.size(), 2);
  closest_hits(backend, target, stored, hits, options);
  any_hits(backend, target, stored, flags, options);
  auto found = to_host(backend, hits);
  std::vector<std::uint8_t> expected(found.size());
  for (std::size_t i = 0; i < found.size(); ++i) expected[i] = found[i] ? 1 : 0;
  CHECK_SAME(to_host(backend, flags), expected);
  return found;
}

template <class Backend, class Target, class Options = RayOptions<>,
          class T = typename Target::Scalar>
HitRows<T> every_hit(const Backend& backend, const Target& target,
                     const std::vector<Ray<typename Target::Scalar, 3>>& rays,
                     const Options& options = {}) {
  const auto stored = to_backend(backend, rays);
  HitLists<T, Backend> lists;
  all_hits(backend, target, stored, lists, options);
  const auto offsets = to_host(backend, lists.offsets());
  const auto hits = to_host(backend, lists.hits());
  HitRows<T> rows(rays.size());
  for (std::size_t i = 0; i < rows.size(); ++i)
    rows[i].assign(hits.begin() + offsets[i], hits.begin() + offsets[i + 1]);
  return rows;
}

/// The cube [0, 1]^3 as outward triangles, with each corner put at `place(corner)`.
template <class Place>
std::vector<Triangle3f> cube_at(const Place& place) {
  std::vector<Triangle3f> faces;
  for (int axis = 0; axis < 3; ++axis) {
    for (const int side : {0, 1}) {
      const auto corner = [&](double u, double v) {
        Vec3d point{};
        point[axis] = side;
        point[(axis + 2 - side) % 3] = u;
        point[(axis + 1 + side) % 3] = v;
        const Vec3d placed = place(point);
        return Vec3f{static_cast<float>(placed.x), static_cast<float>(placed.y),
                     static_cast<float>(placed.z)};
      };
      faces.push_back({corner(0, 0), corner(1, 0), corner(1, 1)});
      faces.push_back({corner(0, 0), corner(1, 1), corner(0, 1)});
    }
  }
  return faces;
}

inline std::vector<Triangle3f> unit_cube() {
  return cube_at([](const Vec3d& corner) { return corner; });
}

/// By one radian about (1, 2, 3).
inline Vec3d rotated(const Vec3d& point) {
  const Vec3d axis = Vec3d{1, 2, 3} * (1 / std::sqrt(14.0));
  return point * std::cos(1.0) + cross(axis, point) * std::sin(1.0) +
         axis * (dot(axis, point) * (1 - std::cos(1.0)));
}

/// At each corner, and at `steps` points on each edge, all at t = 1.
inline std::vector<Ray3f> rays_at_edges(const std::vector<Triangle3f>& faces, const Vec3f& origin,
                                        int steps) {
  std::vector<Ray3f> rays;
  for (const auto& [a, b, c] : faces) {
    for (const auto& [from, to] : {std::pair(a, b), std::pair(b, c), std::pair(c, a)}) {
      for (int step = 0; step <= steps; ++step) {
        const float share = static_cast<float>(step) / static_cast<float>(steps + 1);
        rays.push_back({origin, from - origin + (to - from) * share});
      }
    }
  }
  return rays;
}

/// Turned, stretched, sheared, some mirrored, and moved to somewhere in [0, `spread`]^3.
template <class T>
Transform<T> random_transform(Random& random, double spread) {
  Transform<T> transform;
  const Vec3d stretch = random.in_cube(0.2, 2) * (random.below(2) == 0 ? 1 : -1);
  for (int column = 0; column < 4; ++column) {
    Vec3d image = random.in_cube(-0.3, 0.3);
    image[column % 3] += 1;
    image = column < 3 ? rotated(image) * stretch[column] : random.in_cube(0, spread);
    for (int row = 0; row < 3; ++row) transform.rows[row][column] = static_cast<T>(image[row]);
  }
  return transform;
}

}  // namespace mortree::test
