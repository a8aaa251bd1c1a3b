#include <cstdint>
#include <limits>
#include <stdexcept>

#include "binary.hpp"
#include "file.hpp"

#ifdef MORTREE_COMPILE_TINYGLTF
#define TINYGLTF_IMPLEMENTATION
#endif
#include "gltf.hpp"

namespace mortree::io::detail {
namespace {

constexpr std::size_t glb_header_size = 12;
constexpr std::size_t chunk_header_size = 8;

/// Returns the JSON. tinygltf's own check lets the last chunk run past the end.
std::string_view check_glb(std::string_view bytes) {
  const auto number_at = [&](std::size_t offset) -> std::size_t {
    if (offset + 4 > bytes.size()) fail("byte ", bytes.size(), ": the file is cut off");
    return read_unsigned(bytes.data() + offset, 4, ByteOrder::little);
  };
  if (number_at(4) != 2) fail("the file is glTF ", number_at(4), "; export it as glTF 2");
  if (number_at(8) != bytes.size()) {
    fail("the header declares ", number_at(8), " bytes, but the file has ", bytes.size());
  }
  std::size_t offset = glb_header_size;
  do {
    const std::size_t end = offset + chunk_header_size + number_at(offset);
    if (end > bytes.size()) fail("byte ", offset, ": the chunk runs past the end of the file");
    offset = end;
  } while (offset < bytes.size());
  return bytes.substr(glb_header_size + chunk_header_size, number_at(glb_header_size));
}

/// tinygltf copies JSON by recursion, so deep nesting would overflow the stack.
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

/// The files that tinygltf may see: buffers, by a path from the folder of the glTF.
struct Files {
  const std::filesystem::path& folder;
  const tinygltf::Model& parsed;

  /// The callbacks aren't told what a file is for, but buffers come before their views, and images
  /// after. An image that seems to be missing is only a warning.
  bool is_reading_buffers() const { return parsed.bufferViews.empty(); }

  std::string read(const std::string& uri) const {
    try {
      if (starts_with(uri, "data:")) fail("the data is not base64 of application/octet-stream");
      if (starts_with(uri, "/") || uri.find(':') < uri.find('/')) {
        fail("only a relative path to a file is followed");
      }
      require_regular_file(folder / uri);
      return read_bytes(folder / uri);
    } catch (const InputError& error) {
      fail("buffer ", quote(uri), ": ", error.what());
    }
  }
};

// Newer versions ask for a file's size first, only to hold it to a limit.
template <class Callbacks>
auto waive_size_limit(Callbacks& callbacks, int) -> decltype(void(callbacks.GetFileSizeInBytes)) {
  callbacks.GetFileSizeInBytes = [](std::size_t* size, std::string*, const std::string&, void*) {
    *size = 0;
    return true;
  };
}

template <class Callbacks>
void waive_size_limit(Callbacks&, long) {}

tinygltf::FsCallbacks callbacks_for(Files& files) {
  tinygltf::FsCallbacks callbacks{};
  callbacks.user_data = &files;
  callbacks.ExpandFilePath = [](const std::string& uri, void*) { return uri; };
  callbacks.FileExists = [](const std::string&, void* self) {
    return static_cast<Files*>(self)->is_reading_buffers();
  };
  callbacks.ReadWholeFile = [](std::vector<unsigned char>* out, std::string*,
                               const std::string& uri, void* self) {
    const std::string bytes = static_cast<Files*>(self)->read(uri);
    out->assign(bytes.begin(), bytes.end());
    return true;
  };
  callbacks.WriteWholeFile = [](auto...) { return false; };
  waive_size_limit(callbacks, 0);
  return callbacks;
}

/// Returns the cause of a failure, or nothing. `file` keeps what was parsed before it.
std::string parse(std::string_view bytes, bool is_binary, const std::filesystem::path& folder,
                  tinygltf::Model& file) {
  Files files{folder, file};
  tinygltf::TinyGLTF parser;
  parser.SetFsCallbacks(callbacks_for(files));
  parser.SetImageLoader([](auto...) { return true; }, nullptr);
  std::string error;
  std::string warnings;
  const auto size = static_cast<unsigned>(bytes.size());
  try {
    const auto* const data = reinterpret_cast<const unsigned char*>(bytes.data());
    const bool is_parsed =
        is_binary ? parser.LoadBinaryFromMemory(&file, &error, &warnings, data, size)
                  : parser.LoadASCIIFromString(&file, &error, &warnings, bytes.data(), size, "");
    // It drops a primitive that it cannot parse, and goes on.
    if (is_parsed && error.find("Primitive") == error.npos) return {};
  } catch (const InputError& refusal) {
    return refusal.what();
  } catch (const std::logic_error&) {
    error = "a buffer or an image is empty";
  }
  constexpr std::size_t longest = 200;
  std::replace(error.begin(), error.end(), '\n', ' ');
  return "not valid glTF: " + printable(trim(error).substr(0, longest));
}

bool is_honoured(std::string_view extension) {
  if (is_one_of(extension, {"KHR_mesh_quantization", "EXT_mesh_gpu_instancing"})) return true;
  // After the vendor's prefix, these say that only the look is changed.
  const std::string_view topic = extension.substr(extension.find('_') + 1);
  const auto looks = {"materials_", "texture_", "lights_", "technique"};
  return std::any_of(looks.begin(), looks.end(),
                     [&](const char* look) { return starts_with(topic, look); });
}

}  // namespace

tinygltf::Model parse_gltf(std::string_view bytes, const std::filesystem::path& folder) {
  if (bytes.size() > std::numeric_limits<std::uint32_t>::max()) fail("the file is over 4 GiB");
  const bool is_binary = starts_with(bytes, "glTF");
  if (!is_binary) bytes = as_text(bytes);
  check_nesting(is_binary ? check_glb(bytes) : bytes);

  tinygltf::Model file;
  const std::string failure = parse(bytes, is_binary, folder, file);
  // These two come first, because they explain a failure.
  if (!file.asset.version.empty() && !starts_with(file.asset.version, "2")) {
    fail("the file is glTF ", quote(file.asset.version), "; export it as glTF 2");
  }
  for (const std::string& extension : file.extensionsRequired) {
    if (is_honoured(extension)) continue;
    fail("the extension ", quote(extension), " is required, and is not read; export without it");
  }
  if (!failure.empty()) fail(failure);
  return file;
}

}  // namespace mortree::io::detail
