#include "io/support.hpp"

#include <cmath>
#include <fstream>
#include <random>

namespace mortree::io::test {
namespace {

struct TemporaryFolder {
  TemporaryFolder() {
    std::random_device random;
    do {
      path = std::filesystem::temp_directory_path() / ("mortree-io-" + std::to_string(random()));
    } while (!std::filesystem::create_directory(path));
  }

  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::filesystem::path path;
};

}  // namespace

std::filesystem::path write_file(const std::string& name, const std::string& bytes) {
  static const TemporaryFolder folder;
  std::filesystem::path path = folder.path / name;
  std::filesystem::remove(path);  // Overwriting makes some file systems flush to disk.
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

std::string bytes_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes(std::filesystem::file_size(path), '\0');
  file.read(bytes.data(), static_cast<std::streamsize>(bytes.size()));
  return bytes;
}

void check_refused(const std::filesystem::path& path, const std::string& cause, Loader loader) {
  std::string message = "(no error)";
  try {
    if (loader == Loader::model) load(path);
    if (loader == Loader::table) load_table(path);
  } catch (const InputError& error) {
    message = error.what();
  }
  const std::string prefix = path.string() + ": ";
  const bool is_as_expected = message.rfind(prefix, 0) == 0 &&
                              message.find(cause, prefix.size()) != message.npos &&
                              message.find_first_of("\r\n") == message.npos;
  CHECK_MESSAGE(is_as_expected, "expected \"", cause, "\" but got: ", message);
}

void check_all_refused(const std::string& name, const std::vector<BadFile>& files, Loader loader) {
  for (const BadFile& file : files) {
    INFO(file.bytes.substr(0, 300));
    check_refused(write_file(name, file.bytes), file.cause, loader);
  }
}

void check_every_truncation_refused(const std::string& name, const std::string& bytes) {
  CHECK_NOTHROW(load_bytes(name, bytes));
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    CAPTURE(size);
    check_refused(write_file(name, bytes.substr(0, size)), "");
  }
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != text.npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
  return text;
}

double area(const Model<double>& model) {
  const auto vertex = [&](Index id) { return model.vertices.at(static_cast<std::size_t>(id)); };
  double sum = 0;
  for (const auto& [a, b, c] : model.triangles) {
    const Vec3d normal = cross(vertex(b) - vertex(a), vertex(c) - vertex(a));
    sum += std::sqrt(dot(normal, normal)) / 2;
  }
  return sum;
}

}  // namespace mortree::io::test
