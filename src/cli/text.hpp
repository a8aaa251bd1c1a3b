#pragma once

#include <filesystem>

#include "io/text.hpp"

// The command words its messages as the file readers do.
namespace mortree::cli {

using io::detail::fail;
using io::detail::join;
using io::detail::printable;
using io::detail::quote;
using io::detail::to_lower;

inline std::string extension_of(const std::string& name) {
  return to_lower(std::filesystem::path(name).extension().string());
}

/// Passes on the name of an output that has only one format.
inline std::string with_extension(const std::string& name, const char* expected) {
  if (extension_of(name) == expected) return name;
  fail(name, ": cannot write the extension ", quote(extension_of(name)), "; expected ", expected);
}

}  // namespace mortree::cli
