#include <cmath>

#include "support/drawn.hpp"
#include "support/rays.hpp"
#include "support/solids.hpp"

// Queries on triangles in float, against double.
namespace mortree::test {
namespace {

/// A triangle as seen from a point, in double.
struct SeenTriangle {
  Triangle<double, 3> corners;
  double band;  ///< Within which float may differ.

  SeenTriangle(const Triangle3f& face, const Vec3f& from) {
    const auto seen = [&](const Vec3f& at) { return resized<Vec3d>(at) - resized<Vec3d>(from); };
    corners = {seen(face.a), seen(face.b), seen(face.c)};
    band = 16 * detail::unit_roundoff<float>() *
           std::max({safe_length(corners.a), safe_length(corners.b), safe_length(corners.c)});
  }

  double distance_to(const Vec3d& point) const {
    return std::sqrt(distance_squared(point, corners));
  }

  /// A t by which the ray must have hit, if it passes clear of the edges and of its own limits.
  double latest_hit(const Ray3f& ray) const {
    const auto& [a, b, c] = corners;
    const Vec3d way = resized<Vec3d>(ray.direction);
    int sides = 0;
    for (const auto& [from, to] : {std::pair(a, b), std::pair(b, c), std::pair(c, a)}) {
      const double volume = dot(way, cross(from, to - from));
      if (std::fabs(volume) <= band * safe_length(cross(way, to - from))) return inf;
      sides += volume > 0 ? 1 : -1;
    }
    const Vec3d normal = cross(b - a, c - a);
    const double t = dot(normal, a) / dot(normal, way);
    const double blur = band * safe_length(normal) / std::fabs(dot(normal, way));
    return std::abs(sides) == 3 && ray.tmin < t - blur && t + blur < ray.tmax ? t + blur : inf;
  }
};

DRAWN_TEST("closest points and rays in float are within 16 roundoffs of those in double") {
  const Backend backend;
  for_each_drawn_case(5, [&](Random& random) {
    const Cloud cloud = draw_cloud(random, 100);
    INFO(cloud.name);
    const auto faces = shapes_of<Triangle3f>(cloud);
    const auto queries = shapes_of<Vec3f>(probes_of(cloud, 12));
    const auto closest = closest_to(backend, tree_of(backend, faces), queries);
    int wrong_distances = 0;
    for (std::size_t row = 0; row < queries.size() && !faces.empty(); ++row) {
      const SeenTriangle found(faces.at(static_cast<std::size_t>(closest[row].id)), queries[row]);
      wrong_distances += std::fabs(closest[row].distance - found.distance_to({})) > found.band;
      for (const Triangle3f& face : faces) {
        const SeenTriangle other(face, queries[row]);
        wrong_distances += closest[row].distance > other.distance_to({}) + other.band;
      }
    }
    CHECK(wrong_distances == 0);

    const auto rays = rays_at<float, 3>(cloud, 21);
    const auto hits = first_hits(backend, ray_tree_of(backend, faces), rays);
    int false_hits = 0, lost_hits = 0;
    for (std::size_t row = 0; row < rays.size(); ++row) {
      const Ray3f& ray = rays[row];
      if (hits[row]) {
        const SeenTriangle found(faces.at(static_cast<std::size_t>(hits[row].id)), ray.origin);
        false_hits += found.distance_to(resized<Vec3d>(ray.direction) * hits[row].t) > found.band;
      }
      for (const Triangle3f& face : faces) {
        lost_hits += hits[row].t > SeenTriangle(face, ray.origin).latest_hit(ray);
      }
    }
    CHECK(false_hits == 0);
    CHECK(lost_hits == 0);
  });
}

}  // namespace
}  // namespace mortree::test
