#include "io/mesh/triangulate.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <limits>

#include "io/text.hpp"

// Cuts polygons into triangles.
//
// A polygon is first projected onto the coordinate plane that it faces most, and made
// counterclockwise there. If no triangle of the fan from its first corner is turned over, that fan
// covers it exactly, and is taken. That settles every strictly convex polygon in linear time.
//
// Any other polygon has its ears clipped (Meisters 1975, "Polygons Have Ears"). An ear is a convex
// corner whose triangle holds no other corner, so cutting it off leaves a polygon of the same kind
// with one corner fewer. Where there is no ear, as in a polygon that crosses itself, the flattest
// corner goes instead. So n corners always give n - 2 triangles.
namespace mortree::io::detail {
namespace {

using Outline = std::vector<Vec2d>;

/// Twice the signed area; positive for a left turn at b.
double turn(const Vec2d& a, const Vec2d& b, const Vec2d& c) {
  return (b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x);
}

/// Drops the axis that the polygon faces most, which rounds nothing, and makes it counterclockwise.
template <class T>
void to_plane(const std::vector<Vec<T, 3>>& vertices, const Index* corners, std::size_t count,
              Outline& outline) {
  const auto position = [&](std::size_t corner) {
    const Vec<T, 3>& vertex = vertices[static_cast<std::size_t>(corners[corner])];
    return Vec3d{vertex.x, vertex.y, vertex.z};
  };
  Vec3d normal{0, 0, 0};
  for (std::size_t i = 2; i < count; ++i) {
    normal = normal + cross(position(i - 1) - position(0), position(i) - position(0));
  }
  int facing = 0;
  for (int axis = 1; axis < 3; ++axis) {
    if (std::abs(normal[axis]) > std::abs(normal[facing])) facing = axis;
  }
  int across = (facing + 1) % 3;
  int up = (facing + 2) % 3;
  if (normal[facing] < 0) std::swap(across, up);

  outline.resize(count);
  for (std::size_t i = 0; i < count; ++i) outline[i] = {position(i)[across], position(i)[up]};
}

/// The signed triangles of a fan always add up to the polygon, so if none is turned over they cover
/// it exactly. That holds for every strictly convex polygon.
bool is_clean_fan(const Outline& outline) {
  for (std::size_t i = 2; i < outline.size(); ++i) {
    if (turn(outline[0], outline[i - 1], outline[i]) <= 0) return false;
  }
  return true;
}

/// As `is_clean_fan`, but also passes a convex polygon with straight corners, or one that rounding
/// has dented.
bool is_nearly_clean_fan(const Outline& outline) {
  constexpr double tolerance = 1e-7;
  double area = 0;
  double turned_over = 0;
  for (std::size_t i = 2; i < outline.size(); ++i) {
    const double part = turn(outline[0], outline[i - 1], outline[i]);
    area += part;
    turned_over -= std::min(part, 0.0);
  }
  return turned_over <= tolerance * area;
}

/// How far rounding the corners to double can move a turn within this outline. Each coordinate
/// moves by at most epsilon * magnitude / 2, so a difference by epsilon * magnitude. A turn is two
/// products of differences that are at most 2 * extent, so it moves by 8 * epsilon * magnitude *
/// extent. Twice that allows for the turn's own arithmetic, as an estimate: it only steers the
/// choice of ears.
double rounding_noise(const Outline& outline) {
  double magnitude = 0;
  double extent = 0;
  for (const Vec2d& corner : outline) {
    const Vec2d offset = corner - outline[0];
    magnitude = std::max({magnitude, std::abs(corner.x), std::abs(corner.y)});
    extent = std::max({extent, std::abs(offset.x), std::abs(offset.y)});
  }
  return 16 * std::numeric_limits<double>::epsilon() * magnitude * extent;
}

/// Cuts off one ear at a time. A cut changes the standing of only the two corners beside it, so
/// there are O(n) ear tests of O(n) each.
class EarClipper {
 public:
  explicit EarClipper(const Outline& outline)
      : outline_(outline), noise_(rounding_noise(outline)), links_(outline.size()) {
    const std::size_t count = outline.size();
    for (std::size_t i = 0; i < count; ++i) links_[i] = {(i + count - 1) % count, (i + 1) % count};
    for (std::size_t i = 0; i < count; ++i) enqueue(i);
  }

  void clip_all(const Index* corners, std::vector<Vec3i>& triangles) {
    for (std::size_t left = outline_.size(); left >= 3; --left) {
      const std::size_t tip = left == 3 ? survivor_ : next_tip();
      const std::size_t before = links_[tip].before;
      const std::size_t after = links_[tip].after;
      triangles.push_back({corners[before], corners[tip], corners[after]});
      links_[tip].is_clipped = true;
      links_[before].after = after;
      links_[after].before = before;
      survivor_ = after;
      enqueue(before);
      enqueue(after);
    }
  }

