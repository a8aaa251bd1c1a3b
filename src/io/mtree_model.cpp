#include "mtree_contents.hpp"
#include "number.hpp"
#include "readers.hpp"

// The mesh or point cloud in a .mtree file.
namespace mortree::io::detail {
namespace {

bool is_index(Index index, std::size_t size) { return static_cast<std::size_t>(index) < size; }

/// What every reader promises of a Model.
template <class T>
void check_model(const char* preface, const Model<T>& model) {
  const auto require = [&](bool holds, const char* noun, std::size_t index, const char* problem) {
    if (!holds) fail(preface, noun, " ", index, " of the model ", problem);
  };
  const auto is_finite = [](const Vec<T, 3>& v) { return v * T(0) == Vec<T, 3>{}; };
  const std::size_t triangles = model.triangles.size();
  if (model.dimensions != 2 && model.dimensions != 3) {
    fail(preface, "the model has ", model.dimensions, " dimensions");
  }
  if (std::max(model.vertices.size(), triangles) > max_count) {
    fail(preface, "the model has more than ", max_count, " vertices or triangles");
  }
  for (const std::size_t size : {model.faces.size(), model.materials.size()}) {
    if (size != 0 && size != triangles) {
      fail(preface, "the model has ", size, " faces or materials for ", triangles, " triangles");
    }
  }

  for (std::size_t i = 0; i < model.vertices.size(); ++i) {
    require(is_finite(model.vertices[i]), "vertex", i, "is not finite");
  }
  for (std::size_t i = 0; i < triangles; ++i) {
    for (int corner = 0; corner < 3; ++corner) {
      require(is_index(model.triangles[i][corner], model.vertices.size()), "triangle", i,
              "has a vertex index out of range");
    }
    require(model.faces.empty() || model.faces[i] >= 0, "triangle", i, "has a negative face");
    const Index material = model.materials.empty() ? -1 : model.materials[i];
    require(material == -1 || is_index(material, model.material_names.size()), "triangle", i,
            "has a material out of range");
  }
  for (int axis = 0; model.cell && axis < 3; ++axis) {
    require(!model.cell->periodic[axis] || is_finite(model.cell->vectors[axis]), "cell vector",
            static_cast<std::size_t>(axis), "is not finite");
  }
}

template <class T, class Stored>
Vec<T, 3> converted(const Vec<Stored, 3>& stored, const char* noun, std::size_t index) {
  Vec<T, 3> result{};
  for (int axis = 0; axis < 3; ++axis) {
    const NumberStatus status = narrow(stored[axis], result[axis]);
    if (status == NumberStatus::too_large) {
      fail(noun, " ", index, ": ", describe<T>(status, to_text(stored[axis])));
    }
  }
  return result;
}

template <class T, class Stored>
void read_coordinates(Contents& file, Model<T>& model) {
  Fields vertices(file.sections.read("VERT", file.vertex_count, 3 * sizeof(Stored)));
  model.vertices.resize(file.vertex_count);
  for (std::size_t i = 0; i < file.vertex_count; ++i) {
    model.vertices[i] = converted<T>(vertices.take<Stored, Vec<Stored, 3>>(), "vertex", i);
  }
  if (!file.sections.has("MBOX")) return;
  Fields fields(file.sections.read("MBOX", 1, cell_bytes<Stored, 3>));
  const Cell<Stored, 3> stored = take_cell<Stored, 3>(fields);
  Cell<T, 3> cell{{}, stored.periodic};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    cell.vectors[axis] = converted<T>(stored.vectors[axis], "cell vector", axis);
  }
  model.cell = cell;
}

}  // namespace

template <class T>
EncodedPart encode_model(const Model<T>& model) {
  check_model("cannot save: ", model);
  Sections sections;
  put<U32>(sections["MODL"], model.dimensions, model.vertices.size(), model.triangles.size());
  sections["VERT"] = encode_array<T>(model.vertices);
  sections["TRIS"] = encode_array<Index>(model.triangles);
  if (!model.faces.empty()) sections["FACE"] = encode_array<Index>(model.faces);
  if (!model.materials.empty()) sections["MATL"] = encode_array<Index>(model.materials);
  for (const std::string& name : model.material_names) {
    put<U64>(sections["NAME"], name.size());
    sections["NAME"] += name;
  }
  if (model.cell) put_cell(sections["MBOX"], *model.cell);
  return {std::move(sections), primitive_type<Vec<T, 3>>, std::nullopt};
}

template <class T>
Model<T> read_mtree_model(const std::filesystem::path& path) {
  Contents file(path);
  file.require(file.info.has_model, "model: it was saved without one", file.type);
  SectionReader& sections = file.sections;
  const auto for_each_triangle = [&](const char* tag) {
    if (!sections.has(tag)) return std::vector<Index>();
    return decode_array<Index>(sections.read(tag, file.triangle_count, sizeof(Index)));
  };

  Model<T> model;
  model.dimensions = file.model_dimensions;
  if (file.info.is_double) {
    read_coordinates<T, double>(file, model);
  } else {
    read_coordinates<T, float>(file, model);
  }
  model.triangles =
      decode_array<Index, Vec3i>(sections.read("TRIS", file.triangle_count, 3 * sizeof(Index)));
  model.faces = for_each_triangle("FACE");
  model.materials = for_each_triangle("MATL");
  for (Fields names(sections.has("NAME") ? sections.read("NAME") : ""); !names.is_at_end();) {
    model.material_names.emplace_back(names.take_bytes(names.take<U64>()));
  }
  sections.verify_rest();
  check_model("the file is invalid: ", model);
  return model;
}

template EncodedPart encode_model(const Model<float>&);
template EncodedPart encode_model(const Model<double>&);
template Model<float> read_mtree_model(const std::filesystem::path&);
template Model<double> read_mtree_model(const std::filesystem::path&);

}  // namespace mortree::io::detail
