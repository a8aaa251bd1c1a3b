#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "io/mtree/fields.hpp"

// The container of a .mtree file: a header, a directory, and sections that each have a checksum.
namespace mortree::io::detail {

inline constexpr int mtree_version = 1;

/// The bytes under each tag.
using Sections = std::map<std::string, std::string>;

void write_sections(const std::filesystem::path& path, const Sections& sections);

/// Reads sections on demand, and checks each against its checksum. Its errors leave the file's name
/// to the caller.
class SectionReader {
 public:
  /// Checks the header, and that the sections fill the file exactly. So no later read can allocate
  /// more than the file holds.
  explicit SectionReader(const std::filesystem::path& path);

  int version() const { return version_; }
  bool has(const std::string& tag) const { return entries_.count(tag) != 0; }

  std::string read(const std::string& tag);

  /// Fails unless the section has so many records of this size.
  std::string read(const std::string& tag, std::size_t records, std::size_t record_bytes);

  /// Compares the checksums of the sections that have not been read.
  void verify_rest();

 private:
  struct Entry {
    U32 checksum;
    U64 offset, size;
    bool is_verified;
  };

  void read_directory(const std::string& header, std::size_t count, U64 file_size);
  Entry& find(const std::string& tag);
  std::string read_at(U64 offset, U64 size);

  std::ifstream file_;
  int version_ = 0;
  std::map<std::string, Entry> entries_;
};

}  // namespace mortree::io::detail
