#include <algorithm>

#include "io/readers.hpp"
#include "targets.hpp"

namespace mortree::io::fuzz {
namespace {

template <class T>
std::optional<Model<T>> read_as(const char* name, std::string_view bytes, bool must_be_finite) {
  // The input's size stands in for the options, so that a seed is still a plain file.
  detail::Request request{{bytes.size() % 2 == 0 ? 0 : -1}, /*is_for_queries=*/!must_be_finite};
  request.skip_non_finite = bytes.size() % 3 == 0;
  auto model = unless_refused([&] { return detail::reader_for<T>(name, request)(bytes); });
  if (!model) return model;
  require_sound(*model, must_be_finite);
  const std::size_t triangles = model->triangles.size();
  require(model->faces.size() == triangles && model->materials.size() == triangles,
          "each triangle has a face and a material");
  require(model->vertices.size() + triangles <= bytes.size(), "a model is no larger than its file");
  return model;
}

/// Queries in double are the most lenient reading, so most inputs cost only one.
bool reads_model(const char* name, std::string_view bytes) {
  const auto wide = read_as<double>(name, bytes, /*must_be_finite=*/false);
  if (!wide) return false;
  const auto narrow = read_as<float>(name, bytes, /*must_be_finite=*/true);
  require(!narrow || (narrow->vertices.size() + narrow->skipped.size() == wide->vertices.size() &&
                      narrow->dimensions == wide->dimensions),
          "both precisions find the same points");
  return narrow.has_value();
}

template <class Read>
bool reads_table(const Read& read) {
  const auto table = unless_refused(read);
  require(!table || (table->columns > 0 && table->values.size() == table->rows * table->columns &&
                     (table->names.empty() || table->names.size() == table->columns)),
          "a table is full");
  return table.has_value();
}

bool reads_npy(std::string_view bytes) {
  const bool is_table = reads_table([&] { return detail::read_npy_table<float>(bytes, {}); });
  return reads_model("a.npy", bytes) || is_table;
}

bool reads_text_table(std::string_view bytes) {
  const bool is_table = reads_table([&] { return detail::read_text_table<float>(bytes, {}); });
  return reads_model("a.csv", bytes) || is_table;
}

}  // namespace

// Text is sorted by its content, so the last three also reach each other's readers.
std::vector<Target> model_targets() {
  return {{"ply", [](std::string_view bytes) { return reads_model("a.ply", bytes); }, ply_seeds},
          {"stl", [](std::string_view bytes) { return reads_model("a.stl", bytes); }, stl_seeds},
          {"obj", [](std::string_view bytes) { return reads_model("a.obj", bytes); }, obj_seeds},
          {"npy", reads_npy, npy_seeds},
          {"table", reads_text_table, table_seeds},
          {"xyz", [](std::string_view bytes) { return reads_model("a.xyz", bytes); }, xyz_seeds},
          {"lammps", [](std::string_view bytes) { return reads_model("a.data", bytes); },
           lammps_seeds}};
}

}  // namespace mortree::io::fuzz
