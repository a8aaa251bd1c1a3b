#pragma once

#include <mortree/distance.hpp>

namespace mortree {

/// Where a ray crosses a surface. On a triangle, that is (1 - u - v) a + u b + v c.
/// A miss has t = infinity.
template <class T>
struct Hit {
  Index id = no_id;
  T t = detail::infinity<T>();
  T u = 0;
  T v = 0;

  MORTREE_HOST_DEVICE explicit operator bool() const { return id != no_id; }
};

namespace detail {

template <class T>
struct Interval {
  T enter, exit;
};

/// a b - `rounded`, exactly, where `rounded` is their product.
template <class T>
MORTREE_HOST_DEVICE T product_error(T a, T b, T rounded) {
#if !defined(__CUDA_ARCH__) && !defined(__FP_FAST_FMAF)
  // The same bits, without a call into the maths library.
  if constexpr (std::is_same_v<T, float>) return static_cast<T>(double{a} * b - rounded);
#endif
  return std::fma(a, b, -rounded);
}

/// For an axis that differs from ray to ray, where a CPU would mispredict the branches of `[]`.
template <class T, int D>
MORTREE_HOST_DEVICE T component(const Vec<T, D>& v, int axis) {
#ifdef __CUDA_ARCH__
  return v[axis];
#else
  const T components[3] = {v.x, v.y, v[D - 1]};
  return components[axis];
#endif
}

/// The one or two `steps` after it in x, y, z, x, y.
MORTREE_HOST_DEVICE inline int axis_after(int axis, int steps) {
  return 0x124 >> 2 * (axis + steps) & 3;
}

/// Where the last axis crosses a triangle.
template <class T>
struct Crossing {
  T depth, u, v;
  bool is_on_edge;
};

/// Where the last axis crosses an edge that it touches. It depends on the two ends alone, and not
/// on their order, so all the triangles around an edge or a vertex agree on it.
template <class T>
MORTREE_HOST_DEVICE T depth_on_edge(const Vec<T, 3>& p, const Vec<T, 3>& q) {
  const T to_p = std::fabs(p.x) + std::fabs(p.y);
  const T to_q = std::fabs(q.x) + std::fabs(q.y);
  const T nearer = to_p < to_q ? p.z : (to_q < to_p ? q.z : lesser(p.z, q.z));
  const T farther = nearer == p.z ? q.z : p.z;
  return nearer + product(lesser(to_p, to_q) / (to_p + to_q), farther - nearer);
}

/// The corners are in a ray's frame. The weights have exact signs, which makes a mesh watertight,
/// and are accurate even for a sliver, which keeps a hit within the box of its part of the sliver.
template <class T>
MORTREE_HOST_DEVICE bool cross_triangle(const Vec<T, 3>& a, const Vec<T, 3>& b, const Vec<T, 3>& c,
                                        Crossing<T>& crossing) {
  const auto differ_in_sign = [](const Vec<T, 3>& w) {
    return lesser(-lesser(w.x, lesser(w.y, w.z)), greater(w.x, greater(w.y, w.z))) > 0;
  };
  const Vec<T, 3> left{product(c.x, b.y), product(a.x, c.y), product(b.x, a.y)};
  const Vec<T, 3> right{product(c.y, b.x), product(a.y, c.x), product(b.y, a.x)};
  if (differ_in_sign(left - right)) return false;

  const Vec<T, 3> errors{product_error(c.x, b.y, left.x) - product_error(c.y, b.x, right.x),
                         product_error(a.x, c.y, left.y) - product_error(a.y, c.x, right.y),
                         product_error(b.x, a.y, left.z) - product_error(b.y, a.x, right.z)};
  const Vec<T, 3> weights = left - right + errors;
  const T sum = weights.x + weights.y + weights.z;
  crossing.is_on_edge = weights.x == 0 || weights.y == 0 || weights.z == 0;
  if (differ_in_sign(weights) || sum == 0) return false;
  crossing.u = std::fabs(weights.y / sum);
  crossing.v = std::fabs(weights.z / sum);
  crossing.depth = a.z + product(crossing.u, b.z - a.z) + product(crossing.v, c.z - a.z);
  if (crossing.is_on_edge) {
    const bool faces_a = weights.x == 0;
    const bool faces_c = !faces_a && weights.y != 0;
    crossing.depth =
        depth_on_edge(Vec<T, 3>{faces_a ? b.x : a.x, faces_a ? b.y : a.y, faces_a ? b.z : a.z},
                      Vec<T, 3>{faces_c ? b.x : c.x, faces_c ? b.y : c.y, faces_c ? b.z : c.z});
  }
  return true;
}

/// A ray with what every test against it needs. In its frame the ray starts at the origin and
/// runs along the last axis (Woop, Benthin and Wald 2013, "Watertight Ray/Triangle Intersection").
template <class T, int D>
class PreparedRay {
 public:
  MORTREE_HOST_DEVICE explicit PreparedRay(const Ray<T, D>& ray) : ray_(ray) {
    T largest = 0;
    for (int axis = 0; axis < D; ++axis) {
      inverse_[axis] = 1 / ray.direction[axis];
      main_axis_ += (axis - main_axis_) * (std::fabs(ray.direction[axis]) > largest ? 1 : 0);
      largest = greater(largest, std::fabs(ray.direction[axis]));
    }
    const Vec<T, D> direction = rotated(ray.direction);
    for (int axis = 0; axis < D - 1; ++axis) shear_[axis] = direction[axis] / direction[D - 1];
  }

