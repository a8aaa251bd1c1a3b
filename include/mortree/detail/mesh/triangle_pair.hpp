#pragma once

#include <mortree/detail/shapes/orientation.hpp>
#include <mortree/shapes.hpp>

// Whether two triangles meet, decided by exact orientations of the coordinates as given. A
// degenerate triangle is the segment or the point that it covers. No point of intersection is ever
// computed, so nothing rounds.
//
// Two triangles meet just if an edge of one meets the other. An edge that reaches the triangle's
// plane meets it if its line passes all three edges the same way round. Shapes that lie in one
// plane are looked at along each axis instead. Within one mesh, `meet_beyond_shared` goes by the
// number of corners that the two have in common.
namespace mortree::detail {

/// The corners of a triangle, in double. A segment repeats an end. Indices 3 to 5 wrap round.
struct Corners {
  Vec3d at[3];

  MORTREE_HOST_DEVICE const Vec3d& operator[](int i) const { return at[i < 3 ? i : i - 3]; }
  MORTREE_HOST_DEVICE Box<double, 3> box() const {
    return bounds(Triangle<double, 3>{at[0], at[1], at[2]});
  }
  MORTREE_HOST_DEVICE bool has(const Vec3d& point) const {
    return at[0] == point || at[1] == point || at[2] == point;
  }
  MORTREE_HOST_DEVICE int side_of(const Vec3d& point) const {
    return orientation(at[0], at[1], at[2], point);
  }
  MORTREE_HOST_DEVICE bool has_area() const {
    for (int axis = 0; axis < 3; ++axis) {
      if (orientation(at[0], at[1], at[2], axis) != 0) return true;
    }
    return false;
  }
};

template <class T>
MORTREE_HOST_DEVICE Corners corners_of(const Triangle<T, 3>& t) {
  return {{{t.a.x, t.a.y, t.a.z}, {t.b.x, t.b.y, t.b.z}, {t.c.x, t.c.y, t.c.z}}};
}

/// Whether, seen along `axis`, all of `other` lies beyond the line of one of the edges.
MORTREE_HOST_DEVICE MORTREE_OUT_OF_LINE bool an_edge_separates(const Corners& own,
                                                               const Corners& other, int axis) {
  const int inward = orientation(own[0], own[1], own[2], axis);
  for (int i = 0; i < 3; ++i) {
    const auto side = [&](int j) { return orientation(own[i], own[i + 1], other[j], axis); };
    const int first = side(0);
    if (first != 0 && first != inward && side(1) == first && side(2) == first) return true;
  }
  return false;
}

/// Whether two shapes are apart as seen along some axis. If they lie in one plane, that is if they
/// are apart at all, since one of the three views keeps all of the plane's points distinct.
MORTREE_HOST_DEVICE inline bool look_apart(const Corners& a, const Corners& b) {
  if (!overlaps(a.box(), b.box())) return true;
  for (int axis = 0; axis < 3; ++axis) {
    if (an_edge_separates(a, b, axis) || an_edge_separates(b, a, axis)) return true;
  }
  return false;
}

/// Whether the segment from p to q meets the triangle, given `side_of` for each end. Both sides are
/// zero for a degenerate triangle.
MORTREE_HOST_DEVICE MORTREE_OUT_OF_LINE bool segment_meets(const Vec3d& p, const Vec3d& q,
                                                           int p_side, int q_side,
                                                           const Corners& triangle) {
  if (p_side * q_side > 0) return false;
  if (p_side == q_side && look_apart({{p, q, q}}, triangle)) return false;
  // The line has to pass all edges the same way round. A skew line never does for a degenerate
  // triangle, whose edges run both ways.
  int way = 0;
  for (int i = 0; i < 3; ++i) {
    const int passes = orientation(p, q, triangle[i], triangle[i + 1]);
    if (passes * way < 0) return false;
    if (passes != 0) way = passes;
  }
  return true;
}

MORTREE_HOST_DEVICE inline bool segment_meets(const Vec3d& p, const Vec3d& q,
                                              const Corners& triangle) {
  return segment_meets(p, q, triangle.side_of(p), triangle.side_of(q), triangle);
}

MORTREE_HOST_DEVICE MORTREE_OUT_OF_LINE bool triangles_meet(const Corners& a, const Corners& b) {
  // The side of the other's plane on which each corner lies.
  const int of_a[3] = {b.side_of(a[0]), b.side_of(a[1]), b.side_of(a[2])};
  if (of_a[0] * of_a[1] > 0 && of_a[0] * of_a[2] > 0) return false;
  if (of_a[0] == 0 && of_a[1] == 0 && of_a[2] == 0 && look_apart(a, b)) return false;
  const int of_b[3] = {a.side_of(b[0]), a.side_of(b[1]), a.side_of(b[2])};
  if (of_b[0] * of_b[1] > 0 && of_b[0] * of_b[2] > 0) return false;
  for (int i = 0; i < 3; ++i) {
    if (segment_meets(a[i], a[i + 1], of_a[i], of_a[(i + 1) % 3], b)) return true;
    if (segment_meets(b[i], b[i + 1], of_b[i], of_b[(i + 1) % 3], a)) return true;
  }
  return false;
}

/// Whether `other` meets the part of `own` where a ray from their shared corner leaves it. That is
/// the opposite edge, or just its ends if it runs through the corner.
MORTREE_HOST_DEVICE MORTREE_OUT_OF_LINE bool far_side_meets(const Corners& own, const Vec3d& shared,
                                                            const Corners& other) {
  const int corner = own[0] == shared ? 0 : (own[1] == shared ? 1 : 2);
  const Vec3d& p = own[corner + 1];
  const Vec3d& q = own[corner + 2];
  if (!segment_meets(p, q, other)) return false;
  if (!overlaps(merged(bounds(p), bounds(q)), shared) || own.has_area()) return true;
  return (p != shared && segment_meets(p, p, other)) || (q != shared && segment_meets(q, q, other));
}

/// Whether the triangles (v, w, p) and (v, w, q) have more in common than the edge from v to w.
MORTREE_HOST_DEVICE inline bool fold_over(const Vec3d& v, const Vec3d& w, const Vec3d& p,
                                          const Vec3d& q) {
  for (int axis = 0; axis < 3; ++axis) {
    const int p_side = orientation(v, w, p, axis);
    if (p_side != orientation(v, w, q, axis)) return false;
    if (p_side != 0) return orientation(v, w, p, q) == 0;
  }
  // All four are in line, so both must reach past the same end.
  return !overlaps(merged(bounds(v), bounds(w)), merged(bounds(p), bounds(q)));
}

/// Whether two triangles have a point in common that is not on a corner or an edge of both.
MORTREE_HOST_DEVICE MORTREE_OUT_OF_LINE bool meet_beyond_shared(const Corners& a,
                                                                const Corners& b) {
  int shared[3] = {};
  int count = 0;
  for (int i = 0; i < 3; ++i) {
    const bool is_repeat = (i > 0 && a[i] == a[0]) || (i > 1 && a[i] == a[1]);
    if (!is_repeat && b.has(a[i])) shared[count++] = i;
  }
  if (count == 0) return triangles_meet(a, b);
  const Vec3d& v = a[shared[0]];
  if (count == 1) return far_side_meets(a, v, b) || far_side_meets(b, v, a);
  if (count == 3) return a.has_area();

  const Vec3d& w = a[shared[1]];
  const auto third = [&](const Corners& own) -> const Vec3d& {
    int i = 0;
    while (i < 2 && (own[i] == v || own[i] == w)) ++i;
    return own[i];
  };
  return fold_over(v, w, third(a), third(b));
}

}  // namespace mortree::detail
