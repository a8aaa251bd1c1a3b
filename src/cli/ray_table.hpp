#pragma once

#include <string>
#include <vector>

#include <mortree/io.hpp>
#include <mortree/shapes.hpp>

namespace mortree::cli {

/// The eight columns ox, oy, oz, dx, dy, dz, tmin and tmax, of which a file may lack the last two.
/// They are the `chosen` ones, or are found by name where there is a header, or are in that order.
io::Table<double> load_ray_table(const std::string& file, const std::vector<std::string>& chosen);

template <class T>
std::vector<Ray<T, 3>> rays_of(const io::Table<T>& table) {
  std::vector<Ray<T, 3>> rays(table.rows);
  for (std::size_t i = 0; i < rays.size(); ++i) {
    const T* const row = &table.values[i * table.columns];
    rays[i] = {{row[0], row[1], row[2]}, {row[3], row[4], row[5]}, row[6], row[7]};
  }
  return rays;
}

}  // namespace mortree::cli
