#include "io/file.hpp"
#include "io/mtree_systems.hpp"
#include "trees.hpp"

// A load takes only the input from a .mtree, and builds from that: a stored tree is checked on one
// thread, which is no faster than a build on one.
namespace mortree::python {
namespace {

/// Appends a row of PointInput::cells.
template <class T, int D>
void append_cell(std::vector<double>& rows, const Cell<T, D>& cell, int dimensions) {
  for (int i = 0; i < dimensions; ++i) {
    for (int axis = 0; axis < dimensions; ++axis) rows.push_back(cell.vectors[i][axis]);
  }
  for (int i = 0; i < dimensions; ++i) rows.push_back(cell.periodic[i] ? 1 : 0);
}

template <class T>
FileInput input_of(io::Model<T> model, bool is_of_triangles = false) {
  const bool is_mesh = is_of_triangles || !model.triangles.empty();
  const int dimensions = is_mesh ? 3 : model.dimensions;
  std::vector<T> coordinates;
  coordinates.reserve(model.vertices.size() * static_cast<std::size_t>(dimensions));
  for (const Vec<T, 3>& vertex : model.vertices) {
    for (int axis = 0; axis < dimensions; ++axis) coordinates.push_back(vertex[axis]);
  }
  std::vector<double> cells;
  if (model.cell) append_cell(cells, *model.cell, dimensions);
  return {{host_result<T>(std::move(coordinates)), host_result<Index>(std::move(model.triangles)),
           host_result<Index>(std::vector<Index>()), host_result<double>(std::move(cells))},
          dimensions,
          is_mesh,
          0};
}

template <class T, int D>
FileInput stored_points(io::detail::Contents& file) {
  auto systems = io::detail::decode_systems<T, D>(file);
  auto by_id = io::detail::decode_primitives<Vec<T, D>>(file);
  file.sections.verify_rest();
  std::vector<double> cells;
  for (const Cell<T, D>& cell : systems.cells) append_cell(cells, cell, D);
  return {{host_result<T>(std::move(by_id)), host_result<Index>(std::vector<Index>()),
           host_result<Index>(std::move(systems.starts)), host_result<double>(std::move(cells))},
          D,
          false,
          file.info.leaf_size};
}

template <class T>
FileInput stored_input(const std::filesystem::path& path, const io::TreeFileInfo& info) {
  // A model has no room for a batch.
  if (info.primitive == io::PrimitiveKind::point) {
    return io::detail::naming_file(path, [&] {
      io::detail::Contents file(path);
      return info.dimensions == 2 ? stored_points<T, 2>(file) : stored_points<T, 3>(file);
    });
  }
  return input_of(io::load<T>(path), /*is_of_triangles=*/true);
}

}  // namespace

FileInput read_input(const std::filesystem::path& path, std::int64_t frame) {
  if (!io::detail::is_mtree_name(path)) return input_of(io::load<double>(path, {frame}));
  if (frame != 0 && frame != -1) throw InputError("frame must be 0 for a .mtree file");
  const io::TreeFileInfo info = io::inspect(path);
  return info.is_double ? stored_input<double>(path, info) : stored_input<float>(path, info);
}

}  // namespace mortree::python
