#pragma once

#include <string>
#include <vector>

#include <mortree/shapes.hpp>

namespace mortree::cli {

/// Reads ox, oy, oz, dx, dy, dz and, if they are there, tmin and tmax: by name where the table has
/// a header, and else in that order. T is float or double.
template <class T>
std::vector<Ray<T, 3>> load_rays(const std::string& file);

}  // namespace mortree::cli
