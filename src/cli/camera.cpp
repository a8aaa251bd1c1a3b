#include "camera.hpp"

#include <algorithm>
#include <cmath>

#include "text.hpp"

namespace mortree::cli {
namespace {

constexpr double degree = 3.14159265358979323846 / 180;
constexpr double filled_share = 0.92;  ///< How much of the picture's width or height a model takes.

double length(const Vec3d& v) { return std::hypot(v.x, v.y, v.z); }

Vec3d unit(const Vec3d& v) {
  const double size = length(v);
  return {v.x / size, v.y / size, v.z / size};
}

bool are_parallel(const Vec3d& a, const Vec3d& b) { return length(cross(a, b)) < 1e-6; }

template <class Visit>
void for_each_point(const Outline& outline, const Visit& visit) {
  for (const Instance<double>& instance : outline.instances) {
    for (const Vec3d& point : outline.points[static_cast<std::size_t>(instance.geometry)]) {
      visit(instance.transform(point));
    }
  }
}

/// From the front, a little to the right and above, so that no axis plane is seen edge-on. The
/// front is +z, or -y if z is up.
Vec3d usual_direction(const Vec3d& up) {
  const Vec3d right = unit(cross(up, std::abs(up.z) < 0.9 ? Vec3d{0, 0, 1} : Vec3d{0, -1, 0}));
  return unit(cross(up, right) - right * 0.45 - up * 0.35);
}

Camera<double> looking_along(const Vec3d& forward, const Vec3d& up, const RenderOptions& options) {
  const double half_height = std::tan(options.fov * degree / 2);
  const double half_width = half_height * options.width / options.height;
  const Vec3d right = unit(cross(forward, up));
  return {{}, forward, right * half_width, cross(right, forward) * half_height};
}

/// How far back from the target the camera sees every point.
double distance_to_fit(const Camera<double>& camera, const Vec3d& target, const Outline& outline) {
  const Vec3d across = camera.right * (1 / (filled_share * dot(camera.right, camera.right)));
  const Vec3d upward = camera.up * (1 / (filled_share * dot(camera.up, camera.up)));
  double distance = 0;
  for_each_point(outline, [&](const Vec3d& point) {
    const Vec3d offset = point - target;
    // The last term keeps the eye off a point that is straight ahead.
    const double depth = std::max({std::abs(dot(offset, across)), std::abs(dot(offset, upward)),
                                   0.05 * std::abs(dot(offset, camera.forward))});
    distance = std::max(distance, depth - dot(offset, camera.forward));
  });
  return distance > 0 ? distance : 1;
}

}  // namespace

Framing frame(const RenderOptions& options, const Outline& outline) {
  auto box = Box<double, 3>::empty();
  for_each_point(outline, [&](const Vec3d& point) { box = merged(box, bounds(point)); });
  const Vec3d target = options.target.value_or((box.min + box.max) * 0.5);
  if (options.up == Vec3d{}) fail("--up must not be zero");
  if (options.eye == target) {
    fail("--eye is at ", options.target ? "--target" : "the model's centre, so it needs --target");
  }

  Vec3d up = unit(options.up.value_or(Vec3d{0, 1, 0}));
  const Vec3d forward = options.eye ? unit(target - *options.eye) : usual_direction(up);
  if (are_parallel(forward, up)) {
    if (options.up) fail("--up lies along the line of sight");
    up = {0, 0, forward.y};
  }
  Camera<double> camera = looking_along(forward, up, options);
  camera.eye =
      options.eye ? *options.eye : target - forward * distance_to_fit(camera, target, outline);
  return {camera, target, length(box.max - box.min)};
}

}  // namespace mortree::cli
