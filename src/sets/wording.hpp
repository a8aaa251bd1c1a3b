#pragma once

#include <string>
#include <string_view>

#include <mortree/schema.hpp>

// How messages speak of names and types.
namespace mortree::detail {

inline std::string quoted(std::string_view name) { return '"' + std::string(name) + '"'; }

inline std::string describe(FieldKind kind) {
  const char* const nouns[] = {"an attribute", "a constant", "a set-wide array", "a state"};
  return nouns[static_cast<int>(kind)];
}

inline std::string describe(const TypeTag& type) {
  const std::string bits = std::to_string(8 * type.scalar_bytes);
  const std::string scalars[] = {"a type of " + std::to_string(type.scalar_bytes) + " bytes",
                                 "bool", "int" + bits + "_t", "uint" + bits + "_t",
                                 type.scalar_bytes == 4 ? "float" : "double"};
  std::string text = scalars[static_cast<int>(type.scalar)];
  if (type.dimensions > 0) text = "Vec<" + text + ", " + std::to_string(type.dimensions) + ">";
  if (type.length > 0) text = "Array<" + text + ", " + std::to_string(type.length) + ">";
  return text;
}

}  // namespace mortree::detail
