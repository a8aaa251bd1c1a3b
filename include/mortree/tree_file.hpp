#pragma once

#include <cstddef>
#include <filesystem>
#include <utility>
#include <vector>

#include <mortree/bvh.hpp>
#include <mortree/detail/io/encoded_part.hpp>
#include <mortree/io.hpp>
#include <mortree/ray_bvh.hpp>

/// Trees in .mtree files, in the target `mortree::io`. Every call blocks. A file that is refused
/// gives an InputError with its name and the cause. See docs/tree-files.md.
namespace mortree::io {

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

/// Writes a Bvh, a RayBvh or both, and perhaps the Model whose vertices or triangles they hold, in
/// any order: `save(gpu, "a.mtree", tree, ray_tree, model)`. The path must end in .mtree, and a
/// tree of points must be in the model's cell, if that has one. The file appears whole or not at
/// all.
template <class Backend, class... Parts>
void save(const Backend& backend, const std::filesystem::path& path, const Parts&... parts) {
  const mortree::detail::ProfileRange range("io::save");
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
