#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <mortree/bvh.hpp>
#include <mortree/io.hpp>
#include <mortree/ray_bvh.hpp>

/// Trees in .mtree files, in the target `mortree::io`. Every call blocks. A file that is refused
/// gives an InputError with its name and the cause. See docs/tree-files.md.
namespace mortree::io {

enum class PrimitiveKind { point, box, sphere, triangle };

/// What a file holds. Its trees are all over the same primitives.
struct TreeFileInfo {
  int version = 0;
  PrimitiveKind primitive = PrimitiveKind::point;
  int dimensions = 3;
  bool is_double = false;
  std::size_t count = 0;  ///< Of primitives.

  bool has_tree = false;  ///< A Bvh, which the next four describe.
  int leaf_size = 0;
  bool is_periodic = false;
  bool is_batch = false;
  std::size_t systems = 1;

  bool has_ray_tree = false;
  Quality quality = Quality::high;  ///< Of the RayBvh.

  bool has_model = false;  ///< Without one, `io::load` makes one of the points or triangles.
};

namespace detail {

struct PrimitiveType {
  PrimitiveKind kind;
  int dimensions;
  std::size_t scalar_bytes;
};

/// A tree or a model, as the bytes that a file has for it.
struct EncodedPart {
  std::map<std::string, std::string> sections;
  PrimitiveType type;
  std::optional<std::string> primitives;  ///< A tree's, by id.
};

template <class Primitive, class Backend>
EncodedPart encode(const Backend& backend, const Bvh<Primitive, Backend>& tree);
template <class Primitive, class Backend>
EncodedPart encode(const Backend& backend, const RayBvh<Primitive, Backend>& tree);
template <class T>
EncodedPart encode_model(const Model<T>& model);
template <class T, class Backend>
EncodedPart encode(const Backend& /*backend*/, const Model<T>& model) {
  return encode_model(model);
}

void save_parts(const std::filesystem::path& path, std::vector<EncodedPart> parts);

}  // namespace detail

/// Writes a Bvh, a RayBvh or both, and perhaps the Model whose vertices or triangles they hold, in
/// any order: `save(gpu, "a.mtree", tree, ray_tree, model)`. The path must end in .mtree, and a
/// tree of points must be in the model's cell, if that has one. The file appears whole or not at
/// all.
template <class Backend, class... Parts>
void save(const Backend& backend, const std::filesystem::path& path, const Parts&... parts) {
  std::vector<detail::EncodedPart> encoded;
  (encoded.push_back(detail::encode(backend, parts)), ...);
  detail::save_parts(path, std::move(encoded));
}

/// The file's Bvh, on either back end. `Primitive` must be the type that it was saved with.
template <class Primitive, class Backend>
Bvh<Primitive, Backend> load_tree(const Backend& backend, const std::filesystem::path& path);

/// The same for its RayBvh.
template <class Primitive, class Backend>
RayBvh<Primitive, Backend> load_ray_tree(const Backend& backend, const std::filesystem::path& path);

/// Reads and checks only the file's header and its few small sections.
TreeFileInfo inspect(const std::filesystem::path& path);

}  // namespace mortree::io
