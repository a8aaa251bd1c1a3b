#include <map>
#include <numeric>
#include <tuple>
#include <utility>

#include "io/mesh/gltf.hpp"
#include "io/number.hpp"

// The triangles of a glTF mesh, with its morph targets and then its skin applied.
namespace mortree::io::detail {
namespace {

/// -1 if the attribute is absent.
int accessor_of(const std::map<std::string, int>& attributes, const std::string& name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? -1 : found->second;
}

/// The accessors that decide where a primitive's vertices are.
struct VertexSources {
  int positions = -1;
  std::vector<std::pair<int, double>> morphs;   ///< Displacements, and their weight.
  std::vector<std::pair<int, int>> influences;  ///< Four joints for each vertex, and their weights.

  bool operator<(const VertexSources& other) const {
    return std::tie(positions, morphs, influences) <
           std::tie(other.positions, other.morphs, other.influences);
  }
};

class MeshReader {
 public:
  MeshReader(const tinygltf::Model& file, const Deformation& deformation, ReuseBudget& budget)
      : file_(file), deformation_(deformation), budget_(budget) {}

  Model<double> read(const tinygltf::Mesh& mesh) {
    if (mesh.primitives.empty()) fail("it has no primitives");
    for (std::size_t i = 0; i < mesh.primitives.size(); ++i) {
      within("primitive", i, [&] { add(mesh.primitives[i]); });
    }
    for (Vec3i& corners : model_.triangles) {
      if (is_mirrored_[static_cast<std::size_t>(corners.x)]) std::swap(corners.y, corners.z);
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
    if (primitive.attributes.count("POSITION") == 0) return;
    const Range vertices = add_vertices(sources_of(primitive));
    if (primitive.mode < 0 || primitive.mode > TINYGLTF_MODE_TRIANGLE_FAN) {
      fail(primitive.mode, " is not a mode");
    }
    if (primitive.mode < TINYGLTF_MODE_TRIANGLES) return;
    if (primitive.material != -1) item_at(file_.materials, primitive.material, "material");
    add_triangles(primitive.mode, read_corners(primitive.indices, vertices));
    if (model_.triangles.size() > max_count) fail("more than ", max_count, " triangles");
    model_.materials.resize(model_.triangles.size(), primitive.material);
  }

  VertexSources sources_of(const tinygltf::Primitive& primitive) const {
    VertexSources sources{accessor_of(primitive.attributes, "POSITION"), {}, {}};
    const std::vector<double>& weights = deformation_.morph_weights;
    if (!weights.empty() && !primitive.targets.empty() &&
        weights.size() != primitive.targets.size()) {
      fail("there are ", weights.size(), " weights for ", primitive.targets.size(),
           " morph targets");
    }
    for (std::size_t i = 0; i < std::min(weights.size(), primitive.targets.size()); ++i) {
      const int index = accessor_of(primitive.targets[i], "POSITION");
      if (index == -1 || weights[i] == 0) continue;
      // A target that moves nothing needs no data.
      const tinygltf::Accessor& accessor = item_at(file_.accessors, index, "accessor");
      if (accessor.bufferView != -1 || accessor.sparse.isSparse) {
        sources.morphs.emplace_back(index, weights[i]);
      }
    }
    for (int set = 0; deformation_.joints != nullptr; ++set) {
      const int joints = accessor_of(primitive.attributes, join("JOINTS_", set));
      if (joints == -1) break;
      const int shares = accessor_of(primitive.attributes, join("WEIGHTS_", set));
      if (shares == -1) fail("JOINTS_", set, " has no WEIGHTS_", set);
      sources.influences.emplace_back(joints, shares);
    }
    return sources;
  }

  /// Primitives that differ only in material often share their accessors, and then their vertices.
  Range add_vertices(const VertexSources& sources) {
    const auto [entry, is_new] = ranges_.try_emplace(sources);
    if (!is_new) return entry->second;
    std::vector<double> values = read_accessor(file_, sources.positions, 3);
    const std::size_t first = model_.vertices.size();
    const std::size_t count = values.size() / 3;
    if (first + count > max_count) fail("more than ", max_count, " vertices");
    for (const auto& [accessor, weight] : sources.morphs) {
      const std::vector<double> displacements = read_per_vertex(accessor, 3, count);
      for (std::size_t i = 0; i < values.size(); ++i) values[i] += weight * displacements[i];
    }
    for (std::size_t i = 0; i < values.size(); i += 3) {
      model_.vertices.push_back({values[i], values[i + 1], values[i + 2]});
    }
    is_mirrored_.resize(first + count);
    if (deformation_.joints != nullptr) apply_skin(sources, first, count);
    return entry->second = {static_cast<Index>(first), static_cast<Index>(count)};
  }

  std::vector<double> read_per_vertex(int accessor, std::size_t width, std::size_t count) {
    budget_.spend(count);
    std::vector<double> values = read_accessor(file_, accessor, width);
    if (values.size() != width * count) {
      fail("accessor ", accessor, " has ", values.size() / width, " elements for ", count,
           " vertices");
    }
    return values;
  }

  /// Files round their weights, so each vertex's are divided by their sum.
  void apply_skin(const VertexSources& sources, std::size_t first, std::size_t count) {
    std::vector<Vec3d> sums(count);
    std::vector<double> totals(count);
    std::vector<double> mirrored_totals(count);
    for (const auto& [joint_accessor, weight_accessor] : sources.influences) {
      const std::vector<double> joints = read_per_vertex(joint_accessor, 4, count);
      const std::vector<double> weights = read_per_vertex(weight_accessor, 4, count);
      for (std::size_t i = 0; i < weights.size(); ++i) {
        if (weights[i] == 0) continue;
        const Transform& joint = joint_at(joints[i]);
        sums[i / 4] = sums[i / 4] + joint(model_.vertices[first + i / 4]) * weights[i];
        totals[i / 4] += weights[i];
        if (mirrors(joint)) mirrored_totals[i / 4] += weights[i];
      }
    }
    for (std::size_t i = 0; i < count; ++i) {
      Vec3d& vertex = model_.vertices[first + i];
      const double total = totals[i];
      vertex = total == 0 ? deformation_.unskinned(vertex) : sums[i] * (1 / total);
      is_mirrored_[first + i] =
          total == 0 ? mirrors(deformation_.unskinned) : 2 * mirrored_totals[i] > total;
    }
  }

  const Transform& joint_at(double number) const {
    const std::vector<Transform>& joints = *deformation_.joints;
    if (number < 0 || number >= static_cast<double>(joints.size())) {
      fail("there is no joint ", to_text(number), "; the skin has ", joints.size());
    }
    return joints[static_cast<std::size_t>(number)];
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
  const Deformation& deformation_;
  ReuseBudget& budget_;
  Model<double> model_;
  std::vector<bool> is_mirrored_;  ///< For each vertex, whether its skin mirrors it.
  std::map<VertexSources, Range> ranges_;
};

}  // namespace

Model<double> read_mesh(const tinygltf::Model& file, const tinygltf::Mesh& mesh,
                        const Deformation& deformation, ReuseBudget& budget) {
  return MeshReader(file, deformation, budget).read(mesh);
}

}  // namespace mortree::io::detail
