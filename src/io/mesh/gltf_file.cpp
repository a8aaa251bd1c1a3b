#include <charconv>
#include <cstdint>
#include <limits>

#include "io/binary.hpp"
#include "io/file.hpp"
#include "io/mesh/gltf_json.hpp"

#ifdef MORTREE_COMPILE_TINYGLTF
#define TINYGLTF_IMPLEMENTATION
#endif
#include "io/mesh/gltf.hpp"

namespace mortree::io::detail {
namespace {

constexpr std::size_t glb_header_size = 12;
constexpr std::size_t chunk_header_size = 8;

struct Chunks {
  std::string_view json;
  std::string_view binary;
};

Chunks split_glb(std::string_view bytes) {
  const auto number_at = [&](std::size_t offset) -> std::size_t {
    if (offset + 4 > bytes.size()) fail("byte ", bytes.size(), ": the file is cut off");
    return read_unsigned(bytes.data() + offset, 4, ByteOrder::little);
  };
  if (number_at(4) != 2) fail("the file is glTF ", number_at(4), "; export it as glTF 2");
  if (number_at(8) != bytes.size()) {
    fail("the header declares ", number_at(8), " bytes, but the file has ", bytes.size());
  }
  Chunks chunks;
  std::size_t offset = glb_header_size;
  do {
    const std::size_t end = offset + chunk_header_size + number_at(offset);
    if (end > bytes.size()) fail("byte ", offset, ": the chunk runs past the end of the file");
    const std::string_view type = bytes.substr(offset + 4, 4);
    const std::string_view data = bytes.substr(offset + chunk_header_size, number_at(offset));
    if (type == "JSON" && chunks.json.empty()) chunks.json = data;
    if (starts_with(type, "BIN") && chunks.binary.empty()) chunks.binary = data;
    offset = end;
  } while (offset < bytes.size());
  return chunks;
}

/// In a path, unlike in a query, a plus sign stands for itself.
std::string percent_decoded(std::string_view uri) {
  std::string path;
  for (std::size_t i = 0; i < uri.size(); ++i) {
    const char* const digits = uri.data() + i + 1;
    unsigned char byte = 0;
    const bool is_escape = uri[i] == '%' && i + 2 < uri.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    path += is_escape ? static_cast<char>(byte) : uri[i];
    if (is_escape) i += 2;
  }
  return path;
}

std::vector<unsigned char> bytes_at(const std::string& uri, const std::filesystem::path& folder) {
  if (starts_with(uri, "data:")) {
    std::vector<unsigned char> data;
    std::string type;
    if (tinygltf::DecodeDataURI(&data, type, uri, 0, /*checkSize=*/false)) return data;
    fail("the data is not base64 of application/octet-stream");
  }
  const std::string path = percent_decoded(uri);
  if (starts_with(path, "/") || path.find(':') < path.find('/')) {
    fail("only a relative path to a file is followed");
  }
  require_regular_file(folder / path);
  const std::string bytes = read_bytes(folder / path);
  return {bytes.begin(), bytes.end()};
}

/// A buffer's source may be longer than the buffer, which is then the start of it.
tinygltf::Buffer read_buffer(const GltfBuffer& declared, std::string_view chunk,
                             const std::filesystem::path& folder) {
  tinygltf::Buffer buffer;
  if (declared.uri.empty()) {
    chunk = chunk.substr(0, declared.size);
    buffer.data.assign(chunk.begin(), chunk.end());
  } else {
    buffer.data = bytes_at(declared.uri, folder);
  }
  if (buffer.data.size() < declared.size) {
    fail("size mismatch: it has ", buffer.data.size(), " bytes, but its byteLength is ",
         declared.size);
  }
  buffer.data.resize(declared.size);
  return buffer;
}

tinygltf::Model parse_geometry(const std::string& json) {
  if (json.size() > std::numeric_limits<unsigned>::max()) fail("the JSON is over 4 GiB");
  tinygltf::Model file;
  std::string error;
  std::string warnings;
  const bool is_parsed = tinygltf::TinyGLTF().LoadASCIIFromString(
      &file, &error, &warnings, json.data(), static_cast<unsigned>(json.size()), "");
  // It drops a primitive that it cannot parse, and goes on.
  if (!is_parsed || error.find("Primitive") != error.npos) {
    constexpr std::size_t longest = 200;
    std::replace(error.begin(), error.end(), '\n', ' ');
    fail("not valid glTF: ", printable(trim(error).substr(0, longest)));
  }
  for (tinygltf::Mesh& mesh : file.meshes) {
    for (tinygltf::Primitive& primitive : mesh.primitives) {
      const auto indices = primitive.attributes.extract(indices_attribute);
      if (indices) primitive.indices = indices.mapped();
    }
  }
  return file;
}

}  // namespace

tinygltf::Model parse_gltf(std::string_view bytes, const std::filesystem::path& folder) {
  const Chunks chunks = starts_with(bytes, "glTF") ? split_glb(bytes) : Chunks{as_text(bytes), {}};
  const GltfJson json = prepare_gltf_json(chunks.json);
  tinygltf::Model file = parse_geometry(json.geometry);
  for (const GltfBuffer& buffer : json.buffers) {
    // Only the first buffer can be the chunk of a GLB.
    const std::string_view chunk = file.buffers.empty() ? chunks.binary : std::string_view();
    const std::string name = buffer.uri.empty() ? join(file.buffers.size()) : quote(buffer.uri);
    file.buffers.push_back(
        within("buffer", name, [&] { return read_buffer(buffer, chunk, folder); }));
  }
  return file;
}

}  // namespace mortree::io::detail
