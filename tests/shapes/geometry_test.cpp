#include <cmath>

#include <mortree/detail/mesh/closest_walk.hpp>

#include "support/shapes.hpp"

// The per-shape functions, against other methods in double. Shapes lie on a grid of 2^-12, so
// that every type sees the same ones.
namespace mortree::test {
namespace {

constexpr int trials = 3000;
constexpr double tolerance = 1e-4;

template <class Shape>
VecOf<Shape> random_point(Random& random) {
  VecOf<Shape> point{};
  for (int axis = 0; axis < Shape::dimensions; ++axis) {
    point[axis] = static_cast<ScalarOf<Shape>>(random.below(8192)) / 4096 - 1;
  }
  return point;
}

template <class Shape>
Triangle<ScalarOf<Shape>, Shape::dimensions> random_triangle(Random& random) {
  return {random_point<Shape>(random), random_point<Shape>(random), random_point<Shape>(random)};
}

template <class Shape>
BoxOf<Shape> random_box(Random& random) {
  const auto corner = random_point<Shape>(random);
  return merged(bounds(corner), bounds(corner + random_point<Shape>(random)));
}

template <class T, int D>
Vec3d wide(const Vec<T, D>& point) {
  return {point.x, point.y, D == 3 ? point[D - 1] : T(0)};
}

double norm_of(const Vec3d& v) { return std::sqrt(dot(v, v)); }

/// Tallies answers against a reference. Both outcomes have to come up, or the test shows nothing.
class Agreement {
 public:
  void add(bool expected, bool agrees) {
    ++(expected ? positives_ : negatives_);
    mistakes_ += !agrees;
  }
  void add_time(double found, double expected) {
    add(expected < inf, found == expected || std::fabs(found - expected) <= 10 * tolerance);
  }
  void check() const {
    CHECK(mistakes_ == 0);
    CHECK(positives_ > trials / 100);
    CHECK(negatives_ > trials / 100);
  }

