#include <cmath>

#include "support/drawn.hpp"
#include "support/rays.hpp"
#include "support/solids.hpp"
#include "support/subject.hpp"

// Points against brute force in their own type, and float against double. The drawn cases of other
// primitives are with those primitives' tests.
namespace mortree::test {
namespace {

World open_world(const Cloud& cloud, const Space& space) {
  World world{cloud.points, {}, {}, space, false, cloud.reach, cloud.name};
  for (Vec3d& point : world.points) point = space.rounded(point);
  return world;
}

World scaled(World world, double factor) {
  for (Vec3d& point : world.points) point = world.space.rounded(point * factor);
  for (Cell3d& cell : world.cells) {
    for (Vec3d& vector : cell.vectors) vector = world.space.rounded(vector * factor);
  }
  world.spacing *= factor;
  return world;
}

DRAWN_TEST("drawn queries on points in open space match brute force") {
  const Backend backend;
  for_each_drawn_case(35, [&](Random& random) {
    const Space space = draw_space(random);
    const World world = open_world(draw_cloud(random, one_in(random, 50) ? 1500 : 200), space);
    const auto subject = subject_of(backend, world, draw_leaf_size(random));
    if (one_in(random, 5)) subject->refit(jiggled(random, world, world.spacing));
    check_drawn_queries(random, *subject, 1, 3000);
  });
}

DRAWN_TEST("drawn queries in cells and batches match brute force") {
  const Backend backend;
  for_each_drawn_case(20, [&](Random& random) {
    const Space space = draw_space(random);
    const std::vector<std::size_t> single{random.below(one_in(random, 8) ? 160 : 40)};
    World world = draw_world(random, space, one_in(random, 6) ? draw_small_sizes(random) : single);
    world = scaled(world, draw_scale(random) / world.spacing);
    check_drawn_queries(random, *subject_of(backend, world, draw_leaf_size(random)), 1, 2000);
  });
}

constexpr double float_roundoff = detail::unit_roundoff<float>();

double norm(const Vec3d& vector) { return std::sqrt(dot(vector, vector)); }

DRAWN_TEST("distances between points in float are within 4 roundoffs of those in double") {
  const Backend backend;
  for_each_drawn_case(5, [&](Random& random) {
    const World world = open_world(draw_cloud(random, 200), {});
    INFO(world.name);
    // Below the second term, squares leave float's normal range.
    const auto band = [](double distance) { return 4 * float_roundoff * distance + 1e-19; };
    const auto subject = subject_of(backend, world, draw_leaf_size(random));
    const std::size_t count = world.points.size(), k = std::min<std::size_t>(count, 20);
    const Question question{telling_radius(random, world, world.spacing)};
    const RawList list = subject->list(question);
    const auto nearest = subject->nearest({}, static_cast<int>(k), {});

    int outside = 0;
    for (std::size_t i = 0; i < count; ++i) {
      std::vector<bool> is_listed(count);
      for (Offset at = list.offsets[i]; at < list.offsets[i + 1]; ++at) {
        is_listed[static_cast<std::size_t>(Span(list.entries)[at].j)] = true;
      }
      std::vector<double> distances(count);
      for (std::size_t j = 0; j < count; ++j) {
        const double distance = distances[j] = norm(world.points[j] - world.points[i]);
        const bool is_clear = i != j && std::fabs(distance - question.radius) > band(distance);
        outside += is_clear && is_listed[j] != (distance < question.radius);
      }
      std::sort(distances.begin(), distances.end());
      for (std::size_t m = 0; m < k; ++m) {
        outside += std::fabs(nearest.distances[i * k + m] - distances[m]) > band(distances[m]);
      }
    }
    CHECK(outside == 0);
  });
}

/// A triangle as seen from a point, in double.
struct SeenTriangle {
  Triangle<double, 3> corners;
  double band;  ///< Within which float may differ.

  SeenTriangle(const Triangle3f& face, const Vec3f& from) {
    const auto seen = [&](const Vec3f& at) { return resized<Vec3d>(at) - resized<Vec3d>(from); };
    corners = {seen(face.a), seen(face.b), seen(face.c)};
    band = 16 * float_roundoff * std::max({norm(corners.a), norm(corners.b), norm(corners.c)});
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
      if (std::fabs(volume) <= band * norm(cross(way, to - from))) return inf;
      sides += volume > 0 ? 1 : -1;
    }
    const Vec3d normal = cross(b - a, c - a);
    const double t = dot(normal, a) / dot(normal, way);
    const double blur = band * norm(normal) / std::fabs(dot(normal, way));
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
