#pragma once

#include <cub/block/block_radix_sort.cuh>

#include <mortree/block_scan.hpp>

#include "tree/block_merge.cuh"
#include "tree/work_queue.cuh"

// New keys for a range whose old ones are all equal. A block does a small range alone, in shared
// memory. A large one is cut into chunks, and takes one pass of a counting sort through the queue:
//
// 1. measure: each chunk bounds its centres, and the last to finish makes the range's KeyGrid;
// 2. count: each chunk writes its new keys aside and counts them, and the last scans the counts;
// 3. scatter: each chunk sorts its tiles, and writes them to their places.
//
// The last chunk to finish a step pushes the next, so no block waits for another. Both sorts are
// stable, so the order is the CPU's.
namespace mortree::detail {

inline constexpr int split_threads = 256;
inline constexpr int keys_per_thread = small_range / split_threads;
inline constexpr int digit_count = 1 << large_rekey_bits;
static_assert(digit_count == split_threads, "each thread looks after one digit");

/// Bounds the table that the last block scans alone.
inline constexpr Index most_chunks = 512;

template <class T>
struct ChunkRecord {
  Box<T, 3> box;
  Index digits[digit_count];  ///< First its own counts, then those of all chunks before it.
};

template <class T>
struct RangeRecord {
  KeyGrid<T> grid;
  Index arrivals;
};

/// Records are found by position: live ranges never overlap, and each is longer than
/// `small_range`.
template <class T>
struct RekeyTables {
  RangeRecord<T>* ranges;
  ChunkRecord<T>* chunks;

  static RekeyTables lay_out(Arena& arena, std::size_t size) {
    const std::size_t tiles = size / small_range + 1;
    return {arena.take<RangeRecord<T>>(tiles), arena.take<ChunkRecord<T>>(2 * tiles)};
  }
};

using TileSort = cub::BlockRadixSort<std::uint32_t, split_threads, keys_per_thread>;

struct RekeyShared {
  TileSort::TempStorage sort;
  Index ids[small_range];
  Index digits[digit_count];
};

template <class T>
class Rekeyer {
 public:
  /// `keys` is shared memory for `small_range` keys.
  __device__ Rekeyer(const SplitJob<std::uint32_t, T>& job, const SplitTask& task,
                     std::uint32_t* keys, RekeyShared& shared)
      : job_(job), task_(task), keys_(keys), shared_(shared) {}

  /// Leaves the new keys in `keys` too. Returns false if they would not separate the range.
  __device__ bool rekey_small() const {
    __shared__ KeyGrid<T> grid;
    const Index size = task_.size();
    const Tile tile = gather(task_.begin, size);
    const Box<T, 3> box = block_merge<split_threads>(tile.bounds());
    if (thread() == 0) grid = KeyGrid<T>(box, small_rekey_bits);
    __syncthreads();
    if (!grid.separates()) return false;

    for_each_item(size, [&](int k, Index i) {
      keys_[i] = grid.key(tile.centers[k]);
      shared_.ids[i] = tile.ids[k];
    });
    sort_tile(size, small_rekey_bits, [&](Index i, std::uint32_t key, Index id) {
      job_.pairs.keys[task_.begin + i] = keys_[i] = key;
      job_.pairs.ids[task_.begin + i] = id;
    });
    return true;
  }

  /// Returns the task that this block goes on with, if any.
  __device__ SplitTask run_step(const WorkQueue& queue, const RekeyTables<T>& tables) const {
    RangeRecord<T>& range = tables.ranges[task_.begin / small_range];
    SplitTask next = task_;
    next.chunk = 0;
    if (task_.step == Step::start_rekey) {
      if (thread() == 0) range.arrivals = 0;
      next.step = Step::measure;
    } else if (task_.step == Step::measure) {
      measure_chunk(record(tables, task_.chunk));
      if (!is_last_chunk(range)) return {};
      next.keys_are_final = !make_grid(tables, range);
      next.step = next.keys_are_final ? Step::split : Step::count;
    } else if (task_.step == Step::count) {
      count_chunk(range.grid, record(tables, task_.chunk));
      if (!is_last_chunk(range)) return {};
      scan_chunks(tables);
      next.step = Step::scatter;
    } else {
      scatter_chunk(tables);
      if (!is_last_chunk(range)) return {};
      next.step = Step::split;
    }
    if (next.step != Step::split) push_later_chunks(queue, next);
    return next;
  }

