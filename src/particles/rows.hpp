#pragma once

#include <mortree/detail/field_table.hpp>
#include <mortree/for_each.hpp>

// Reordering attributes. Rows go out to scratch and back, and not to a second set of arrays, so
// that every pointer to an attribute stays good in a captured graph.
namespace mortree::detail {

struct RowMove {
  FieldTable* table;
  Index first, last;   ///< The range of attributes.
  const Index* count;  ///< Of rows.
  std::size_t most;    ///< What `count` cannot exceed.
  /// Laid out as the attributes are.
  unsigned char* stage;

  MORTREE_HOST_DEVICE unsigned char* staged(const FieldEntry& entry) const {
    return stage + (entry.place - table->entries[0].place) * field_unit;
  }
};

/// Row i of the stage becomes row `origins[i]` of the attributes.
void gather_rows(const Cpu& backend, const RowMove& move, const Index* origins);

/// Copies the stage over the attributes.
void restore_rows(const Cpu& backend, const RowMove& move);

/// `for_each` up to a count in the back end's memory.
template <class Function>
void for_each_below(const Cpu& backend, const Index* count, const Function& function) {
  for_each_chunk(backend, static_cast<std::size_t>(*count), 4096,
                 [&](std::size_t begin, std::size_t end) {
                   for (std::size_t i = begin; i < end; ++i) function(static_cast<Index>(i));
                 });
}

#ifdef MORTREE_HAS_CUDA
void gather_rows(const Cuda& backend, const RowMove& move, const Index* origins);
void restore_rows(const Cuda& backend, const RowMove& move);
#endif

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)
template <class Function>
__global__ void __launch_bounds__(256)
    for_each_below_kernel(const Index* count, Function function) {
  const auto end = static_cast<unsigned>(*count);
  for (unsigned i = blockIdx.x * 256 + threadIdx.x; i < end; i += gridDim.x * 256) {
    function(static_cast<Index>(i));
  }
}

template <class Function>
void for_each_below(const Cuda& backend, const Index* count, const Function& function) {
  const auto blocks = static_cast<unsigned>(8 * Access::multiprocessors(backend));
  for_each_below_kernel<<<blocks, 256, 0, backend.stream()>>>(count, function);
  check_launch("for_each_below");
}
#endif

template <class Backend>
void move_rows(const Backend& backend, const RowMove& move, const Index* origins) {
  gather_rows(backend, move, origins);
  restore_rows(backend, move);
}

}  // namespace mortree::detail
