#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string_view>

namespace mortree::io::detail {

/// A file that appears whole or not at all: it is written under another name and then renamed.
/// Without a `commit`, what was written is removed, and an older file of that name stays.
class OutputFile {
 public:
  /// Throws if `name` cannot be written.
  explicit OutputFile(std::filesystem::path name);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  /// For a program that removes it on a signal, which a library must not handle.
  const std::filesystem::path& temporary_path() const { return temporary_; }

  /// The bytes that the file's disk has left, or the largest number if the disk does not say.
  std::uintmax_t free_bytes() const;

  void write(std::string_view bytes);
  void rewind();

  /// Waits for the disk, so that not even a power cut after the `commit` leaves half a file.
  void sync();
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::filesystem::path name_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  std::FILE* file_ = nullptr;
  bool is_committed_ = false;
};

}  // namespace mortree::io::detail
