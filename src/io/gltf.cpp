#include "gltf.hpp"

#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "number.hpp"
#include "readers.hpp"
#include "scene.hpp"

// The meshes and the node hierarchy of glTF 2.0.
namespace mortree::io::detail {
namespace {

/// Joins the primitives of one mesh.
class MeshReader {
 public:
  explicit MeshReader(const tinygltf::Model& file) : file_(file) {}

  Model<double> read(const tinygltf::Mesh& mesh) {
    if (mesh.primitives.empty()) fail("it has no primitives");
    for (std::size_t i = 0; i < mesh.primitives.size(); ++i) {
      within("primitive", i, [&] { add(mesh.primitives[i]); });
    }
    model_.faces.resize(model_.triangles.size());
    std::iota(model_.faces.begin(), model_.faces.end(), 0);
    return std::move(model_);
  }

 private:
  struct Range {
    Index first = 0;
    Index count = 0;
  };

  void add(const tinygltf::Primitive& primitive) {
    // The specification has a primitive without positions skipped.
    const auto position = primitive.attributes.find("POSITION");
    if (position == primitive.attributes.end()) return;
    const Range vertices = add_vertices(position->second);
    if (primitive.mode < 0 || primitive.mode > TINYGLTF_MODE_TRIANGLE_FAN) {
      fail(primitive.mode, " is not a mode");
    }
    if (primitive.mode < TINYGLTF_MODE_TRIANGLES) return;
    if (primitive.material != -1) item_at(file_.materials, primitive.material, "material");
    add_triangles(primitive.mode, read_corners(primitive.indices, vertices));
    if (model_.triangles.size() > max_count) fail("more than ", max_count, " triangles");
    model_.materials.resize(model_.triangles.size(), primitive.material);
  }

  /// Primitives that differ only in material often share one accessor, and then its vertices.
  Range add_vertices(int accessor) {
    const auto [entry, is_new] = ranges_.try_emplace(accessor);
    if (!is_new) return entry->second;
    const std::vector<double> values = read_accessor(file_, accessor, 3);
    const std::size_t first = model_.vertices.size();
    if (first + values.size() / 3 > max_count) fail("more than ", max_count, " vertices");
    for (std::size_t i = 0; i < values.size(); i += 3) {
      model_.vertices.push_back({values[i], values[i + 1], values[i + 2]});
    }
    return entry->second = {static_cast<Index>(first), static_cast<Index>(values.size() / 3)};
  }

  std::vector<Index> read_corners(int accessor, Range vertices) const {
    std::vector<Index> corners;
    if (accessor == -1) {
      corners.resize(static_cast<std::size_t>(vertices.count));
      std::iota(corners.begin(), corners.end(), vertices.first);
      return corners;
    }
    for (const double value : read_accessor(file_, accessor, 1)) {
      if (value < 0 || value >= vertices.count || value != static_cast<Index>(value)) {
        fail("vertex index ", to_text(value), " is out of range; there are ", vertices.count,
             " vertices");
      }
      corners.push_back(vertices.first + static_cast<Index>(value));
    }
    return corners;
  }

  void add_triangles(int mode, const std::vector<Index>& corners) {
    if (mode == TINYGLTF_MODE_TRIANGLES) {
      if (corners.size() % 3 != 0) fail(corners.size(), " corners do not make whole triangles");
      for (std::size_t i = 0; i < corners.size(); i += 3) {
        model_.triangles.push_back({corners[i], corners[i + 1], corners[i + 2]});
      }
      return;
    }
    for (std::size_t i = 0; i + 2 < corners.size(); ++i) {
      const auto [a, b, c] =
          mode == TINYGLTF_MODE_TRIANGLE_FAN
              ? Vec3i{corners[i + 1], corners[i + 2], corners[0]}
              : Vec3i{corners[i], corners[i + 1 + i % 2], corners[i + 2 - i % 2]};
      // A repeated index only stitches two strips together.
      if (a != b && b != c && c != a) model_.triangles.push_back({a, b, c});
    }
  }

  const tinygltf::Model& file_;
  Model<double> model_;
  std::map<int, Range> ranges_;
};

/// Translations, rotations and scales: as many of each as there are poses, or none.
struct Poses {
  std::vector<double> translations;
  std::vector<double> rotations;
  std::vector<double> scales;

