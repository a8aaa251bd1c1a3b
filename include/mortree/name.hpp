#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <mortree/config.hpp>

namespace mortree {

/// What a kernel calls an attribute, a constant, an array or a state. A string literal converts to
/// one, and the compiler reduces it to its hash.
class Name {
 public:
  static constexpr std::size_t max_length = 59;

  Name() = default;

  template <std::size_t N>
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE constexpr Name(const char (&text)[N])
      : Name(text, std::make_index_sequence<N - 1>{}) {
    static_assert(N - 1 <= max_length, "a name has at most 59 bytes");
  }

  /// For a name that is known only at run time: make it on the host, and pass it to the kernel.
  explicit Name(std::string_view text);

  MORTREE_HOST_DEVICE constexpr std::uint32_t hash() const { return hash_; }
  std::string_view text() const { return text_; }

 private:
  // A fold and not a loop, which a compiler would be free to keep.
  template <std::size_t... K>
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE constexpr Name(const char* text,
                                                          std::index_sequence<K...> /*positions*/) {
    static_cast<void>(((text[K] != 0 && (add(K, text[K]), true)) && ...));
  }

  /// One step of FNV-1a.
  MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE constexpr void add(std::size_t position, char letter) {
    hash_ = (hash_ ^ static_cast<unsigned char>(letter)) * 16777619U;
    text_[position] = letter;
  }

  std::uint32_t hash_ = 2166136261U;
  // By value, because a pointer to the text would be of no use on the other side of a launch.
  char text_[max_length + 1] = {};
};

}  // namespace mortree
