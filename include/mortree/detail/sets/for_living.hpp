#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <mortree/detail/sets/field_storage.hpp>
#include <mortree/for_each.hpp>

namespace mortree::detail {

/// Calls `function` for the rows in use, or for those of them in one state.
template <class Function>
struct ForLiving {
  const Index* size;
  const std::uint8_t* states;  ///< Each row's state, or null to take rows in any state.
  std::uint8_t state;
  Function function;

  MORTREE_ANY_CALLBACK
  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (i < *size && (states == nullptr || states[i] == state)) function(i);
  }
};

/// On the GPU only the device knows the size, so every row of the capacity gets a thread.
template <class Backend, class Function>
void for_living(const Backend& backend, const FieldStorage<Backend>& fields,
                const ForLiving<Function>& living) {
  if constexpr (std::is_same_v<Backend, Cpu>) {
    for_each(backend, static_cast<std::size_t>(*living.size), living);
    fields.faults().throw_own();
  } else {
    for_each(backend, fields.capacity(), living);
  }
}

}  // namespace mortree::detail
