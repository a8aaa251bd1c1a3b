#pragma once

#include <mortree/detail/neighbors/cell_list_search.hpp>
#include <mortree/detail/neighbors/list_kernels.cuh>

// The GPU's passes over the pairs from a cell list, with a thread for each row.
//
// Threads take the points in the order of their bins, so a warp reads nearly the same candidates.
// The warp fills its rows in step, through a RowWriter. Lone threads count, and fill capped rows.
// All find the same pairs in the same order as `CellListSearch::run`. With no filter, the library
// has faster kernels of its own for counts and bare ids.
namespace mortree::detail {

/// The blocks on a multiprocessor, for launch bounds. Doubles need many more registers.
template <class T>
constexpr int cell_list_blocks(int in_float) {
  return card::resident_blocks(sizeof(T) == 4 ? in_float : 6, 32 * query_block_warps);
}

__device__ inline std::size_t cell_list_item() { return blockIdx.x * blockDim.x + threadIdx.x; }

/// Fills rows that have a filter, or more than ids. IsPlain drops the code for cells and batches.
template <bool IsPlain, class T, int D, class Filter>
__global__ void __launch_bounds__(32 * query_block_warps, cell_list_blocks<T>(10))
    fill_cell_list_rows(CellListSearch<T, D> search, Filter filter, ListPass<T, D, Device> pass) {
  using Writer = RowWriter<CellListSearch<T, D>, false>;
  __shared__ typename Writer::Stage stages[query_block_warps];
  if constexpr (IsPlain) {
    search.make_plain();
    search.list.order = nullptr;
  }
  Ball<T, D> ball = search.ball(cell_list_item());
  Writer writer(stages[threadIdx.x / 32], search, pass, ball);
  search.for_each_word(
      ball, filter, [](bool holds) { return any_lane(holds); },
      [&](Index first, std::uint32_t listed, const Steps<D>& steps) {
        for (; any_lane(listed != 0); listed &= listed - 1) {
          writer.append(listed != 0, first + lowest_bit(listed), steps);
        }
      });
  writer.finish();
}

template <class T, int D, class Filter>
void run_pass(const Cuda& backend, const CellListSearch<T, D>& search, const Filter& filter,
              const ListPass<T, D, Device>& pass) {
  const std::size_t rows = search.size();
  if (!pass.fills() || pass.ranked != nullptr) return run_rows_alone(backend, search, filter, pass);
  launch_warps(backend, fill_cell_list_rows<false, T, D, Filter>, rows, search, filter, pass);
}

}  // namespace mortree::detail
