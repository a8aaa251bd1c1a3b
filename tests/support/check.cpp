#include "support/check.hpp"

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

std::vector<Index> first_ids(std::size_t count) {
  std::vector<Index> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

}  // namespace mortree::test