  MORTREE_HOST_DEVICE bool is_valid() const {
    bool valid = within_limit(ray_.origin) && ray_.tmin <= ray_.tmax &&
                 std::fabs(along(inverse_)) < infinity<T>();
    for (int axis = 0; axis < D; ++axis) valid &= std::fabs(ray_.direction[axis]) < infinity<T>();
    return valid;
  }

  /// Where the ray's line is inside the box, widened by more than the rounding of this test and
  /// of the shear, so that it never culls a triangle that would be hit.
  MORTREE_HOST_DEVICE Interval<T> inside(const Box<T, D>& box) const {
    const T reach =
        greater(std::fabs(along(box.min - ray_.origin)), std::fabs(along(box.max - ray_.origin)));
    const T margin = product(product(16 * unit_roundoff<T>(), reach), std::fabs(along(inverse_)));
    const Interval<T> tight = slabs(box, [&](T gap, int axis) {  //
      return product(gap, inverse_[axis]);
    });
    return {tight.enter - margin, tight.exit + margin};
  }

  /// The least t at which anything in the box can be hit, or infinity.
  MORTREE_HOST_DEVICE T entry(const Box<T, D>& box) const {
    const Interval<T> range = inside(box);
    const T enter = greater(ray_.tmin, range.enter);
    return enter <= lesser(ray_.tmax, range.exit) ? enter : infinity<T>();
  }

  template <class Shape>
  MORTREE_HOST_DEVICE Hit<T> intersect(const Shape& shape) const {
    Interval<T> crossings{infinity<T>(), infinity<T>()};
    Hit<T> hit;
    cross_line(shape, crossings, hit);
    if (!(crossings.enter < infinity<T>())) return {};

    // Rounding must not carry a hit out of its own box, or a traversal could cull it.
    const Interval<T> range = inside(bounds(shape));
    hit.t = clamped(crossings.enter, range.enter, range.exit);
    if (hit.t < ray_.tmin) hit.t = clamped(crossings.exit, range.enter, range.exit);
    const bool counts = range.enter <= range.exit && ray_.tmin <= hit.t && hit.t <= ray_.tmax;
    return counts ? hit : Hit<T>{};
  }

  MORTREE_HOST_DEVICE int main_axis() const { return main_axis_; }
  MORTREE_HOST_DEVICE const Vec<T, D>& shear() const { return shear_; }
  MORTREE_HOST_DEVICE T along(const Vec<T, D>& v) const { return component(v, main_axis_); }

  MORTREE_HOST_DEVICE Vec<T, D> rotated(const Vec<T, D>& v) const {
    Vec<T, D> result{};
    for (int axis = 0; axis < D; ++axis) {
      const int from = main_axis_ + 1 + axis;
      result[axis] = component(v, from - (from < D ? 0 : D));
    }
    return result;
  }

 private:
  MORTREE_HOST_DEVICE Vec<T, D> in_frame(const Vec<T, D>& point) const {
    Vec<T, D> v = rotated(point - ray_.origin);
    for (int axis = 0; axis < D - 1; ++axis) v[axis] -= product(shear_[axis], v[D - 1]);
    return v;
  }

