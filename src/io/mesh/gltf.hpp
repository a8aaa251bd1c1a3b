#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string_view>
#include <vector>

#include <tiny_gltf.h>

#include "io/mesh/scene.hpp"
#include "io/text.hpp"

// tinygltf parses a file but checks few of its indices and none of its ranges, so all are checked
// where they are used.
namespace mortree::io::detail {

/// Reads the JSON and the buffers, but no image. Refuses what needs an extension that isn't read.
tinygltf::Model parse_gltf(std::string_view bytes, const std::filesystem::path& folder);

/// An accessor's components in order, with sparse values in place and normalized integers scaled.
/// `width` is 1 for scalars, the size of a vector, or 16 for a matrix.
std::vector<double> read_accessor(const tinygltf::Model& file, int index, std::size_t width);

/// The transform of an affine matrix whose 16 numbers are listed column by column.
inline Transform from_columns(const double* matrix) {
  Transform result{};
  for (std::size_t i = 0; i < 12; ++i) result.rows[i / 4][i % 4] = matrix[4 * (i % 4) + i / 4];
  return result;
}

/// Where the nodes stand.
struct Hierarchy {
  std::vector<int> shown;                       ///< The nodes of the default scene, depth first.
  std::vector<std::optional<Transform>> world;  ///< For shown nodes, and joints outside the scene.
};

Hierarchy read_hierarchy(const tinygltf::Model& file);

/// A node's copies of its mesh under EXT_mesh_gpu_instancing, or else one identity.
std::vector<Transform> read_copies(const tinygltf::Model& file, const tinygltf::Node& node);

/// The accessors that `read_copies` reads.
std::vector<int> copy_accessors(const tinygltf::Node& node);

/// Each use of an accessor is a copy, so a small file could ask for the square of its size.
class ReuseBudget {
 public:
  explicit ReuseBudget(const tinygltf::Model& file);

  /// An accessor's elements, or 0 for a false index or count, which reading it reports.
  std::size_t count_of(int accessor) const;

  /// Fails once the elements add up to more than the file's size allows.
  void spend(std::size_t elements);

 private:
  const tinygltf::Model& file_;
  std::size_t bytes_;
  std::size_t spent_ = 0;
};

/// What moves a mesh's vertices from where they are stored.
struct Deformation {
  const std::vector<double>& morph_weights;
  const std::vector<Transform>* joints =
      nullptr;            ///< A skin's, from the mesh to the world. Or null.
  Transform unskinned{};  ///< With a skin, for vertices that have no joints.
};

/// Joins a mesh's primitives into one model. Only what is read for the deformation is taken from
/// the budget: the caller has paid for the rest.
Model<double> read_mesh(const tinygltf::Model& file, const tinygltf::Mesh& mesh,
                        const Deformation& deformation, ReuseBudget& budget);

inline std::size_t buffer_bytes(const tinygltf::Model& file) {
  std::size_t bytes = 0;
  for (const tinygltf::Buffer& buffer : file.buffers) bytes += buffer.data.size();
  return bytes;
}

template <class Item>
const Item& item_at(const std::vector<Item>& items, int index, const char* kind) {
  if (index < 0 || static_cast<std::size_t>(index) >= items.size()) {
    fail("there is no ", kind, " ", index, "; the file has ", items.size());
  }
  return items[static_cast<std::size_t>(index)];
}

/// Puts a place, such as "mesh 3", in front of any error of `read`.
template <class Number, class Read>
auto within(const char* kind, const Number& number, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    fail(kind, " ", number, ": ", error.what());
  }
}

}  // namespace mortree::io::detail
