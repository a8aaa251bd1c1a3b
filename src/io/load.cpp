#include <utility>

#include <mortree/io.hpp>

#include "file.hpp"
#include "mtree_sections.hpp"
#include "particles.hpp"
#include "readers.hpp"
#include "scene.hpp"
#include "text.hpp"

namespace mortree::io {
namespace detail {
namespace {

struct Name {
  explicit Name(const std::filesystem::path& path)
      : folder(path.parent_path()),
        whole(to_lower(path.filename().string())),
        extension(to_lower(path.extension().string())) {}

  std::filesystem::path folder;
  std::string whole;  ///< In lower case, as is the extension.
  std::string extension;
};

bool is_gltf(const Name& name) { return is_one_of(name.extension, {".gltf", ".glb"}); }

bool is_text_table(const std::string& extension) {
  return is_one_of(extension, {".xyz", ".extxyz", ".csv", ".tsv", ".txt"});
}

bool has_lammps_name(const Name& name) {
  return is_one_of(name.extension, {".data", ".lmp", ".dump", ".lammpstrj"}) ||
         starts_with(name.whole, "data.") || starts_with(name.whole, "dump.");
}

/// LAMMPS has no extension of its own, and its files are often saved as .txt.
template <class T>
Model<T> read_text(std::string_view text, const Name& name, const LoadOptions& options,
                   bool must_be_finite) {
  if (is_lammps_dump(text)) return read_lammps_dump<T>(text, options.frame);
  if (is_lammps_data(text)) return read_lammps_data<T>(text);
  if (is_text_table(name.extension)) {
    return is_extended_xyz(text) ? read_extended_xyz<T>(text, options.frame, must_be_finite)
                                 : read_text_points<T>(text, must_be_finite);
  }
  if (is_one_of(name.extension, {".dump", ".lammpstrj"}) || starts_with(name.whole, "dump.")) {
    return read_lammps_dump<T>(text, options.frame);
  }
  return read_lammps_data<T>(text);
}

template <class T>
Reader<Model<T>> model_reader(const Name& name, const LoadOptions& options, bool must_be_finite) {
  const auto bound = [=](auto read) {
    return [=](std::string_view bytes) { return read(bytes, must_be_finite); };
  };
  if (name.extension == ".obj") return read_obj<T>;
  if (name.extension == ".ply") return bound(read_ply<T>);
  if (name.extension == ".stl") return read_stl<T>;
  if (is_gltf(name)) {
    return [=](std::string_view bytes) { return flatten<T>(read_gltf(bytes, name.folder)); };
  }
  if (name.extension == ".npy") return bound(read_npy_points<T>);
  if (is_text_table(name.extension) || has_lammps_name(name)) {
    return [=](std::string_view bytes) {
      return read_text<T>(as_text(bytes), name, options, must_be_finite);
    };
  }
  fail("unknown extension ", quote(name.extension),
       "; expected .obj, .ply, .stl, .gltf, .glb, .xyz, .extxyz, .data, .lmp, .dump, ",
       ".lammpstrj, .csv, .tsv, .txt, .npy or .mtree");
}

template <class T>
Reader<Table<T>> table_reader(const Name& name) {
  if (name.extension == ".npy") return read_npy_table<T>;
  if (is_text_table(name.extension)) return read_text_table<T>;
  fail("the extension ", quote(name.extension),
       " is not that of a table; expected .xyz, .csv, .tsv, .txt or .npy");
}

void refuse_compressed(const Name& name, std::string_view bytes = {}) {
  if (name.extension == ".gz" || starts_with(bytes, "\x1F\x8B\x08")) {
    fail("the file is compressed with gzip; unpack it first");
  }
  if (is_one_of(name.extension, {".bz2", ".xz", ".zip", ".zst"})) {
    fail("the file is compressed; unpack it first");
  }
}

template <class ChooseReader>
auto read_file(const std::filesystem::path& path, ChooseReader choose_reader) {
  return naming_file(path, [&] {
    require_regular_file(path);
    const Name name(path);
    refuse_compressed(name);
    const auto reader = choose_reader(name);
    const std::string bytes = read_bytes(path);
    refuse_compressed(name, bytes);
    return reader(bytes);
  });
}

template <class T>
Model<T> read_model(const std::filesystem::path& path, const LoadOptions& options,
                    bool must_be_finite) {
  if (is_mtree_name(path)) {
    return naming_file(path, [&] {
      frame_index(options.frame, 1);
      return read_mtree_model<T>(path);
    });
  }
  return read_file(path, [&](const Name&) { return reader_for<T>(path, options, must_be_finite); });
}

template <class T>
SceneModel<T> read_scene(const std::filesystem::path& path, const LoadOptions& options) {
  if (!is_gltf(Name(path))) return scene_of(read_model<T>(path, options, /*must_be_finite=*/true));
  return read_file(path, [&](const Name& name) {
    return [&](std::string_view bytes) {
      frame_index(options.frame, 1);
      return narrow_scene<T>(read_gltf(bytes, name.folder));
    };
  });
}

}  // namespace

template <class T>
Reader<Model<T>> reader_for(const std::filesystem::path& path, const LoadOptions& options,
                            bool must_be_finite) {
  return [=, read = model_reader<T>(Name(path), options, must_be_finite)](std::string_view bytes) {
    Model<T> model = read(bytes);
    // The formats of one frame don't look at the option.
    frame_index(options.frame, static_cast<std::size_t>(model.frames));
    return model;
  };
}

template Reader<Model<float>> reader_for(const std::filesystem::path&, const LoadOptions&, bool);
template Reader<Model<double>> reader_for(const std::filesystem::path&, const LoadOptions&, bool);

}  // namespace detail

template <class T>
Model<T> load(const std::filesystem::path& path, const LoadOptions& options) {
  return detail::read_model<T>(path, options, /*must_be_finite=*/true);
}

template <class T>
SceneModel<T> load_scene(const std::filesystem::path& path, const LoadOptions& options) {
  return detail::read_scene<T>(path, options);
}

template <class T>
Model<T> load_queries(const std::filesystem::path& path, const LoadOptions& options) {
  Model<T> model = detail::read_model<T>(path, options, /*must_be_finite=*/false);
  model.triangles = {};
  model.faces = {};
  model.materials = {};
  model.material_names = {};
  return model;
}

template <class T>
Table<T> load_table(const std::filesystem::path& path) {
  return detail::read_file(path, detail::table_reader<T>);
}

template Model<float> load(const std::filesystem::path&, const LoadOptions&);
template Model<double> load(const std::filesystem::path&, const LoadOptions&);
template SceneModel<float> load_scene(const std::filesystem::path&, const LoadOptions&);
template SceneModel<double> load_scene(const std::filesystem::path&, const LoadOptions&);
template Model<float> load_queries(const std::filesystem::path&, const LoadOptions&);
template Model<double> load_queries(const std::filesystem::path&, const LoadOptions&);
template Table<float> load_table(const std::filesystem::path&);
template Table<double> load_table(const std::filesystem::path&);

}  // namespace mortree::io
