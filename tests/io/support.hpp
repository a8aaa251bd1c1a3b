#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <ostream>
#include <string>
#include <vector>

#include <doctest/doctest.h>

#include <mortree/io.hpp>

namespace mortree::io::test {

using Points = std::vector<Vec3d>;
using Indices = std::vector<Index>;
using Names = std::vector<std::string>;
using Triangles = std::vector<Vec3i>;

/// Writes a file into a folder that is removed when the tests end.
std::filesystem::path write_file(const std::string& name, const std::string& bytes);

std::string bytes_of(const std::filesystem::path& path);

template <class T = double>
Model<T> load_bytes(const std::string& name, const std::string& bytes) {
  return load<T>(write_file(name, bytes));
}

enum class Loader { model, table };

/// Checks that reading as float fails with one line, which starts with the path and holds `cause`.
void check_refused(const std::filesystem::path& path, const std::string& cause,
                   Loader loader = Loader::model);

struct BadFile {
  std::string bytes;
  std::string cause;
};

void check_all_refused(const std::string& name, const std::vector<BadFile>& files,
                       Loader loader = Loader::model);

void check_every_truncation_refused(const std::string& name, const std::string& bytes);

/// Replaces every occurrence.
std::string replaced(std::string text, const std::string& from, const std::string& to);

double area(const Model<double>& model);

inline Points unit_triangle() { return {{0, 0, 0}, {1, 0, 0}, {0, 1, 0}}; }

enum class Endian { little, big };

template <class T>
std::string pack(std::initializer_list<T> values, Endian endian = Endian::little) {
  const std::uint16_t one = 1;
  const Endian native = std::memcmp(&one, "\1", 1) == 0 ? Endian::little : Endian::big;
  std::string bytes;
  for (const T& value : values) {
    std::string part(reinterpret_cast<const char*>(&value), sizeof value);
    if (endian != native) std::reverse(part.begin(), part.end());
    bytes += part;
  }
  return bytes;
}

/// Its transform, row by row.
template <class T>
std::vector<T> numbers_of(const Instance<T>& instance) {
  std::vector<T> numbers(12);
  for (std::size_t i = 0; i < 12; ++i) numbers[i] = instance.transform.rows[i / 4][i % 4];
  return numbers;
}

}  // namespace mortree::io::test
