#pragma once

#include <filesystem>
#include <new>
#include <string>

#include "io/text.hpp"

namespace mortree::io::detail {

/// Runs `work`, and puts the file's name in front of its errors.
template <class Work>
auto naming_file(const std::filesystem::path& path, const Work& work) {
  try {
    return work();
  } catch (const InputError& error) {
    fail(printable(path.string()), ": ", error.what());
  } catch (const std::bad_alloc&) {
    fail(printable(path.string()), ": the file does not fit in memory");
  }
}

// The errors of these two leave the file's name to the caller.

void require_regular_file(const std::filesystem::path& path);

/// The whole file. Fails if it is empty.
std::string read_bytes(const std::filesystem::path& path);

}  // namespace mortree::io::detail
