#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

// Numbers from bytes, whatever the byte order of this machine.
namespace mortree::io::detail {

enum class ByteOrder { little, big };

enum class ScalarKind { signed_integer, unsigned_integer, real };

/// An integer of 1, 2, 4 or 8 bytes, or a real of 4 or 8.
struct ScalarType {
  ScalarKind kind = ScalarKind::real;
  std::size_t size = 4;
};

inline std::uint64_t read_unsigned(const char* bytes, std::size_t size, ByteOrder order) {
  std::uint64_t bits = 0;
  for (std::size_t i = 0; i < size; ++i) {
    const std::size_t position = order == ByteOrder::big ? i : size - 1 - i;
    bits = bits << 8 | static_cast<unsigned char>(bytes[position]);
  }
  return bits;
}

template <class To, class From>
To from_bits(From bits) {
  static_assert(sizeof(To) == sizeof(From));
  To value;
  std::memcpy(&value, &bits, sizeof value);
  return value;
}

inline double read_scalar(const char* bytes, ScalarType type, ByteOrder order) {
  if (type.kind == ScalarKind::real) {
    // Constant sizes let the compiler turn each loop into one load.
    if (type.size == 8) return from_bits<double>(read_unsigned(bytes, 8, order));
    return from_bits<float>(static_cast<std::uint32_t>(read_unsigned(bytes, 4, order)));
  }
  const std::uint64_t bits = read_unsigned(bytes, type.size, order);
  if (type.kind == ScalarKind::unsigned_integer) return static_cast<double>(bits);
  const std::uint64_t sign_bit = std::uint64_t{1} << (8 * type.size - 1);
  return static_cast<double>(from_bits<std::int64_t>((bits ^ sign_bit) - sign_bit));
}

}  // namespace mortree::io::detail
