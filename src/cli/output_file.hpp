#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace mortree::cli {

/// A file that appears whole or not at all: it is written under another name and then renamed.
/// An error or an interrupt removes what was written. Only one may exist at a time.
class OutputFile {
 public:
  /// Throws if `name` cannot be written, or is one of `inputs`.
  OutputFile(std::string name, const std::vector<std::string>& inputs);
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  ~OutputFile();

  const std::string& name() const { return name_; }

  /// What its disk has left, or the largest number if the disk does not say.
  std::uintmax_t free_bytes() const;

  void write(std::string_view bytes);
  void rewind();
  void commit();

 private:
  [[noreturn]] void fail_with_errno() const;

  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path temporary_;
  std::FILE* file_ = nullptr;
};

}  // namespace mortree::cli
