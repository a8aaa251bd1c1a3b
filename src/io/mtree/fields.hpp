#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <mortree/cell.hpp>

#include "io/text.hpp"

// The little-endian numbers of a .mtree file. Every field names the type that it has there.
namespace mortree::io::detail {

using U8 = std::uint8_t;
using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;

/// Copies Words from this machine's byte order to little-endian, or back.
template <class Word>
void copy_words(void* to, const void* from, std::size_t bytes) {
  static_assert(std::is_arithmetic_v<Word>);
  if (bytes == 0) return;
  std::memcpy(to, from, bytes);
  if constexpr (__BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__) {
    auto* first = static_cast<char*>(to);
    for (char* word = first; word < first + bytes; word += sizeof(Word)) {
      std::reverse(word, word + sizeof(Word));
    }
  }
}

/// Appends each value as a Word.
template <class Word, class... Values>
void put(std::string& bytes, Values... values) {
  const Word words[] = {static_cast<Word>(values)...};
  char encoded[sizeof(words)];
  copy_words<Word>(encoded, words, sizeof(words));
  bytes.append(encoded, sizeof(encoded));
}

/// The bytes of an array. An Element must be made of Words and nothing else, as a Vec is.
template <class Word, class Element>
std::string encode_array(const std::vector<Element>& elements) {
  std::string bytes(elements.size() * sizeof(Element), '\0');
  copy_words<Word>(bytes.data(), elements.data(), bytes.size());
  return bytes;
}

template <class Word, class Element = Word>
std::vector<Element> decode_array(std::string_view bytes) {
  std::vector<Element> elements(bytes.size() / sizeof(Element));
  copy_words<Word>(elements.data(), bytes.data(), elements.size() * sizeof(Element));
  return elements;
}

template <class... Parts>
[[noreturn]] void fail_invalid(const Parts&... parts) {
  fail("the file is invalid: ", parts...);
}

/// Hands out a section's fields in turn.
class Fields {
 public:
  explicit Fields(std::string bytes) : bytes_(std::move(bytes)) {}

  bool is_at_end() const { return used_ == bytes_.size(); }

  std::string_view take_bytes(std::size_t size) {
    if (size > bytes_.size() - used_) fail_invalid("a field runs past the end of its section");
    used_ += size;
    return {bytes_.data() + used_ - size, size};
  }

  template <class Word, class Element = Word>
  Element take() {
    Element element;
    copy_words<Word>(&element, take_bytes(sizeof(Element)).data(), sizeof(Element));
    return element;
  }

  /// A U32 that must lie from `least` to `most`.
  Index take_within(const char* what, Index least = 0, Index most = max_count) {
    const std::int64_t value = take<U32>();
    if (value < least || value > most) {
      fail_invalid(what, " is ", value, ", and not from ", least, " to ", most);
    }
    return static_cast<Index>(value);
  }

 private:
  std::string bytes_;
  std::size_t used_ = 0;
};

template <class T, int D>
inline constexpr std::size_t cell_bytes = sizeof(T) * D* D + sizeof(U32);

template <class T, int D>
void put_cell(std::string& bytes, const Cell<T, D>& cell) {
  U32 periodic = 0;
  for (int axis = 0; axis < D; ++axis) {
    for (int along = 0; along < D; ++along) put<T>(bytes, cell.vectors[axis][along]);
    periodic |= cell.periodic[axis] ? 1U << axis : 0;
  }
  put<U32>(bytes, periodic);
}

template <class T, int D>
Cell<T, D> take_cell(Fields& fields) {
  Cell<T, D> cell{};
  for (Vec<T, D>& vector : cell.vectors) vector = fields.take<T, Vec<T, D>>();
  const Index periodic = fields.take_within("a cell's set of periodic axes", 0, (1 << D) - 1);
  for (int axis = 0; axis < D; ++axis) cell.periodic[axis] = (periodic >> axis & 1) != 0;
  return cell;
}

}  // namespace mortree::io::detail