  // A ray within one of the box's faces gives 0 x infinity there, which `greater` and `lesser`
  // ignore.
  template <class ToTime>
  MORTREE_HOST_DEVICE Interval<T> slabs(const Box<T, D>& box, const ToTime& to_time) const {
    Interval<T> range{-infinity<T>(), infinity<T>()};
    for (int axis = 0; axis < D; ++axis) {
      const T to_min = to_time(box.min[axis] - ray_.origin[axis], axis);
      const T to_max = to_time(box.max[axis] - ray_.origin[axis], axis);
      const bool backwards = inverse_[axis] < 0;
      range.enter = greater(range.enter, backwards ? to_max : to_min);
      range.exit = lesser(range.exit, backwards ? to_min : to_max);
    }
    return range;
  }

  // Each `cross_line` gives the first and last t at which the whole line crosses the surface,
  // or leaves `crossings` alone.

  MORTREE_HOST_DEVICE void cross_line(const Box<T, D>& box, Interval<T>& crossings,
                                      Hit<T>& /*hit*/) const {
    const Interval<T> range =
        slabs(box, [&](T gap, int axis) { return gap / ray_.direction[axis]; });
    if (range.enter <= range.exit) crossings = range;
  }

  // Measuring from the line's closest approach avoids the cancellation of the quadratic formula
  // for a small, far sphere.
  MORTREE_HOST_DEVICE void cross_line(const Sphere<T, D>& sphere, Interval<T>& crossings,
                                      Hit<T>& /*hit*/) const {
    const T speed = std::fabs(along(ray_.direction));
    Vec<T, D> direction{};
    for (int axis = 0; axis < D; ++axis) direction[axis] = ray_.direction[axis] / speed;
    const Vec<T, D> center = sphere.center - ray_.origin;
    const T length = length_squared(direction);
    T ahead = 0;
    for (int axis = 0; axis < D; ++axis) ahead += product(center[axis], direction[axis]);
    const T middle = ahead / length;
    Vec<T, D> aside = center;
    for (int axis = 0; axis < D; ++axis) aside[axis] -= product(direction[axis], middle);
    const T depth = product(sphere.radius, sphere.radius) - length_squared(aside);
    if (depth < 0) return;
    const T half = root(depth / length);
    crossings = {(middle - half) / speed, (middle + half) / speed};
  }

  MORTREE_HOST_DEVICE void cross_line(const Triangle<T, 3>& triangle, Interval<T>& crossings,
                                      Hit<T>& hit) const {
    Crossing<T> crossing{};
    if (!cross_triangle(in_frame(triangle.a), in_frame(triangle.b), in_frame(triangle.c),
                        crossing) ||
        scaled_normal(triangle) == Vec<T, 3>{}) {
      return;
    }
    hit.u = crossing.u;
    hit.v = crossing.v;
    const T t = crossing.depth / along(ray_.direction);
    crossings = {t, t};
  }

  // In the plane, a triangle's surface is its outline.
  MORTREE_HOST_DEVICE void cross_line(const Triangle<T, 2>& triangle, Interval<T>& crossings,
                                      Hit<T>& hit) const {
    if (scaled_normal(triangle).z == 0) return;
    const Vec<T, 2> corners[3] = {in_frame(triangle.a), in_frame(triangle.b), in_frame(triangle.c)};
    T first = infinity<T>();
    for (int from = 0; from < 3; ++from) {
      const int to = from == 2 ? 0 : from + 1;
      const Vec<T, 2> p = corners[from];
      const Vec<T, 2> q = corners[to];
      if (p.x == q.x || lesser(p.x, q.x) > 0 || greater(p.x, q.x) < 0) continue;
      const T share = p.x / (p.x - q.x);
      const T t = (p.y + product(share, q.y - p.y)) / along(ray_.direction);
      if (t < ray_.tmin || t >= first) continue;
      first = t;
      hit.u = from == 1 ? 1 - share : (to == 1 ? share : 0);
      hit.v = from == 2 ? 1 - share : (to == 2 ? share : 0);
    }
    crossings = {first, first};
  }

  Ray<T, D> ray_;
  Vec<T, D> inverse_{};
  Vec<T, D> shear_{};
  int main_axis_ = 0;
};

}  // namespace detail

/// The first crossing of a triangle's, sphere's or box's surface, from either side. The hit's id
/// is left as `no_id`. Edges count; a degenerate triangle is never hit.
template <class T, int D, class Shape>
MORTREE_HOST_DEVICE Hit<T> intersect(const Ray<T, D>& ray, const Shape& shape) {
  const detail::PreparedRay<T, D> prepared(ray);
  return prepared.is_valid() ? prepared.intersect(shape) : Hit<T>{};
}

}  // namespace mortree