 private:
  static constexpr int position_bits = 12;
  static_assert(small_range <= 1 << position_bits && small_rekey_bits + position_bits <= 32);

  /// This thread's share of up to `small_range` primitives.
  struct Tile {
    Index ids[keys_per_thread];
    Vec<T, 3> centers[keys_per_thread];

    __device__ Box<T, 3> bounds() const {
      auto box = Box<T, 3>::empty();
#pragma unroll
      for (const Vec<T, 3>& center : centers) box = merged(box, mortree::bounds(center));
      return box;
    }
  };

  __device__ static int thread() { return static_cast<int>(threadIdx.x); }

  template <class Work>
  __device__ static void for_each_item(Index size, const Work& work) {
#pragma unroll
    for (int k = 0; k < keys_per_thread; ++k) {
      const Index i = k * split_threads + thread();
      if (i < size) work(k, i);
    }
  }

  /// Places past the end repeat the last primitive, which changes no bounds.
  __device__ Tile gather(Index begin, Index size) const {
    Tile tile;
#pragma unroll
    for (int k = 0; k < keys_per_thread; ++k) {
      tile.ids[k] = job_.pairs.ids[begin + lesser(k * split_threads + thread(), size - 1)];
    }
#pragma unroll
    for (int k = 0; k < keys_per_thread; ++k) tile.centers[k] = job_.centers[tile.ids[k]];
    return tile;
  }

  /// Sorts the keys and ids in shared memory, stably, and calls `put(rank, key, id)`.
  template <class Put>
  __device__ void sort_tile(Index size, int bits, const Put& put) const {
    __syncthreads();
    // A key carries its position in its low bits, so the sort moves one word an item.
    std::uint32_t packed[keys_per_thread];
#pragma unroll
    for (int k = 0; k < keys_per_thread; ++k) {
      const Index i = thread() * keys_per_thread + k;
      packed[k] = i < size ? keys_[i] << position_bits | static_cast<std::uint32_t>(i) : dead_key;
    }
    TileSort(shared_.sort).SortBlockedToStriped(packed, position_bits, position_bits + bits);
    for_each_item(size, [&](int k, Index rank) {
      put(rank, packed[k] >> position_bits, shared_.ids[packed[k] % (1U << position_bits)]);
    });
    __syncthreads();
  }

  __device__ Index chunk_length() const {
    return ((task_.size() - 1) / (small_range * most_chunks) + 1) * small_range;
  }
  __device__ Index chunk_count() const { return (task_.size() - 1) / chunk_length() + 1; }

  /// A range's first chunk may start in the same tile as the last chunk of the range before it.
  __device__ ChunkRecord<T>& record(const RekeyTables<T>& tables, Index chunk) const {
    const Index tile = task_.begin / small_range + chunk * (chunk_length() / small_range);
    return tables.chunks[2 * tile + (chunk == 0 ? 1 : 0)];
  }

  template <class Work>
  __device__ void for_each_tile(const Work& work) const {
    const Index begin = task_.begin + task_.chunk * chunk_length();
    const Index length = lesser(chunk_length(), task_.end - begin);
    for (Index done = 0; done < length; done += small_range) {
      work(begin + done, lesser(Index{small_range}, length - done));
    }
  }

  __device__ bool is_last_chunk(RangeRecord<T>& range) const {
    __syncthreads();
    const bool is_last = thread() == 0 && arrive(&range.arrivals) == chunk_count() - 1;
    if (is_last) range.arrivals = 0;
    return __syncthreads_or(is_last) != 0;
  }

  __device__ void push_later_chunks(const WorkQueue& queue, SplitTask task) const {
    const Index chunks = chunk_count();
    __shared__ unsigned first_ticket;
    if (thread() == 0) first_ticket = queue.claim(static_cast<unsigned>(chunks - 1));
    __syncthreads();
    for (Index chunk = 1 + thread(); chunk < chunks; chunk += split_threads) {
      task.chunk = static_cast<std::uint16_t>(chunk);
      queue.push(first_ticket + static_cast<unsigned>(chunk - 1), task);
    }
  }

