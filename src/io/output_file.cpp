#include "io/output_file.hpp"

#include <unistd.h>

#include <cerrno>
#include <limits>
#include <random>
#include <system_error>
#include <utility>

#include <mortree/io.hpp>

#include "io/text.hpp"

namespace mortree::io::detail {

namespace fs = std::filesystem;

OutputFile::OutputFile(fs::path name) : name_(std::move(name)) {
  // Resolving links replaces the file that one points to, and not the link.
  std::error_code error;
  target_ = fs::weakly_canonical(name_, error);
  if (error) fail(printable(name_.string()), ": cannot write: ", error.message());
  const fs::file_status old = fs::status(target_, error);
  if (fs::exists(old)) {
    if (!fs::is_regular_file(old)) {
      fail(printable(name_.string()), ": cannot write: it is not a regular file");
    }
    if (access(target_.c_str(), W_OK) != 0) fail_with_errno();
  }

  temporary_ = target_.parent_path() / join(".mortree-", std::random_device{}(), ".tmp");
  file_ = std::fopen(temporary_.c_str(), "wbx");
  if (file_ == nullptr) fail_with_errno();
  if (fs::exists(old)) fs::permissions(temporary_, old.permissions(), error);
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (!is_committed_) unlink(temporary_.c_str());
}

std::uintmax_t OutputFile::free_bytes() const {
  std::error_code error;
  const fs::space_info space = fs::space(temporary_, error);
  // Some network file systems report no size at all.
  return error || space.capacity == 0 ? std::numeric_limits<std::uintmax_t>::max()
                                      : space.available;
}

void OutputFile::write(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), file_) != bytes.size()) fail_with_errno();
}

void OutputFile::rewind() {
  if (std::fseek(file_, 0, SEEK_SET) != 0) fail_with_errno();
}

void OutputFile::sync() {
  if (std::fflush(file_) != 0) fail_with_errno();
  // EINVAL is from a file system that has no such thing.
  if (fsync(fileno(file_)) != 0 && errno != EINVAL) fail_with_errno();
}

void OutputFile::commit() {
  if (std::fclose(std::exchange(file_, nullptr)) != 0) fail_with_errno();
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno();
  is_committed_ = true;
}

void OutputFile::fail_with_errno() const {
  const std::error_code cause(errno, std::generic_category());
  throw WriteError(join(printable(name_.string()), ": cannot write: ", cause.message()), cause);
}

}  // namespace mortree::io::detail
