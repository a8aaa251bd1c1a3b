#pragma once

#include <cstddef>

#include <mortree/backend.hpp>
#include <mortree/detail/core/loops.hpp>

namespace mortree {

/// Calls `function(i)` in parallel for each Index i in [0, count). On the GPU, nvcc must compile
/// the calling file.
template <class Backend, class Function>
void for_each(const Backend& backend, std::size_t count, const Function& function) {
  const detail::ProfileRange range("for_each");
  detail::checked_count(count, "iterations");
  detail::run_loop(backend, count, function);
}

}  // namespace mortree
