#pragma once

#include <cstdint>
#include <string_view>

namespace mortree::io::detail {

/// The CRC-32 of zlib and PNG. `so_far` is that of the bytes before these.
std::uint32_t checksum(std::string_view bytes, std::uint32_t so_far = 0);

}  // namespace mortree::io::detail
