#pragma once

#include <mortree/io.hpp>

#include "camera.hpp"

// What `render` does to a file's scene before it builds trees. T is float or double.
namespace mortree::cli {

/// Leaves only meshes that show, and instances that a Scene takes. One that squashes its mesh
/// flat has no inverse, so its triangles become a mesh of their own, in world space.
template <class T>
void keep_visible(io::SceneModel<T>& scene);

template <class T>
Outline outline_of(const io::SceneModel<T>& scene);

}  // namespace mortree::cli
