#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include <mortree/error.hpp>
#include <mortree/vec.hpp>

/// File readers, in the target `mortree::io`. T is float or double. Every failure is an InputError
/// whose one line gives the file, the place and the cause. See docs/file-formats.md.
namespace mortree::io {

/// A mesh or a point cloud, in the file's order. Coordinates are finite and indices are in range.
template <class T>
struct Model {
  std::vector<Vec<T, 3>> vertices;
  std::vector<Vec3i> triangles;  ///< Empty for a point cloud.
  int dimensions = 3;            ///< 2 for a two-column table, whose z is 0.
};

/// The numeric columns of a file. Values may be infinite or NaN.
template <class T>
struct Table {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::vector<T> values;           ///< Row-major.
  std::vector<std::string> names;  ///< One for each column, or none if there is no header.
};

/// Reads .obj, .ply, .stl, .xyz, .csv, .tsv, .txt or .npy, chosen by the extension in any case.
template <class T = float>
Model<T> load(const std::filesystem::path& path);

/// As `load`, for query points: there are no triangles, and a table or a PLY may hold infinities
/// and NaNs, as scanners write for a missing return. Such a query finds nothing.
template <class T = float>
Model<T> load_queries(const std::filesystem::path& path);

/// Reads .xyz, .csv, .tsv, .txt or .npy, leaving out text columns and an index column.
template <class T = float>
Table<T> load_table(const std::filesystem::path& path);

}  // namespace mortree::io
