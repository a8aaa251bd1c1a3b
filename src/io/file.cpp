#include "io/file.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "io/text.hpp"

namespace mortree::io::detail {

void require_regular_file(const std::filesystem::path& path) {
  std::error_code error;
  const auto status = std::filesystem::status(path, error);
  if (error) fail("cannot open: ", error.message());
  if (std::filesystem::is_directory(status)) fail("is a directory, not a file");
  if (!std::filesystem::is_regular_file(status)) fail("is not a regular file");
}

std::string read_bytes(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  const std::streamsize size = file.tellg();
  if (size < 0) fail("cannot open: ", std::generic_category().message(errno));
  if (size == 0) fail("the file is empty");

  std::string bytes(static_cast<std::size_t>(size), '\0');
  if (!file.seekg(0).read(bytes.data(), size)) fail("byte ", file.gcount(), ": cannot read on");
  return bytes;
}

}  // namespace mortree::io::detail
