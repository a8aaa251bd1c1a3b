#pragma once

#include <vector>

#include <mortree/scene.hpp>

#include "options.hpp"

namespace mortree::cli {

template <class To, class From>
MORTREE_HOST_DEVICE Vec<To, 3> converted(const Vec<From, 3>& v) {
  return {static_cast<To>(v.x), static_cast<To>(v.y), static_cast<To>(v.z)};
}

/// A pinhole. The picture spans the directions forward + x right + y up, for x and y in [-1, 1].
template <class T>
struct Camera {
  Vec<T, 3> eye, forward, right, up;
};

/// Points whose hull holds the model: a list for each mesh, and where the meshes stand.
struct Outline {
  std::vector<std::vector<Vec3d>> points;
  std::vector<Instance<double>> instances;
};

struct Framing {
  Camera<double> camera;
  Vec3d target;
  double diagonal;  ///< The diagonal of the outline's bounds.
};

/// Follows the options, and chooses what they leave open so that the outline fills the picture.
Framing frame(const RenderOptions& options, const Outline& outline);

}  // namespace mortree::cli
