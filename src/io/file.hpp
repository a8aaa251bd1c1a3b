#pragma once

#include <filesystem>
#include <string>

// The errors of these two leave the file's name to the caller.
namespace mortree::io::detail {

void require_regular_file(const std::filesystem::path& path);

/// Fails if the file is empty.
std::string read_bytes(const std::filesystem::path& path);

}  // namespace mortree::io::detail
