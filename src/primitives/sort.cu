#include "primitives/sort.hpp"

#include <cub/device/device_radix_sort.cuh>

#include "primitives/cub_call.hpp"

namespace mortree::detail {

Pairs<std::uint32_t> sort_pairs(const Cuda& backend, Pairs<std::uint32_t> pairs, Index count,
                                int bits) {
  if (count == 0) return pairs;
  cub::DoubleBuffer<std::uint32_t> keys(pairs.keys, pairs.spare_keys);
  cub::DoubleBuffer<Index> ids(pairs.ids, pairs.spare_ids);
  run_cub(backend, "sorting", [&](void* temporary, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(temporary, bytes, keys, ids, count, 0, bits,
                                           backend.stream());
  });
  return {keys.Current(), ids.Current(), keys.Alternate(), ids.Alternate()};
}

void reserve_primitives(const Cuda& backend, Index count) {
  cub::DoubleBuffer<std::uint32_t> keys;
  cub::DoubleBuffer<Index> ids;
  std::size_t sort_bytes = 0;
  check_cuda(cub::DeviceRadixSort::SortPairs(nullptr, sort_bytes, keys, ids, count, 0, 32,
                                             backend.stream()),
             "sizing the sort");
  // Scans and compactions keep a few words for each tile of a thousand items or more.
  const std::size_t tile_bytes = 65536 + static_cast<std::size_t>(count) / 16;
  scratch(backend, Scratch::primitive, std::max(sort_bytes, tile_bytes));
}

}  // namespace mortree::detail
