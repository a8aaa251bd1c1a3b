#include "core/sort.hpp"

#include <cub/device/device_radix_sort.cuh>

#include "core/cub_call.hpp"

namespace mortree::detail {

namespace {

using Keys = cub::DoubleBuffer<std::uint32_t>;
using Ids = cub::DoubleBuffer<Index>;

/// CUB's tiles are sized for throughput, and leave most of the GPU idle on fewer keys than this.
constexpr Index most_for_small_tiles = 400000;

// CUB's tuning interface changes between releases, so this is used only where it was measured.
#if CUB_VERSION / 100 == 3000
#define MORTREE_SORT_HAS_SMALL_TILES

struct SmallTiles {
  using Usual = cub::detail::radix::policy_hub<std::uint32_t, Index, unsigned>::Policy800;

  struct MaxPolicy : cub::ChainedPolicy<500, MaxPolicy, MaxPolicy> {
    // NOLINTBEGIN(readability-identifier-naming): CUB's names.
    static constexpr bool ONESWEEP = true;
    static constexpr int ONESWEEP_RADIX_BITS = 8;
    // NOLINTEND(readability-identifier-naming)
    using OnesweepPolicy = cub::AgentRadixSortOnesweepPolicy<
        384, 8, std::uint32_t, 1, cub::RADIX_RANK_MATCH_EARLY_COUNTS_ANY,
        cub::BLOCK_SCAN_RAKING_MEMOIZE, cub::RADIX_SORT_STORE_DIRECT, ONESWEEP_RADIX_BITS>;
    using HistogramPolicy = Usual::HistogramPolicy;
    using ExclusiveSumPolicy = Usual::ExclusiveSumPolicy;
    using SingleTilePolicy = Usual::SingleTilePolicy;
  };
};
#endif

cudaError_t cub_sort(void* temporary, std::size_t& bytes, Keys& keys, Ids& ids, Index count,
                     int bits, cudaStream_t stream) {
#ifdef MORTREE_SORT_HAS_SMALL_TILES
  if (count <= most_for_small_tiles) {
    using Sort = cub::DispatchRadixSort<cub::SortOrder::Ascending, std::uint32_t, Index, unsigned,
                                        cub::detail::identity_decomposer_t, SmallTiles>;
    return Sort::Dispatch(temporary, bytes, keys, ids, static_cast<unsigned>(count), 0, bits,
                          /*is_overwrite_okay=*/true, stream);
  }
#endif
  return cub::DeviceRadixSort::SortPairs(temporary, bytes, keys, ids, count, 0, bits, stream);
}

std::size_t sort_bytes(const Cuda& backend, Index count) {
  Keys keys;
  Ids ids;
  std::size_t bytes = 0;
  check_cuda(cub_sort(nullptr, bytes, keys, ids, count, 32, stream_of(backend)), "sizing the sort");
  return bytes;
}

}  // namespace

KeyedIds<std::uint32_t> sort_by_key(const Cuda& backend, KeyedIds<std::uint32_t> pairs, Index count,
                                    int bits) {
  if (count == 0) return pairs;
  Keys keys(pairs.keys, pairs.spare_keys);
  Ids ids(pairs.ids, pairs.spare_ids);
  run_cub(backend, "sorting", [&](void* temporary, std::size_t& bytes) {
    return cub_sort(temporary, bytes, keys, ids, count, bits, stream_of(backend));
  });
  return {keys.Current(), ids.Current(), keys.Alternate(), ids.Alternate()};
}

bool has_room_to_sort(const Cuda& backend, std::size_t count) {
  return may_allocate(backend) ||
         Access::workspace(backend).holds(Scratch::primitive,
                                          sort_bytes(backend, static_cast<Index>(count)));
}

void reserve_primitives(const Cuda& backend, Index count) {
  // Scans and compactions keep a few words for each tile of a thousand items or more.
  std::size_t most = 65536 + static_cast<std::size_t>(count) / 16;
  // A smaller input, in smaller tiles, may need more.
  for (const Index size : {count, std::min(count, most_for_small_tiles)}) {
    most = std::max(most, sort_bytes(backend, size));
  }
  scratch(backend, Scratch::primitive, most);
}

}  // namespace mortree::detail
