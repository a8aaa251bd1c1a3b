#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/binary.hpp"

namespace mortree::io::detail {

/// What a property is to the model.
enum class PlyRole { ignored, coordinate, polygon, strips, material };

struct PlyProperty {
  std::string name;
  ScalarType type;
  std::optional<ScalarType> length_type;  ///< Only for a list.
  PlyRole role = PlyRole::ignored;
  int axis = 0;  ///< Only for a coordinate.
};

struct PlyElement {
  std::string name;
  std::size_t count = 0;
  std::size_t line = 0;
  std::vector<PlyProperty> properties;
};

struct PlyHeader {
  std::optional<ByteOrder> byte_order;  ///< None for ASCII.
  std::vector<PlyElement> elements;
  std::size_t vertex_count = 0;
  std::size_t lines = 0;
  std::size_t size = 0;  ///< In bytes.
};

/// The result has one vertex element with x, y and z, and no count that the file could not hold.
PlyHeader read_ply_header(std::string_view bytes);

}  // namespace mortree::io::detail
