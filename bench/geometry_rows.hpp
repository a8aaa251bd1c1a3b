#pragma once

#include "suite.hpp"

namespace mortree::bench {

/// Closest points, signed distances and collisions, on meshes from files.
template <class Backend>
void add_geometry_rows(Suite& suite);

}  // namespace mortree::bench
