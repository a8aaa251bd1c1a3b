#include "core/copy_rows.hpp"
#include "sets/fields.hpp"
#include "sets/graph.hpp"
#include "sets/life.hpp"

// Reordering rows on the GPU, and the GPU's copy of the sets' storage.
//
// A block takes a tile of rows. It finds their origins, keeps those in shared memory, and gathers
// one attribute after another. The launch covers the capacity, and tiles past the count end at
// once.
//
// The gather has a loop of its own, and does not use CopyRows. That would take a launch for each
// attribute, find every origin again in each, and have one scattered read in flight for a thread,
// where this has up to four.
namespace mortree::detail {
namespace {

constexpr unsigned row_threads = 256;
constexpr unsigned rows_per_thread = 4;

/// The gather mostly waits for reads, so registers are traded for more blocks.
constexpr int resident_row_blocks = card::resident_blocks(6, row_threads);
/// The bytes that a thread asks for before it waits for the first of them.
constexpr unsigned bytes_in_flight = 16;

/// The rows of one block. As this is a multiple of 16, a tile starts on a 16-byte word, whatever
/// the size of a row.
constexpr unsigned row_tile = row_threads * rows_per_thread;

/// Gathers one attribute of a tile. A thread takes a word and not a value, so that a warp's writes
/// are always contiguous. It steps its row and its part of the row on, to save a division a word.
template <class Word>
__device__ void gather_words(const void* values, void* staged, const Index* origins, unsigned rows,
                             unsigned value_bytes) {
  constexpr unsigned words_in_flight = bytes_in_flight / (sizeof(Word) < 4 ? 4 : sizeof(Word));
  const auto* from = static_cast<const Word*>(values);
  auto* to = static_cast<Word*>(staged);
  const unsigned words = value_bytes / static_cast<unsigned>(sizeof(Word));
  const unsigned row_step = row_threads / words, part_step = row_threads % words;
  unsigned row = threadIdx.x / words, part = threadIdx.x % words;
  for (unsigned first = threadIdx.x; first < rows * words; first += words_in_flight * row_threads) {
    Word loaded[words_in_flight];
#pragma unroll
    for (unsigned k = 0; k < words_in_flight; ++k) {
      if (row < rows) loaded[k] = from[static_cast<std::size_t>(origins[row]) * words + part];
      row += row_step;
      part += part_step;
      if (part >= words) part -= words, ++row;
    }
#pragma unroll
    for (unsigned k = 0; k < words_in_flight; ++k) {
      if (first + k * row_threads < rows * words) to[first + k * row_threads] = loaded[k];
    }
  }
}

/// How many rows the tile from `start` on has.
__device__ unsigned rows_from(const RowMove& move, std::size_t start) {
  const auto count = static_cast<std::size_t>(*move.count);
  return start < count ? static_cast<unsigned>(lesser(count - start, std::size_t{row_tile})) : 0;
}

__global__ void __launch_bounds__(row_threads, resident_row_blocks)
    gather_tiles(RowMove move, RowOrigins all_origins) {
  __shared__ Index origins[row_tile];
  const std::size_t start = std::size_t{blockIdx.x} * row_tile;
  const unsigned rows = rows_from(move, start);
  if (rows == 0) return;
  Index found[rows_per_thread];
#pragma unroll
  for (unsigned k = 0; k < rows_per_thread; ++k) {
    const unsigned row = k * row_threads + threadIdx.x;
    if (row < rows) found[k] = all_origins.find(static_cast<Index>(start + row));
  }
#pragma unroll
  for (unsigned k = 0; k < rows_per_thread; ++k) {
    const unsigned row = k * row_threads + threadIdx.x;
    if (row >= rows) break;
    origins[row] = found[k];
    all_origins.settle(static_cast<Index>(start + row), found[k]);
  }
  __syncthreads();
  for (Index k = move.first_gathered(); k < move.last; ++k) {
    const FieldEntry& entry = move.table->entries[k];
    const unsigned bytes = entry.value_bytes;
    const void* from = move.table->at(entry.place);
    void* to = move.staged(k) + start * bytes;
    with_widest_word(bytes, [&](auto word) {
      gather_words<DeviceWord<decltype(word)::value>>(from, to, origins, rows, bytes);
    });
  }
}

/// Takes the tiles from the end, as what was staged last is still in the cache.
__global__ void __launch_bounds__(row_threads) restore_tiles(RowMove move) {
  const std::size_t start = std::size_t{gridDim.x - 1 - blockIdx.x} * row_tile;
  const unsigned rows = rows_from(move, start);
  if (rows == 0) return;
  for (Index k = move.first; k < move.last; ++k) {
    if (!move.is_restored(k)) continue;
    const FieldEntry& entry = move.table->entries[k];
    const unsigned bytes = rows * entry.value_bytes;
    const unsigned char* __restrict__ from = move.staged(k) + start * entry.value_bytes;
    unsigned char* __restrict__ to = move.table->at(entry.place) + start * entry.value_bytes;
    for (unsigned word = threadIdx.x; word < bytes / 16; word += row_threads) {
      reinterpret_cast<uint4*>(to)[word] = reinterpret_cast<const uint4*>(from)[word];
    }
    const unsigned rest = bytes / 16 * 16 + threadIdx.x;
    if (rest < bytes) to[rest] = from[rest];
  }
}

unsigned tiles_of(const RowMove& move) { return static_cast<unsigned>(move.most / row_tile + 1); }

}  // namespace

void gather_rows(const Cuda& backend, const RowMove& move, const RowOrigins& origins) {
  gather_tiles<<<tiles_of(move), row_threads, 0, stream_of(backend)>>>(move, origins);
  check_launch("gather_tiles");
}

void restore_rows(const Cuda& backend, const RowMove& move) {
  restore_tiles<<<tiles_of(move), row_threads, 0, stream_of(backend)>>>(move);
  check_launch("restore_tiles");
}

template class FieldStorage<Cuda>;
template class LifeStorage<Cuda>;
template class GraphStorage<Cuda>;

}  // namespace mortree::detail
