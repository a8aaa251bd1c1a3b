#include <mortree/detail/core/require.hpp>

#include <cstdint>
#include <string>

namespace mortree::detail {

Index checked_count(std::size_t count, const char* what) {
  if (count > static_cast<std::size_t>(max_count)) {
    throw InputError(std::to_string(count) + " " + what + " are past the limit of " +
                     std::to_string(max_count));
  }
  return static_cast<Index>(count);
}

void require_size(const char* what, std::size_t size, std::size_t expected) {
  if (size == expected) return;
  throw InputError(std::string(what) + " has " + std::to_string(size) + " elements, but needs " +
                   std::to_string(expected));
}

void require_at_least(const char* what, std::size_t size, std::size_t needed) {
  if (size < needed) require_size(what, size, needed);
}

void require_apart(const void* input, std::size_t input_bytes, const void* output,
                   std::size_t output_bytes) {
  const auto from = reinterpret_cast<std::uintptr_t>(input);
  const auto to = reinterpret_cast<std::uintptr_t>(output);
  if (from < to + output_bytes && to < from + input_bytes) {
    throw InputError("the output overlaps the input");
  }
}

}  // namespace mortree::detail
