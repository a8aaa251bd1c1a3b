#include "output_file.hpp"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <limits>
#include <random>
#include <utility>

#include "text.hpp"

namespace mortree::cli {
namespace {

namespace fs = std::filesystem;

// A signal handler can reach nothing but a global.
std::atomic<const char*> unfinished_file{nullptr};

void remove_and_end(int signal) {
  if (const char* const path = unfinished_file.load()) unlink(path);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void remove_on_interrupt(const char* path) {
  unfinished_file = path;
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    // A signal that nohup or the shell has set aside stays so.
    if (std::signal(signal, remove_and_end) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace

OutputFile::OutputFile(std::string name, const std::vector<std::string>& inputs)
    : name_(std::move(name)) {
  std::error_code error;
  for (const std::string& input : inputs) {
    if (fs::equivalent(name_, input, error)) fail(name_, ": the output would overwrite an input");
  }

  // Resolving links replaces the file that one points to, and not the link.
  target_ = fs::weakly_canonical(name_, error);
  if (error) fail(name_, ": cannot write: ", error.message());
  const fs::file_status old = fs::status(target_, error);
  if (fs::exists(old)) {
    if (!fs::is_regular_file(old)) fail(name_, ": cannot write: it is not a regular file");
    if (access(target_.c_str(), W_OK) != 0) fail_with_errno();
  }

  temporary_ = target_.parent_path() / join(".mortree-", std::random_device{}(), ".tmp");
  file_ = std::fopen(temporary_.c_str(), "wbx");
  if (file_ == nullptr) fail_with_errno();
  remove_on_interrupt(temporary_.c_str());
  if (fs::exists(old)) fs::permissions(temporary_, old.permissions(), error);
}

OutputFile::~OutputFile() {
  if (file_ != nullptr) std::fclose(file_);
  if (unfinished_file.exchange(nullptr) != nullptr) unlink(temporary_.c_str());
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

void OutputFile::commit() {
  if (std::fclose(std::exchange(file_, nullptr)) != 0) fail_with_errno();
  if (std::rename(temporary_.c_str(), target_.c_str()) != 0) fail_with_errno();
  unfinished_file = nullptr;
}

void OutputFile::fail_with_errno() const {
  throw Error(join(name_, ": cannot write: ", std::strerror(errno)));
}

}  // namespace mortree::cli
