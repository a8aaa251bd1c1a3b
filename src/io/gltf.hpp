#pragma once

#include <cstddef>
#include <filesystem>
#include <string_view>
#include <vector>

#include <tiny_gltf.h>

#include "text.hpp"

// tinygltf parses a file but checks few of its indices and none of its ranges, so all are checked
// where they are used.
namespace mortree::io::detail {

/// Reads the JSON and the buffers, but no image. Refuses what needs an extension that isn't read.
tinygltf::Model parse_gltf(std::string_view bytes, const std::filesystem::path& folder);

/// An accessor's components in order, with sparse values in place and normalized integers scaled.
/// `width` is 1 for scalars, or the size of a vector.
std::vector<double> read_accessor(const tinygltf::Model& file, int index, std::size_t width);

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
auto within(const char* kind, Number number, Read read) {
  try {
    return read();
  } catch (const InputError& error) {
    fail(kind, " ", number, ": ", error.what());
  }
}

}  // namespace mortree::io::detail
