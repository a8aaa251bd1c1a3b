#pragma once

#include <cmath>

#include <mortree/ray_hit.hpp>
#include <mortree/shapes.hpp>

// The normal and the clearance of a hit, which are worked out only for the hits that are used.
namespace mortree::detail {

template <class T>
MORTREE_HOST_DEVICE Vec<T, 3> normal_at(const Triangle<T, 3>& triangle, const Ray<T, 3>& /*ray*/,
                                        T /*t*/) {
  const Vec<T, 3> u = triangle.b - triangle.a;
  const Vec<T, 3> v = triangle.c - triangle.a;
  const auto minor = [](T a, T b, T c, T d) {
    const T left = product(a, b);
    const T right = product(c, d);
    return left - right + (product_error(a, b, left) - product_error(c, d, right));
  };
  return normalized(
      Vec<T, 3>{minor(u.y, v.z, u.z, v.y), minor(u.z, v.x, u.x, v.z), minor(u.x, v.y, u.y, v.x)});
}

template <class T>
MORTREE_HOST_DEVICE Vec<T, 3> normal_at(const Sphere<T, 3>& sphere, const Ray<T, 3>& ray, T t) {
  const Vec<T, 3> outwards = ray.origin - sphere.center + ray.direction * t;
  return normalized(outwards == Vec<T, 3>{} ? ray.direction * T(-1) : outwards);
}

/// Of the face whose plane is crossed nearest to t.
template <class T>
MORTREE_HOST_DEVICE Vec<T, 3> normal_at(const Box<T, 3>& box, const Ray<T, 3>& ray, T t) {
  Vec<T, 3> normal{};
  T least = infinity<T>();
  MORTREE_UNROLL
  for (int face = 0; face < 6; ++face) {
    const int axis = face / 2;
    const T plane = face % 2 == 0 ? box.min[axis] : box.max[axis];
    const T gap = std::fabs((plane - ray.origin[axis]) / ray.direction[axis] - t);
    if (!(gap < least)) continue;
    least = gap;
    normal = {};
    normal[axis] = face % 2 == 0 ? -1 : 1;
  }
  return normal;
}

/// Along a hit's normal: the rounding of the point itself, and that of this ray's test and the
/// next one's, which grows with the distance covered and with the `size` of the primitive.
template <class T>
MORTREE_HOST_DEVICE T clearance_of(const Ray<T, 3>& ray, const SurfaceHit<T>& hit, T size) {
  const Vec<T, 3> way = ray.direction * hit.t;
  const Vec<T, 3> weights = magnitudes(hit.normal);
  const T of_tests = (largest_component(way) + size) * (weights.x + weights.y + weights.z);
  return unit_roundoff<T>() * (3 * dot(weights, magnitudes(ray.origin + way)) + 16 * of_tests);
}

/// Completes a hit that has its t. A normal that it has already is kept.
template <class Shape, class T>
MORTREE_HOST_DEVICE SurfaceHit<T> with_surface(SurfaceHit<T> hit, const Shape& shape,
                                               const Ray<T, 3>& ray) {
  hit.normal = hit.normal == Vec<T, 3>{} ? normal_at(shape, ray, hit.t) : normalized(hit.normal);
  const Box<T, 3> box = bounds(shape);
  hit.clearance =
      greater(hit.clearance, clearance_of(ray, hit, largest_component(box.max - box.min)));
  return hit;
}

/// The space of a tree that is traced by itself.
template <class T>
struct WorldSpace {
  static constexpr Index instance = no_id;
  const Ray<T, 3>& world_ray;

  MORTREE_HOST_DEVICE const Ray<T, 3>& ray() const { return world_ray; }

  template <class Shape>
  MORTREE_HOST_DEVICE SurfaceHit<T> completed(const SurfaceHit<T>& hit, const Shape& shape) const {
    return with_surface(hit, shape, world_ray);
  }
};

template <class T>
struct InstanceSpace {
  Index instance;
  const Placement<T>& placement;
  const Ray<T, 3>& world_ray;

  /// Worked out anew each time, which is rare, rather than kept in registers.
  MORTREE_HOST_DEVICE Ray<T, 3> ray() const { return placement.to_object(world_ray); }

  template <class Shape>
  MORTREE_HOST_DEVICE SurfaceHit<T> completed(SurfaceHit<T> hit, const Shape& shape) const {
    hit = with_surface(hit, shape, ray());
    // Carrying this ray and the next into the object's space rounds them too.
    const Vec<T, 3> lever = magnitudes(world_ray.origin - placement.translation) +
                            magnitudes(world_ray.direction * hit.t);
    Vec<T, 3> gradient{};
    MORTREE_UNROLL
    for (int row = 0; row < 3; ++row) {
      gradient = gradient + placement.inverse[row] * hit.normal[row];
      hit.clearance += 10 * unit_roundoff<T>() * std::fabs(hit.normal[row]) *
                       dot(magnitudes(placement.inverse[row]), lever);
    }
    hit.normal = normalized(gradient);
    hit.clearance = hit.clearance / dot(gradient, hit.normal) + clearance_of(world_ray, hit, T(0));
    return hit;
  }
};

}  // namespace mortree::detail