  __device__ void measure_chunk(ChunkRecord<T>& chunk) const {
    auto box = Box<T, 3>::empty();
    for_each_tile(
        [&](Index begin, Index size) { box = merged(box, gather(begin, size).bounds()); });
    box = block_merge<split_threads>(box);
    if (thread() == 0) chunk.box = box;
  }

  __device__ bool make_grid(const RekeyTables<T>& tables, RangeRecord<T>& range) const {
    auto box = Box<T, 3>::empty();
    for (Index chunk = thread(); chunk < chunk_count(); chunk += split_threads) {
      box = merged(box, record(tables, chunk).box);
    }
    box = block_merge<split_threads>(box);
    bool separates = false;
    if (thread() == 0) {
      const KeyGrid<T> grid(box, large_rekey_bits);
      range.grid = grid;
      separates = grid.separates();
    }
    return __syncthreads_or(separates) != 0;
  }

  __device__ void count_chunk(const KeyGrid<T>& range_grid, ChunkRecord<T>& chunk) const {
    __shared__ KeyGrid<T> grid;
    if (thread() == 0) grid = range_grid;
    shared_.digits[thread()] = 0;
    __syncthreads();
    for_each_tile([&](Index begin, Index size) {
      const Tile tile = gather(begin, size);
      for_each_item(size, [&](int k, Index i) {
        const std::uint32_t key = grid.key(tile.centers[k]);
        job_.pairs.spare_keys[begin + i] = key;
        job_.pairs.spare_ids[begin + i] = tile.ids[k];
        atomicAdd(&shared_.digits[key], 1);
      });
    });
    __syncthreads();
    chunk.digits[thread()] = shared_.digits[thread()];
  }

  /// Nothing comes before the first chunk, so its record takes where each digit starts instead.
  __device__ void scan_chunks(const RekeyTables<T>& tables) const {
    constexpr int reads_in_flight = 8;
    const Index chunks = chunk_count();
    Index sum = 0;
    for (Index first = 0; first < chunks; first += reads_in_flight) {
      Index counts[reads_in_flight];
#pragma unroll
      for (int k = 0; k < reads_in_flight; ++k) {
        counts[k] = first + k < chunks ? record(tables, first + k).digits[thread()] : 0;
      }
#pragma unroll
      for (int k = 0; k < reads_in_flight; ++k) {
        if (first + k < chunks) record(tables, first + k).digits[thread()] = sum;
        sum += counts[k];
      }
    }
    record(tables, 0).digits[thread()] = task_.begin + block_scan<split_threads>(sum).exclusive;
  }

  __device__ void scatter_chunk(const RekeyTables<T>& tables) const {
    Index next = record(tables, 0).digits[thread()];
    if (task_.chunk > 0) next += record(tables, task_.chunk).digits[thread()];
    for_each_tile([&](Index begin, Index size) {
      shared_.digits[thread()] = 0;
      __syncthreads();
      for_each_item(size, [&](int, Index i) {
        keys_[i] = job_.pairs.spare_keys[begin + i];
        shared_.ids[i] = job_.pairs.spare_ids[begin + i];
      });
      for_each_item(size, [&](int, Index i) { atomicAdd(&shared_.digits[keys_[i]], 1); });
      __syncthreads();
      const Index count = shared_.digits[thread()];
      shared_.digits[thread()] = next - block_scan<split_threads>(count).exclusive;
      next += count;
      sort_tile(size, large_rekey_bits, [&](Index rank, std::uint32_t key, Index id) {
        const Index to = shared_.digits[key] + rank;
        job_.pairs.keys[to] = key;
        job_.pairs.ids[to] = id;
      });
    });
  }

  const SplitJob<std::uint32_t, T>& job_;
  const SplitTask& task_;
  std::uint32_t* keys_;
  RekeyShared& shared_;
};

}  // namespace mortree::detail