 private:
  int positives_ = 0;
  int negatives_ = 0;
  int mistakes_ = 0;
};

/// The minimum of a convex function on [0, 1], by sampling ever closer to it.
template <class Function>
double convex_minimum(const Function& function) {
  double low = 0;
  double high = 1;
  while (high - low > tolerance / 10) {
    const double third = (high - low) / 3;
    if (function(low + third) < function(high - third)) {
      high -= third;
    } else {
      low += third;
    }
  }
  return function(low);
}

double sampled_distance(const Vec3d& point, const Vec3d& a, const Vec3d& b, const Vec3d& c) {
  return convex_minimum([&](double u) {
    return convex_minimum(
        [&](double v) { return norm_of(a + (b - a) * u + (c - a) * (v * (1 - u)) - point); });
  });
}

/// Whether anything is left of a polygon after clipping it to the box, grown by `margin`.
bool survives_clipping(std::vector<Vec3d> polygon, const Vec3d& min, const Vec3d& max, int axes,
                       double margin) {
  for (int face = 0; face < 2 * axes; ++face) {
    const int axis = face / 2;
    const auto depth = [&](const Vec3d& point) {
      return margin + (face % 2 == 0 ? point[axis] - min[axis] : max[axis] - point[axis]);
    };
    std::vector<Vec3d> clipped;
    for (std::size_t i = 0; i < polygon.size(); ++i) {
      const Vec3d from = polygon[i];
      const Vec3d to = polygon[(i + 1) % polygon.size()];
      if (depth(from) >= 0) clipped.push_back(from);
      if ((depth(from) >= 0) != (depth(to) >= 0)) {
        clipped.push_back(from + (to - from) * (depth(from) / (depth(from) - depth(to))));
      }
    }
    polygon = clipped;
  }
  return !polygon.empty();
}

/// Moller and Trumbore 1997: where the ray's line meets the plane of a, b and c.
Hit<double> plane_crossing(const Vec3d& origin, const Vec3d& direction, const Vec3d& a,
                           const Vec3d& b, const Vec3d& c) {
  const Vec3d p = cross(direction, c - a);
  const Vec3d q = cross(origin - a, b - a);
  const double determinant = dot(b - a, p);
  return {no_id, dot(c - a, q) / determinant, dot(origin - a, p) / determinant,
          dot(direction, q) / determinant};
}

/// The first crossing of the parallelogram that `u` and `v` span from `corner`, if before `best`.
double first_crossing(double best, const Vec3d& origin, const Vec3d& direction, const Vec3d& corner,
                      const Vec3d& u, const Vec3d& v) {
  const auto hit = plane_crossing(origin, direction, corner, corner + u, corner + v);
  const bool crosses = hit.t >= 0 && hit.u >= 0 && hit.u <= 1 && hit.v >= 0 && hit.v <= 1;
  return crosses ? std::min(best, hit.t) : best;
}

CPU_TEST("vectors add and scale") {
  Vec3f v{3, 4, 12};
  CHECK(length(v) == 13);
  CHECK(-v + 2 * v / 4 == Vec3f{-1.5F, -2, -6});
  v -= {3, 0, 0};
  v *= 2;
  v += {1, 1, 1};
  v /= 2;
  CHECK(v == Vec3f{0.5F, 4.5F, 12.5F});
  CHECK(normalized(Vec2d{0, -1e-200}) == Vec2d{0, -1});
  CHECK(normalized(Vec3f{}) == Vec3f{});
  CHECK(translation(v)({1, 2, 3}) == v + Vec3f{1, 2, 3});
  CHECK(orthogonal_cell({2.0, 3.0}, {true, false}).vectors[1] == Vec2d{0, 3});
}

CPU_TEST("distances to points, boxes and spheres have their known values") {
  CHECK(distance_squared(Vec3f{1, 2, 3}, Vec3f{3, 5, 9}) == 49);
  CHECK(distance_squared(Vec2d{1, 2}, Vec2d{4, 6}) == 25);

  const Box3f box{{0, 0, 0}, {1, 2, 3}};
  CHECK(distance_squared(Vec3f{1, 1, 1}, box) == 0);
  CHECK(distance_squared(Vec3f{-2, 1, 1}, box) == 4);
  CHECK(distance_squared(Vec3f{4, 6, 1}, box) == 25);
  CHECK(distance_squared(Vec3f{-2, -3, 9}, box) == 49);

  const Sphere3f sphere{{1, 1, 1}, 2};
  CHECK(distance_squared(Vec3f{2, 1, 1}, sphere) == 0);
  CHECK(distance_squared(Vec3f{4, 5, 1}, sphere) == 9);
  CHECK(distance_squared(Vec2d{5, 12}, Sphere<double, 2>{{}, 3}) == 100);
}

CPU_TEST("overlaps count touching, and tell a shape from its bounds") {
  const Box3f box{{3, 4, 0}, {9, 9, 9}};
  CHECK(overlaps(box, Vec3f{3, 4, 0}));
  CHECK(!overlaps(box, Vec3f{3, 4, -0.1F}));
  CHECK(overlaps(box, Box3f{{0, 0, 0}, {3, 4, 0}}));
  CHECK(!overlaps(box, Box3f{{0, 0, 0}, {3, 3.9F, 9}}));
  CHECK(overlaps(box, Sphere3f{{}, 5}));
  CHECK(!overlaps(box, Sphere3f{{}, 4.9F}));
  CHECK(overlaps(box, Triangle3f{{}, {6, 0, 0}, {0, 8, 0}}));
  CHECK(!overlaps(box, Triangle3f{{}, {6, 0, 0}, {0, 7.9F, 0}}));
  CHECK(overlaps(box, Triangle3f{{0, 8, 0}, {6, 0, 0}, {6, 0, 0}}));
  CHECK(!overlaps(box, Triangle3f{{0, 7.9F, 0}, {6, 0, 0}, {6, 0, 0}}));
}

CPU_TEST("the distance to a triangle matches sampling") {
  for_each_space<Triangle>([](auto kind) {
    using Shape = decltype(kind);
    INFO(name_of<Shape>());
    Random random(1);
    double worst_error = 0;
    for (int trial = 0; trial < trials / 3; ++trial) {
      auto triangle = random_triangle<Shape>(random);
      if (trial % 10 == 0) triangle.c = triangle.a + (triangle.b - triangle.a) * 2;
      const auto point = random_point<Shape>(random);
      const double error = std::fabs(
          std::sqrt(distance_squared(point, triangle)) -
          sampled_distance(wide(point), wide(triangle.a), wide(triangle.b), wide(triangle.c)));
      if (!(error <= worst_error)) worst_error = std::isnan(error) ? inf : error;
    }
    CHECK(worst_error < tolerance);
  });
}

/// The nearest of the three edges and, if the point is over the face, of its plane.
double plain_distance(const Vec3d& point, const Vec3d& a, const Vec3d& b, const Vec3d& c) {
  const Vec3d normal = cross(b - a, c - a);
  double least = inf;
  bool is_over = true;
  for (const auto& [from, to] : {std::pair{a, b}, {b, c}, {c, a}}) {
    const Vec3d edge = to - from;
    const double share = detail::clamped(dot(point - from, edge) / dot(edge, edge), 0.0, 1.0);
    least = std::min(least, norm_of(from + edge * share - point));
    is_over &= dot(cross(edge, point - from), normal) > 0;
  }
  return is_over ? std::fabs(dot(point - a, normal)) / norm_of(normal) : least;
}

CPU_TEST("distances to needles and slivers are accurate, and within their cheap bounds") {
  Random random(9);
  const auto tiny = [&] { return random.in_cube(-1, 1) * std::exp2(random.between(-28, 2)); };
  const auto narrow = [](const Vec3d& v) {
    return Vec3f{static_cast<float>(v.x), static_cast<float>(v.y), static_cast<float>(v.z)};
  };
  double worst_error = 0;
  int broken_bounds = 0;
  for (int trial = 0; trial < 100 * trials; ++trial) {
    const Vec3d from = random.in_cube(-1, 1);
    const Vec3d edge = trial % 5 == 0 ? tiny() : random.in_cube(-1, 1);
    const auto along = [&] {
      return trial % 2 == 0 ? random.between(-1, 2) : static_cast<double>(random.below(2));
    };
    Vec3f corners[3] = {narrow(from), narrow(from + edge), narrow(from + edge * along() + tiny())};
    if (trial % 7 == 0) corners[1].z = corners[2].z = corners[0].z;
    std::swap(corners[0], corners[random.below(3)]);
    std::swap(corners[1], corners[1 + random.below(2)]);
    const Triangle3f triangle{corners[0], corners[1], corners[2]};
    const Vec3f point = narrow(from + edge * along() + tiny());

    const float square = distance_squared(point, triangle);
    const double exact =
        plain_distance(wide(point), wide(triangle.a), wide(triangle.b), wide(triangle.c));
    double farthest = std::numeric_limits<double>::min();
    for (const Vec3f& corner : corners)
      farthest = std::max(farthest, norm_of(wide(corner - point)));
    const double error = std::fabs(std::sqrt(double{square}) - exact) / farthest;
    worst_error = std::isnan(error) ? inf : std::max(worst_error, error);
    const detail::TriangleBounds<float> range(triangle);
    broken_bounds += range.exceeds(point, square) || range.at_most(point) < square;
  }
  CHECK(worst_error / detail::unit_roundoff<float>() < 20);
  CHECK(broken_bounds == 0);
}

CPU_TEST("a triangle overlaps a box just if it survives clipping") {
  for_each_space<Triangle>([](auto kind) {
    using Shape = decltype(kind);
    INFO(name_of<Shape>());
    Random random(2);
    Agreement agreement;
    for (int trial = 0; trial < trials; ++trial) {
      const auto triangle = random_triangle<Shape>(random);
      const auto box = random_box<Shape>(random);
      const bool found = overlaps(box, triangle);
      const bool expected =
          survives_clipping({wide(triangle.a), wide(triangle.b), wide(triangle.c)}, wide(box.min),
                            wide(box.max), Shape::dimensions, found ? 1e-6 : -1e-6);
      agreement.add(expected, found == expected);
    }
    agreement.check();
  });
}

CPU_TEST("a ray meets a triangle where Moller and Trumbore say, or its outline in 2D") {
  for_each_space<Triangle>([](auto kind) {
    using Shape = decltype(kind);
    INFO(name_of<Shape>());
    Random random(3);
    Agreement agreement;
    for (int trial = 0; trial < trials; ++trial) {
      const auto triangle = random_triangle<Shape>(random);
      const RayOf<Shape> ray{random_point<Shape>(random), random_point<Shape>(random)};
      const Vec3d origin = wide(ray.origin);
      const Vec3d direction = wide(ray.direction);
      const Vec3d corners[] = {wide(triangle.a), wide(triangle.b), wide(triangle.c)};
      double expected = inf;
      if (Shape::dimensions == 3) {
        const auto hit = plane_crossing(origin, direction, corners[0], corners[1], corners[2]);
        if (hit.t >= 0 && hit.u >= 0 && hit.v >= 0 && hit.u + hit.v <= 1) expected = hit.t;
      } else {
        for (int i = 0; i < 3; ++i) {
          expected = first_crossing(expected, origin, direction, corners[i] - Vec3d{0, 0, 1},
                                    corners[(i + 1) % 3] - corners[i], {0, 0, 2});
        }
      }

      const auto hit = intersect(ray, triangle);
      agreement.add_time(hit.t, expected);
      if (hit.t == inf) continue;
      const Vec3d on_triangle =
          corners[0] + (corners[1] - corners[0]) * hit.u + (corners[2] - corners[0]) * hit.v;
      agreement.add(true, norm_of(on_triangle - (origin + direction * hit.t)) < tolerance);
    }
    agreement.check();
  });
}

CPU_TEST("a ray meets a sphere where the quadratic says") {
  for_each_space<Sphere>([](auto kind) {
    using Shape = decltype(kind);
    INFO(name_of<Shape>());
    Random random(4);
    Agreement agreement;
    for (int trial = 0; trial < trials; ++trial) {
      const Shape sphere{random_point<Shape>(random), std::fabs(random_point<Shape>(random).x)};
      const RayOf<Shape> ray{random_point<Shape>(random), random_point<Shape>(random)};
      const Vec3d offset = wide(ray.origin) - wide(sphere.center);
      const double a = dot(wide(ray.direction), wide(ray.direction));
      const double b = dot(wide(ray.direction), offset);
      const double c = dot(offset, offset) - std::pow(sphere.radius, 2);
      double expected = inf;
      for (const double sign : {1, -1}) {
        const double t = (-b + sign * std::sqrt(b * b - a * c)) / a;
        if (t >= 0) expected = t;
      }
      agreement.add_time(intersect(ray, sphere).t, expected);
    }
    agreement.check();
  });
}

CPU_TEST("a ray meets a box at the first of its faces") {
  for_each_space<Box>([](auto kind) {
    using Shape = decltype(kind);
    INFO(name_of<Shape>());
    Random random(5);
    Agreement agreement;
    for (int trial = 0; trial < trials; ++trial) {
      const Shape box = random_box<Shape>(random);
      const RayOf<Shape> ray{random_point<Shape>(random), random_point<Shape>(random)};
      const Vec3d thickness{0, 0, Shape::dimensions == 2 ? 1.0 : 0.0};
      const Vec3d min = wide(box.min) - thickness;
      const Vec3d size = wide(box.max) + thickness - min;
      const Vec3d edges[] = {{size.x, 0, 0}, {0, size.y, 0}, {0, 0, size.z}};
      double expected = inf;
      for (int axis = 0; axis < Shape::dimensions; ++axis) {
        for (const Vec3d& corner : {min, min + edges[axis]}) {
          expected = first_crossing(expected, wide(ray.origin), wide(ray.direction), corner,
                                    edges[(axis + 1) % 3], edges[(axis + 2) % 3]);
        }
      }
      agreement.add_time(intersect(ray, box).t, expected);
    }
    agreement.check();
  });
}

}  // namespace
}  // namespace mortree::test
