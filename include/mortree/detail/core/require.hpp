#pragma once

#include <cstddef>

#include <mortree/error.hpp>

// Argument checks. Each throws InputError.
namespace mortree::detail {

/// Refuses a `count` of `what` that would not fit an Index.
Index checked_count(std::size_t count, const char* what);

void require_size(const char* what, std::size_t size, std::size_t expected);
void require_at_least(const char* what, std::size_t size, std::size_t needed);
void require_apart(const void* input, std::size_t input_bytes, const void* output,
                   std::size_t output_bytes);

}  // namespace mortree::detail
