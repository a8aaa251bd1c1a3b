#include "io/mesh/gltf_json.hpp"

#include <cmath>
#include <cstdint>
#include <utility>

#include <mortree/config.hpp>

#include "io/text.hpp"

// Under its own namespace this copy cannot clash with tinygltf's or a user's.
#define nlohmann mortree_nlohmann
#include <nlohmann/json.hpp>
#undef nlohmann

namespace mortree::io::detail {
namespace {

using Json = mortree_nlohmann::json;

/// JSON is copied and walked by recursion, so deep nesting would overflow the stack.
void check_nesting(std::string_view json) {
  constexpr std::ptrdiff_t deepest = 200;
  std::ptrdiff_t depth = 0;
  bool is_in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > deepest) {
      fail("the JSON is nested more than ", deepest, " deep");
    }
  }
}

bool is_honoured(std::string_view extension) {
  if (is_one_of(extension, {"KHR_mesh_quantization", "EXT_mesh_gpu_instancing"})) return true;
  // After the vendor's prefix, these say that only the look is changed.
  const std::string_view topic = extension.substr(extension.find('_') + 1);
  const auto looks = {"materials_", "texture_", "lights_", "technique"};
  return std::any_of(looks.begin(), looks.end(),
                     [&](const char* look) { return starts_with(topic, look); });
}

void check_version_and_extensions(const Json& root) {
  const auto version = root.at("asset").at("version").get<std::string>();
  if (!starts_with(version, "2"))
    fail("the file is glTF ", quote(version), "; export it as glTF 2");
  for (const std::string& extension :
       root.value("extensionsRequired", std::vector<std::string>())) {
    if (is_honoured(extension)) continue;
    fail("the extension ", quote(extension), " is required, and is not read; export without it");
  }
}

bool holds_indices(std::string_view key) {
  return is_one_of(key, {"bufferView", "children", "indices", "inverseBindMatrices", "joints",
                         "material", "mesh", "mode", "nodes", "scene", "skin", "POSITION"});
}

/// Writes whole numbers as integers, and refuses an index or an offset that tinygltf would take for
/// absent. `key` is that of the value, or of the array that it is in.
void respell_numbers(Json& value, const std::string& key) {
  if (value.is_object()) {
    value.erase("extras");
    for (auto item = value.begin(); item != value.end(); ++item) respell_numbers(*item, item.key());
    return;
  }
  if (value.is_array()) {
    for (Json& item : value) respell_numbers(item, key);
    return;
  }
  const double number = value.is_number() ? value.get<double>() : std::nan("");
  const bool is_whole = number == std::floor(number) && std::abs(number) <= 0x1p53;
  if (is_whole) value = static_cast<std::int64_t>(number);
  if (value.is_null()) return;
  if (holds_indices(key) && !(is_whole && std::abs(number) <= max_count)) {
    fail(quote(value.dump()), " in ", quote(key), " is not an index");
  }
  if (is_one_of(key, {"byteLength", "byteOffset", "byteStride"}) && !(is_whole && number >= 0)) {
    fail(quote(value.dump()), " in ", quote(key), " is not a number of bytes");
  }
}

void rename_indices(Json& meshes) {
  for (Json& mesh : meshes) {
    if (!mesh.contains("primitives")) continue;
    for (Json& primitive : mesh["primitives"]) {
      if (!primitive.contains("indices") || !primitive.contains("attributes")) continue;
      if (!primitive["indices"].is_null()) {
        primitive["attributes"][indices_attribute] = primitive["indices"];
      }
      primitive.erase("indices");
    }
  }
}

GltfJson prepare(Json root) {
  check_version_and_extensions(root);
  Json kept = {{"asset", {{"version", "2.0"}}}};
  for (const char* key :
       {"accessors", "buffers", "bufferViews", "meshes", "nodes", "scene", "scenes", "skins"}) {
    if (root.contains(key)) respell_numbers(kept[key] = std::move(root[key]), key);
  }
  for (const Json& material : root["materials"]) {
    const bool has_name = material.contains("name");
    kept["materials"].push_back({{"name", has_name ? material["name"] : Json("")}});
  }
  if (kept.contains("meshes")) rename_indices(kept["meshes"]);

  GltfJson result;
  for (const Json& buffer : kept["buffers"]) {
    result.buffers.push_back({buffer.value("uri", ""), buffer.at("byteLength").get<std::size_t>()});
  }
  kept.erase("buffers");
  result.geometry = kept.dump();
  return result;
}

}  // namespace

GltfJson prepare_gltf_json(std::string_view text) {
  check_nesting(text);
  try {
    return prepare(Json::parse(text));
  } catch (const Json::exception& error) {
    constexpr std::size_t longest = 200;
    // The cause follows the exception's name, which is in brackets.
    const std::string_view message = error.what();
    fail("not valid glTF: ", printable(trim(message.substr(message.find(']') + 1, longest))));
  }
}

}  // namespace mortree::io::detail
