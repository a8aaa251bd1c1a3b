#include <cerrno>
#include <fstream>
#include <functional>
#include <new>
#include <system_error>

#include <mortree/io.hpp>

#include "readers.hpp"
#include "text.hpp"

namespace mortree::io {
namespace detail {
namespace {

template <class Result>
using Reader = std::function<Result(std::string_view bytes)>;

bool is_text_table(const std::string& extension) {
  return is_one_of(extension, {".xyz", ".csv", ".tsv", ".txt"});
}

template <class T, bool MustBeFinite>
Reader<Model<T>> model_reader(const std::string& extension) {
  const auto bound = [](auto read) {
    return [read](std::string_view bytes) { return read(bytes, MustBeFinite); };
  };
  if (extension == ".obj") return read_obj<T>;
  if (extension == ".ply") return bound(read_ply<T>);
  if (extension == ".stl") return read_stl<T>;
  if (extension == ".npy") return bound(read_npy_points<T>);
  if (is_text_table(extension)) return bound(read_text_points<T>);
  fail("unknown extension ", quote(extension),
       "; expected .obj, .ply, .stl, .xyz, .csv, .tsv, .txt or .npy");
}

template <class T>
Reader<Table<T>> table_reader(const std::string& extension) {
  if (extension == ".npy") return read_npy_table<T>;
  if (is_text_table(extension)) return read_text_table<T>;
  fail("the extension ", quote(extension),
       " is not that of a table; expected .xyz, .csv, .tsv, .txt or .npy");
}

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

template <class ChooseReader>
auto read_file(const std::filesystem::path& path, ChooseReader choose_reader) {
  try {
    require_regular_file(path);
    const auto reader = choose_reader(to_lower(path.extension().string()));
    return reader(read_bytes(path));
  } catch (const InputError& error) {
    fail(printable(path.string()), ": ", error.what());
  } catch (const std::bad_alloc&) {
    fail(printable(path.string()), ": the file does not fit in memory");
  }
}

}  // namespace
}  // namespace detail

template <class T>
Model<T> load(const std::filesystem::path& path) {
  return detail::read_file(path, detail::model_reader<T, /*MustBeFinite=*/true>);
}

template <class T>
Model<T> load_queries(const std::filesystem::path& path) {
  Model<T> model = detail::read_file(path, detail::model_reader<T, /*MustBeFinite=*/false>);
  model.triangles = {};
  return model;
}

template <class T>
Table<T> load_table(const std::filesystem::path& path) {
  return detail::read_file(path, detail::table_reader<T>);
}

template Model<float> load(const std::filesystem::path&);
template Model<double> load(const std::filesystem::path&);
template Model<float> load_queries(const std::filesystem::path&);
template Model<double> load_queries(const std::filesystem::path&);
template Table<float> load_table(const std::filesystem::path&);
template Table<double> load_table(const std::filesystem::path&);

}  // namespace mortree::io
