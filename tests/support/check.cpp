#include "support/check.hpp"

#include <cstdlib>
#include <filesystem>
#include <numeric>

namespace mortree::test {

std::string describe_sizes(std::size_t found, std::size_t expected) {
  return std::to_string(found) + " elements, not " + std::to_string(expected);
}

std::string describe_mismatch(std::ptrdiff_t position, const std::string& found,
                              const std::string& expected) {
  return "element " + std::to_string(position) + " is " + found + ", not " + expected;
}

std::string unless_mentions(const std::exception& error, const char* text) {
  const std::string message = error.what();
  return message.find(text) != std::string::npos ? "" : "the message is: " + message;
}

const char* folder_named_by(const char* variable) {
  const char* const folder = std::getenv(variable);
  std::error_code ignored;
  return folder != nullptr && std::filesystem::is_directory(folder, ignored) ? folder : nullptr;
}

std::vector<Index> first_ids(std::size_t count) {
  std::vector<Index> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

}  // namespace mortree::test