  void require_count(std::size_t count) const {
    const auto require = [&](const std::vector<double>& values, std::size_t width,
                             const char* name) {
      if (values.empty() || values.size() == width * count) return;
      fail("the ", name, " has ", values.size(), " numbers, but needs ", width * count);
    };
    require(translations, 3, "translation");
    require(rotations, 4, "rotation");
    require(scales, 3, "scale");
  }

  Transform transform(std::size_t i) const {
    Transform result = rotations.empty() ? Transform{} : rotation(&rotations[4 * i]);
    for (std::size_t row = 0; row < 3; ++row) {
      for (std::size_t column = 0; column < 3 && !scales.empty(); ++column) {
        result.rows[row][column] *= scales[3 * i + column];
      }
      if (!translations.empty()) result.rows[row][3] = translations[3 * i + row];
    }
    return result;
  }

  /// Files round their quaternions, so this divides by the length.
  static Transform rotation(const double* quaternion) {
    const Vec3d v{quaternion[0], quaternion[1], quaternion[2]};
    const double w = quaternion[3];
    const double length_squared = dot(v, v) + w * w;
    if (length_squared == 0) fail("the rotation is zero");
    Transform result{};
    for (int column = 0; column < 3; ++column) {
      Vec3d axis{};
      axis[column] = 1;
      const Vec3d turned = axis + cross(v, cross(v, axis) + axis * w) * (2 / length_squared);
      for (int row = 0; row < 3; ++row) {
        result.rows[row][column] = turned[row];
      }
    }
    return result;
  }
};

Transform local_transform(const tinygltf::Node& node) {
  const std::vector<double>& matrix = node.matrix;
  if (matrix.empty()) {
    const Poses pose{node.translation, node.rotation, node.scale};
    pose.require_count(1);
    return pose.transform(0);
  }
  if (matrix.size() != 16) fail("the matrix has ", matrix.size(), " numbers, but needs 16");
  // Exporters that invert matrices leave rounding errors in the last row.
  const Vec3d projection{matrix[3], matrix[7], matrix[11]};
  if (dot(projection, projection) > 1e-10 || std::abs(matrix[15] - 1) > 1e-5) {
    fail("the matrix is not affine; glTF lists it column by column");
  }
  Transform result{};
  for (std::size_t i = 0; i < 12; ++i) result.rows[i / 4][i % 4] = matrix[4 * (i % 4) + i / 4];
  return result;
}

/// Null for a node without EXT_mesh_gpu_instancing.
const tinygltf::Value* instancing_attributes(const tinygltf::Node& node) {
  const auto extension = node.extensions.find("EXT_mesh_gpu_instancing");
  if (extension == node.extensions.end() || !extension->second.Has("attributes")) return nullptr;
  return &extension->second.Get("attributes");
}

int accessor_named(const tinygltf::Value& attributes, const char* name) {
  const tinygltf::Value& accessor = attributes.Get(name);
  return accessor.IsInt() ? accessor.Get<int>() : -1;
}

/// One for a plain node, and any number under EXT_mesh_gpu_instancing.
void add_instances(const tinygltf::Model& file, const tinygltf::Node& node, const Transform& world,
                   std::vector<Instance<double>>& instances) {
  item_at(file.meshes, node.mesh, "mesh");
  const tinygltf::Value* attributes = instancing_attributes(node);
  if (attributes == nullptr) {
    instances.push_back({node.mesh, world});
    return;
  }
  const auto read = [&](const char* name, std::size_t width) {
    if (!attributes->Has(name)) return std::vector<double>{};
    return read_accessor(file, accessor_named(*attributes, name), width);
  };
  const Poses poses{read("TRANSLATION", 3), read("ROTATION", 4), read("SCALE", 3)};
  const std::size_t count = std::max({std::size_t{1}, poses.translations.size() / 3,
                                      poses.rotations.size() / 4, poses.scales.size() / 3});
  poses.require_count(count);
  for (std::size_t i = 0; i < count; ++i) {
    instances.push_back({node.mesh, compose(world, poses.transform(i))});
  }
}

/// Each use of an accessor is a copy, so a small file could ask for the square of its size.
void limit_reuse(const tinygltf::Model& file) {
  const std::size_t bytes = buffer_bytes(file);
  // A false index or count is reported when the accessor is read.
  const auto count_of = [&](int index) -> std::size_t {
    const auto position = static_cast<std::size_t>(index);
    if (position >= file.accessors.size()) return 0;
    return file.accessors[position].count <= bytes ? file.accessors[position].count : 0;
  };
  std::size_t elements = 0;
  for (const tinygltf::Mesh& mesh : file.meshes) {
    std::set<int> positions;
    for (const tinygltf::Primitive& primitive : mesh.primitives) {
      const auto position = primitive.attributes.find("POSITION");
      if (position == primitive.attributes.end()) continue;
      if (positions.insert(position->second).second) elements += count_of(position->second);
      elements += count_of(primitive.indices == -1 ? position->second : primitive.indices);
    }
  }
  for (const tinygltf::Node& node : file.nodes) {
    const tinygltf::Value* attributes = instancing_attributes(node);
    for (const char* name : {"TRANSLATION", "ROTATION", "SCALE"}) {
      if (attributes != nullptr && attributes->Has(name)) {
        elements += count_of(accessor_named(*attributes, name));
      }
    }
  }
  const std::size_t most = (std::size_t{1} << 26) + 4 * bytes;
  if (elements > most) {
    fail("the file reuses its accessors for ", elements,
         " elements, and the limit for its size is ", most,
         "; let nodes share a mesh, or give each mesh only its own vertices");
  }
}

/// Those of the default scene, or with no scene, the nodes that are nobody's child.
std::vector<int> root_nodes(const tinygltf::Model& file) {
  if (!file.scenes.empty())
    return item_at(file.scenes, std::max(file.defaultScene, 0), "scene").nodes;
  std::vector<bool> is_child(file.nodes.size());
  for (const tinygltf::Node& node : file.nodes) {
    for (const int child : node.children) {
      item_at(file.nodes, child, "node");
      is_child[static_cast<std::size_t>(child)] = true;
    }
  }
  std::vector<int> roots;
  for (std::size_t i = 0; i < is_child.size(); ++i) {
    if (!is_child[i]) roots.push_back(static_cast<int>(i));
  }
  return roots;
}

/// Depth first, with a stack of its own: a chain of nodes may be of any length.
std::vector<Instance<double>> read_instances(const tinygltf::Model& file) {
  std::vector<std::pair<int, Transform>> pending;
  const auto push = [&](const std::vector<int>& nodes, const Transform& parent) {
    for (auto node = nodes.rbegin(); node != nodes.rend(); ++node)
      pending.emplace_back(*node, parent);
  };
  push(root_nodes(file), {});

  std::vector<Instance<double>> instances;
  std::vector<bool> is_seen(file.nodes.size());
  while (!pending.empty()) {
    const int index = pending.back().first;
    const Transform parent = pending.back().second;
    pending.pop_back();
    const tinygltf::Node& node = item_at(file.nodes, index, "node");
    within("node", index, [&] {
      if (is_seen[static_cast<std::size_t>(index)]) fail("it is in a cycle, or has two parents");
      is_seen[static_cast<std::size_t>(index)] = true;
      const Transform world = compose(parent, local_transform(node));
      if (node.mesh != -1) add_instances(file, node, world, instances);
      push(node.children, world);
    });
  }
  const auto unseen = std::find(is_seen.begin(), is_seen.end(), false);
  if (file.scenes.empty() && unseen != is_seen.end()) {
    fail("node ", unseen - is_seen.begin(), ": it is in a cycle, or below one");
  }
  return instances;
}

}  // namespace

SceneModel<double> read_gltf(std::string_view bytes, const std::filesystem::path& folder) {
  const tinygltf::Model file = parse_gltf(bytes, folder);
  limit_reuse(file);
  SceneModel<double> scene{{}, read_instances(file), {}};
  for (std::size_t i = 0; i < file.meshes.size(); ++i) {
    scene.meshes.push_back(
        within("mesh", i, [&] { return MeshReader(file).read(file.meshes[i]); }));
    if (file.nodes.empty()) scene.instances.push_back({static_cast<Index>(i)});
  }
  if (scene.instances.empty()) fail("the scene has no meshes");
  for (const tinygltf::Material& material : file.materials) {
    scene.material_names.push_back(material.name);
  }
  return scene;
}

}  // namespace mortree::io::detail
