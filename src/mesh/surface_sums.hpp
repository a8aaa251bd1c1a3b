#pragma once

#include <mortree/atomic.hpp>
#include <mortree/shapes.hpp>

namespace mortree::detail {

/// Integrals over a surface, from which a repair tells whether it is closed and what it encloses.
/// They are in the mesh's own units, about its centre.
struct SurfaceSums {
  double area;
  Vec3d normal, position;
  Vec3d moments[3];  ///< The integral of each coordinate times the normal.

  MORTREE_HOST_DEVICE void add(const Triangle<double, 3>& triangle, int weight) {
    const Vec3d vector = cross(triangle.b - triangle.a, triangle.c - triangle.a) * (0.5 * weight);
    const Vec3d centroid = (triangle.a + triangle.b + triangle.c) / 3;
    const double size = length(vector);
    area += size;
    normal += vector;
    position += centroid * size;
    for (int axis = 0; axis < 3; ++axis) moments[axis] += vector * centroid[axis];
  }

  /// Adds these sums to `total` by atomics, and clears them.
  MORTREE_HOST_DEVICE void move_into(SurfaceSums& total) {
    if (area == 0) return;
    fetch_add(total.area, area);
    for (int axis = 0; axis < 3; ++axis) {
      fetch_add(total.normal[axis], normal[axis]);
      fetch_add(total.position[axis], position[axis]);
      for (int k = 0; k < 3; ++k) fetch_add(total.moments[k][axis], Vec3d(moments[k])[axis]);
    }
    *this = {};
  }

  /// A moment about the surface's own centroid, so that its holes count the same wherever it lies.
  MORTREE_HOST_DEVICE Vec3d about_centroid(int axis) const {
    return area > 0 ? moments[axis] - normal * (position[axis] / area) : Vec3d{};
  }

  MORTREE_HOST_DEVICE double volume() const {
    return (about_centroid(0).x + about_centroid(1).y + about_centroid(2).z) / 3;
  }

  /// Whether the surface closes up, but for holes of about `share` of its area.
  ///
  /// By the divergence theorem, a closed surface's normals add up to zero, and its moments to its
  /// volume times the identity. The second test finds holes that
  /// face one another, as a tube's ends do.
  MORTREE_HOST_DEVICE bool is_closed(double share) const {
    const double enclosed = volume();
    double error = 0;
    for (int axis = 0; axis < 3; ++axis) {
      Vec3d row = about_centroid(axis);
      row[axis] -= enclosed;
      error = greater(error, length(row));
    }
    const double rounding = 0x1p-40 * area;
    return length(normal) <= share * area && error <= 5 * share * std::fabs(enclosed) + rounding;
  }
};

}  // namespace mortree::detail
