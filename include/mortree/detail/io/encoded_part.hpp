#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <mortree/bvh.hpp>
#include <mortree/io.hpp>
#include <mortree/ray_bvh.hpp>

namespace mortree::io::detail {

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

}  // namespace mortree::io::detail
