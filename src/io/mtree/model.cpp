#include "io/mtree/contents.hpp"
#include "io/number.hpp"
#include "io/readers.hpp"

// The mesh or point cloud in a .mtree file: the one that was saved, or else that of its trees.
namespace mortree::io::detail {
namespace {

bool is_index(Index index, std::size_t size) { return static_cast<std::size_t>(index) < size; }

/// Checks what every reader promises of a Model.
template <class T>
void check_model(const char* preface, const Model<T>& model) {
  const auto require = [&](bool holds, const char* noun, std::size_t index, const char* problem) {
    if (!holds) fail(preface, noun, " ", index, " of the model ", problem);
  };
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
    require(is_finite_point(model.vertices[i]), "vertex", i, "is not finite");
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
  const std::size_t points = model.vertices.size() + model.skipped.size();
  for (std::size_t i = 0; i < model.skipped.size(); ++i) {
    const bool rises = i == 0 || model.skipped[i] > model.skipped[i - 1];
    require(rises && points <= max_count && is_index(model.skipped[i], points), "skipped point", i,
            "is out of order or out of range");
  }
  for (int axis = 0; model.cell && axis < 3; ++axis) {
    require(!model.cell->periodic[axis] || is_finite_point(model.cell->vectors[axis]),
            "cell vector", static_cast<std::size_t>(axis), "is not finite");
  }
}

/// A stored vector in precision T, and in 3D: a 2D one gets a z of 0.
template <class T, class Stored, int D>
Vec<T, 3> converted(const Vec<Stored, D>& stored, const char* noun, std::size_t index) {
  Vec<T, 3> result{};
  for (int axis = 0; axis < D; ++axis) {
    const NumberStatus status = narrow(stored[axis], result[axis]);
    if (status == NumberStatus::too_large) {
      fail(noun, " ", index, ": ", describe<T>(status, to_text(stored[axis])));
    }
  }
  return result;
}

template <class T, class Stored, int D>
std::optional<Cell<T, 3>> read_cell(SectionReader& sections, const char* tag) {
  if (!sections.has(tag)) return std::nullopt;
  Fields fields(sections.read(tag, 1, cell_bytes<Stored, D>));
  const Cell<Stored, D> stored = take_cell<Stored, D>(fields);
  Cell<T, 3> cell{{}, {}};
  for (int axis = 0; axis < D; ++axis) {
    const auto index = static_cast<std::size_t>(axis);
    cell.vectors[axis] = converted<T>(stored.vectors[axis], "cell vector", index);
    cell.periodic[axis] = stored.periodic[axis];
  }
  return cell;
}

/// Makes a model from a section of `count` points, and from one with a cell if the file has that.
template <class T, class Stored, int D>
Model<T> read_coordinates(SectionReader& sections, const char* points_tag, std::size_t count,
                          const char* cell_tag) {
  Fields points(sections.read(points_tag, count, sizeof(Vec<Stored, D>)));
  Model<T> model;
  model.vertices.resize(count);
  for (std::size_t i = 0; i < count; ++i) {
    model.vertices[i] = converted<T>(points.take<Stored, Vec<Stored, D>>(), "vertex", i);
  }
  model.cell = read_cell<T, Stored, D>(sections, cell_tag);
  return model;
}

/// A model that was saved without its tree's cell gets it, so that both are searched alike. The
/// model's own stays if it repeats space in the same way, since it has the vectors of open axes.
template <class T, class Stored>
void take_cell_of_tree(Contents& file, Model<T>& model) {
  if (!file.info.is_periodic || file.info.systems != 1 || model.vertices.empty()) return;
  const auto read = file.info.dimensions == 2 ? read_cell<T, Stored, 2> : read_cell<T, Stored, 3>;
  const Cell<T, 3> cell = read(file.sections, "CELL").value();
  if (!repeat_alike(model.cell.value_or(Cell<T, 3>{{}, {}}), cell)) model.cell = cell;
}

template <class T, class Stored>
Model<T> saved_model(Contents& file) {
  SectionReader& sections = file.sections;
  const auto for_each_triangle = [&](const char* tag) {
    if (!sections.has(tag)) return std::vector<Index>();
    return decode_array<Index>(sections.read(tag, file.triangle_count, sizeof(Index)));
  };

  Model<T> model = read_coordinates<T, Stored, 3>(sections, "VERT", file.vertex_count, "MBOX");
  model.dimensions = file.model_dimensions;
  model.triangles =
      decode_array<Index, Vec3i>(sections.read("TRIS", file.triangle_count, 3 * sizeof(Index)));
  model.faces = for_each_triangle("FACE");
  model.materials = for_each_triangle("MATL");
  for (Fields names(sections.has("NAME") ? sections.read("NAME") : ""); !names.is_at_end();) {
    model.material_names.emplace_back(names.take_bytes(names.take<U64>()));
  }
  for (Fields skipped(sections.has("SKIP") ? sections.read("SKIP") : ""); !skipped.is_at_end();) {
    model.skipped.push_back(skipped.take_within("the number of a skipped point"));
  }
  take_cell_of_tree<T, Stored>(file, model);
  return model;
}

/// The trees' points in their cell, or their triangles, which share no vertices.
template <class T, class Stored>
Model<T> model_of_primitives(Contents& file) {
  const bool are_points = file.info.primitive == PrimitiveKind::point;
  const std::size_t count = are_points ? file.info.count : 3 * file.info.count;
  const auto read =
      file.info.dimensions == 2 ? read_coordinates<T, Stored, 2> : read_coordinates<T, Stored, 3>;
  Model<T> model = read(file.sections, "PRIM", count, "CELL");
  model.dimensions = file.info.dimensions;
  model.triangles.resize(are_points ? 0 : file.info.count);
  Index first = 0;
  for (Vec3i& corners : model.triangles) {
    corners = {first, first + 1, first + 2};
    first += 3;
  }
  return model;
}

template <class T, class Stored>
Model<T> model_in(Contents& file) {
  return file.info.has_model ? saved_model<T, Stored>(file) : model_of_primitives<T, Stored>(file);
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
  if (!model.skipped.empty()) sections["SKIP"] = encode_array<Index>(model.skipped);
  return {std::move(sections), primitive_type<Vec<T, 3>>, std::nullopt};
}

template <class T>
Model<T> read_mtree_model(const std::filesystem::path& path) {
  Contents file(path);
  file.require_model();
  Model<T> model = file.info.is_double ? model_in<T, double>(file) : model_in<T, float>(file);
  file.sections.verify_rest();
  check_model("the file is invalid: ", model);
  return model;
}

template EncodedPart encode_model(const Model<float>&);
template EncodedPart encode_model(const Model<double>&);
template Model<float> read_mtree_model(const std::filesystem::path&);
template Model<double> read_mtree_model(const std::filesystem::path&);

}  // namespace mortree::io::detail
