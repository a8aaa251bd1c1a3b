#pragma once

#include <mortree/io.hpp>

#include "camera.hpp"

// What `render` does to a file's scene before it builds trees. T is float or double.
namespace mortree::cli {

/// Leaves only meshes that show, and instances that a Scene takes. One that squashes its mesh
/// flat has no inverse, so its triangles become a mesh of their own, in world space.
template <class T>
void keep_visible(io::Scene<T>& scene);

template <class T>
Outline outline_of(const io::Scene<T>& scene);

template <class To, class From>
Instance<To> as_instance(const io::Instance<From>& instance) {
  Instance<To> placed{instance.mesh};
  for (std::size_t i = 0; i < 12; ++i) placed.transform.rows[i / 4][i % 4] = instance.transform[i];
  return placed;
}

}  // namespace mortree::cli
