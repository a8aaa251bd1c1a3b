#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>

#include <mortree/bvh.hpp>
#include <mortree/io.hpp>
#include <mortree/ray_bvh.hpp>

// What `io::save` makes of each of its arguments, before they are joined into a file.
namespace mortree::io::detail {

struct PrimitiveType {
  PrimitiveKind kind;
  int dimensions;
  std::size_t scalar_bytes;
};

/// A tree or a model, as the bytes that a file has for it.
struct EncodedPart {
  std::map<std::string, std::string> sections;  ///< The bytes under each tag.
  PrimitiveType type;
  std::optional<std::string> primitives;  ///< By id. A model has none.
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

}  // namespace mortree::io::detail
