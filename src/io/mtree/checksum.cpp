#include "io/mtree/checksum.hpp"

#include <array>
#include <cstddef>

// CRC-32 by table, 16 bytes at a time. A remainder is linear in the message. So once the remainder
// so far is folded into the first four bytes, the next one is the exclusive or of what each of the
// 16 leaves by itself. 0xEDB88320 is the polynomial, with its bits reversed.
namespace mortree::io::detail {
namespace {

constexpr std::size_t stride = 16;

/// Entry [k][b] is what byte b leaves after k more bytes, so a stride's look-ups are independent.
constexpr auto tables = [] {
  std::array<std::array<std::uint32_t, 256>, stride> result{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t rest = byte;
    for (auto& table : result) {
      for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest % 2 != 0 ? 0xEDB88320 : 0);
      table[byte] = rest;
    }
  }
  return result;
}();

}  // namespace

std::uint32_t checksum(std::string_view bytes, std::uint32_t so_far) {
  std::uint32_t rest = ~so_far;
  for (; bytes.size() >= stride; bytes.remove_prefix(stride)) {
    std::uint32_t next = 0;
    for (std::size_t i = 0; i < stride; ++i) {
      const std::uint32_t carried = i < 4 ? rest >> 8 * i & 0xFF : 0;
      next ^= tables[stride - 1 - i][static_cast<unsigned char>(bytes[i]) ^ carried];
    }
    rest = next;
  }
  for (const char byte : bytes) {
    rest = rest >> 8 ^ tables[0][(rest ^ static_cast<unsigned char>(byte)) & 0xFF];
  }
  return ~rest;
}

}  // namespace mortree::io::detail
