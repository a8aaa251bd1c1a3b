#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

// tinygltf takes `"mesh": 0.0` for no mesh, and refuses some valid buffers and accessors. So the
// JSON is first put into the one spelling that it reads rightly, and the buffers are kept from it.
namespace mortree::io::detail {

/// The attribute that stands for a primitive's `indices`, which tinygltf wants in a buffer view.
inline constexpr const char* indices_attribute = "mortree indices";

struct GltfBuffer {
  std::string uri;  ///< Empty for the chunk of a GLB.
  std::size_t size = 0;
};

struct GltfJson {
  std::string geometry;  ///< The JSON of scenes, nodes, skins, meshes and their data.
  std::vector<GltfBuffer> buffers;
};

/// Refuses glTF 1, and a file that needs an extension that isn't read.
GltfJson prepare_gltf_json(std::string_view text);

}  // namespace mortree::io::detail
