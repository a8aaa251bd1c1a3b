#pragma once

#include <string>

#include "support/solids.hpp"

// Meshes of long thin triangles, as a CAD program exports them.
namespace mortree::test {

/// Turns a point off all the axes.
inline Vec3d slanted(const Vec3d& p) {
  return Vec3d{dot(p, {2, -1, 2}), dot(p, {2, 2, -1}), dot(p, {-1, 2, 2})} * (1.0 / 3);
}

/// A solid between two rings around the z axis, which fits in the cube from -1 to 1.
struct Turning {
  std::string name;
  double top_radius = 0.7;  ///< The other is 0.7. Zero makes a cone.
  double height = 1.4;
  double twist = 0;   ///< The angle from one ring to the other.
  double ripple = 0;  ///< The depth of 12 teeth.
  enum Caps { none, from_center, from_rim } caps = from_center;
  bool is_slanted = true;

  template <class T>
  Faces<T> faces(int sides, const Vec3d& center = {}, double scale = 1) const {
    const auto placed = [&](const Vec3d& p) {
      return rounded_to<T>(center + (is_slanted ? slanted(p) : p) * scale);
    };
    const auto ring = [&](int i, bool is_top) {
      const double angle = 2 * std::acos(-1.0) * (i % sides) / sides;
      const double radius =
          (is_top ? top_radius : 0.7) * (1 - ripple * (1 + std::sin(12 * angle)) / 2);
      const double turned = is_top ? angle + twist : angle;
      return placed(
          {radius * std::cos(turned), radius * std::sin(turned), (is_top ? height : -height) / 2});
    };
    const auto hub = [&](bool is_top) {
      return caps == from_rim ? ring(0, is_top) : placed({0, 0, (is_top ? height : -height) / 2});
    };
    Faces<T> all;
    for (int i = 0; i < sides; ++i) {
      all.push_back({ring(i, false), ring(i + 1, false), ring(i + 1, true)});
      if (top_radius > 0) all.push_back({ring(i, false), ring(i + 1, true), ring(i, true)});
      if (caps == none || (caps == from_rim && (i == 0 || i == sides - 1))) continue;
      all.push_back({hub(false), ring(i + 1, false), ring(i, false)});
      if (top_radius > 0) all.push_back({hub(true), ring(i, true), ring(i + 1, true)});
    }
    return all;
  }
};

inline std::vector<Turning> turnings() {
  return {{"cylinder"},
          {"cone", 0},
          {"tube", 0.7, 1.4, 0, 0, Turning::none},
          {"disc", 0.7, 0.002},
          {"gear", 0.7, 1.4, 0, 0.3},
          {"hyperboloid", 0.7, 1.4, 1.5},
          {"prism", 0.7, 1.4, 0, 0, Turning::from_rim},
          {"upright cylinder", 0.7, 1.4, 0, 0, Turning::from_center, false}};
}

}  // namespace mortree::test