 private:
  struct Link {
    std::size_t before = 0;
    std::size_t after = 0;
    bool is_clipped = false;
    bool is_blocker = false;  ///< Whether the corner is in `blockers_`.
  };

  /// Corners on one line stay on it, although a tilted plane has rounded them off it.
  double firm_turn(const Vec2d& a, const Vec2d& b, const Vec2d& c) const {
    const double area = turn(a, b, c);
    return std::abs(area) > noise_ ? area : 0;
  }

  double turn_at(std::size_t tip) const {
    return firm_turn(outline_[links_[tip].before], outline_[tip], outline_[links_[tip].after]);
  }

  /// A repeated corner, or the end of a spike of no width, as is left of a bridge.
  bool is_spike(std::size_t tip) const {
    const Vec2d back = outline_[links_[tip].before] - outline_[tip];
    const Vec2d ahead = outline_[links_[tip].after] - outline_[tip];
    return turn_at(tip) == 0 && dot(back, ahead) >= 0;
  }

  void enqueue(std::size_t corner) {
    // If any corner lies in an ear, one that isn't convex does.
    if (turn_at(corner) <= 0 && !links_[corner].is_blocker) {
      links_[corner].is_blocker = true;
      blockers_.push_back(corner);
    }
    // Spikes go first, since the corners beside one can pass for ears.
    if (is_spike(corner)) {
      candidates_.push_front(corner);
    } else {
      candidates_.push_back(corner);
    }
  }

  bool is_ear(std::size_t tip) const {
    if (turn_at(tip) <= 0) return is_spike(tip);
    const Vec2d& a = outline_[links_[tip].before];
    const Vec2d& b = outline_[tip];
    const Vec2d& c = outline_[links_[tip].after];
    return std::none_of(blockers_.begin(), blockers_.end(), [&](std::size_t corner) {
      const Vec2d& point = outline_[corner];
      // Each end of a bridge is visited twice, and must not block its twin.
      return !links_[corner].is_clipped && firm_turn(c, a, point) >= 0 &&
             firm_turn(a, b, point) >= 0 && firm_turn(b, c, point) >= 0 && point != a &&
             point != b && point != c;
    });
  }

  std::size_t next_tip() {
    while (!candidates_.empty()) {
      const std::size_t tip = candidates_.front();
      candidates_.pop_front();
      if (!links_[tip].is_clipped && is_ear(tip)) return tip;
    }
    return flattest_corner();
  }

  /// A polygon that crosses itself, or has no area, may have no ear. This cut does the least harm.
  std::size_t flattest_corner() const {
    std::size_t best = survivor_;
    for (std::size_t i = links_[survivor_].after; i != survivor_; i = links_[i].after) {
      if (std::abs(turn_at(i)) < std::abs(turn_at(best))) best = i;
    }
    return best;
  }

  const Outline& outline_;
  double noise_;
  std::vector<Link> links_;
  std::vector<std::size_t> blockers_;   ///< The corners that are, or once were, not convex.
  std::deque<std::size_t> candidates_;  ///< The corners that are yet to be tested as ears.
  std::size_t survivor_ = 0;            ///< Any corner that is not clipped.
};

}  // namespace

template <class T>
std::vector<Vec3i> triangulate(const std::vector<Vec<T, 3>>& vertices, const Polygons& polygons,
                               std::size_t first_face_number) {
  const std::size_t triangle_count = polygons.corners.size() - 2 * polygons.ends.size();
  if (triangle_count > max_count) fail("more than ", max_count, " triangles");
  std::vector<Vec3i> triangles;
  triangles.reserve(triangle_count);

  Outline outline;
  for (std::size_t face = 0, begin = 0; face < polygons.ends.size(); ++face) {
    const Index* const corners = polygons.corners.data() + begin;
    const std::size_t count = polygons.ends[face] - begin;
    begin += count;

    if (count > 3) {
      to_plane(vertices, corners, count, outline);
      if (count <= max_concave_corners && !is_clean_fan(outline)) {
        EarClipper(outline).clip_all(corners, triangles);
        continue;
      }
      if (count > max_concave_corners && !is_nearly_clean_fan(outline)) {
        fail("face ", first_face_number + face, ": a concave polygon may have at most ",
             max_concave_corners, " corners, and this has ", count, "; export it as triangles");
      }
    }
    for (std::size_t i = 2; i < count; ++i) {
      triangles.push_back({corners[0], corners[i - 1], corners[i]});
    }
  }
  return triangles;
}

template std::vector<Vec3i> triangulate(const std::vector<Vec3f>&, const Polygons&, std::size_t);
template std::vector<Vec3i> triangulate(const std::vector<Vec3d>&, const Polygons&, std::size_t);

}  // namespace mortree::io::detail
