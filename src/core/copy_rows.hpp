#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include <mortree/config.hpp>

// Copying the rows of an array whose type is known only by its size: the values that a compaction
// keeps, the attributes of a particle set, and what MPI packs into its messages.
//
// Rows move in the widest words that their size and addresses allow. On the GPU, up to 32
// neighbouring threads, the lanes of a row, take turns at its words, so that their reads and writes
// are contiguous. On the CPU a row has one lane. The caller launches the threads, as only it knows
// whether the host or the device has their number.
namespace mortree::detail {

template <std::size_t Count>
using ByteCount = std::integral_constant<std::size_t, Count>;

/// Calls `use(ByteCount<N>{})` for the widest word, of 16, 8, 4 or 1 bytes, that divides `bits`:
/// a row's size, or-ed with each address that is not known to be a multiple of 16.
MORTREE_ANY_CALLBACK
template <class Bits, class Use>
MORTREE_HOST_DEVICE MORTREE_FORCE_INLINE void with_widest_word(Bits bits, const Use& use) {
  if (bits % 16 == 0) {
    use(ByteCount<16>{});
  } else if (bits % 8 == 0) {
    use(ByteCount<8>{});
  } else if (bits % 4 == 0) {
    use(ByteCount<4>{});
  } else {
    use(ByteCount<1>{});
  }
}

/// Calls `use(bytes)`, with a ByteCount for the commonest sizes of row. For a loop on the CPU that
/// copies whole rows, where a memcpy of a constant size is a move or two, and any other is a call.
template <class Use>
void with_row_bytes(std::size_t bytes, const Use& use) {
  if (bytes == 4) return use(ByteCount<4>{});
  if (bytes == 8) return use(ByteCount<8>{});
  if (bytes == 12) return use(ByteCount<12>{});
  use(bytes);
}

#ifdef __CUDACC__
/// The type that the GPU loads and stores so many bytes as, in one instruction.
template <std::size_t Bytes>
using DeviceWord = std::conditional_t<
    Bytes == 16, uint4,
    std::conditional_t<Bytes == 8, uint2,
                       std::conditional_t<Bytes == 4, std::uint32_t, std::uint8_t>>>;
#endif

/// Copies word `source` of `from` to word `target` of `to`.
template <std::size_t Bytes>
MORTREE_HOST_DEVICE void copy_word(const void* from, Offset source, void* to, Offset target) {
#ifdef __CUDA_ARCH__
  static_cast<DeviceWord<Bytes>*>(to)[target] = static_cast<const DeviceWord<Bytes>*>(from)[source];
#else
  constexpr auto bytes = static_cast<Offset>(Bytes);
  std::memcpy(static_cast<char*>(to) + target * bytes,
              static_cast<const char*>(from) + source * bytes, Bytes);
#endif
}

/// The source or the target of a copy. Item i of the copy is row `rows[i]`, or row i if `rows` is
/// null. Row r starts at element `starts[r]`, or at element r if `starts` is null.
template <class Void, class Row = Index>
struct RowArray {
  Void* data;
  const Row* rows = nullptr;
  const Offset* starts = nullptr;

  MORTREE_HOST_DEVICE Row row(Row item) const { return rows != nullptr ? rows[item] : item; }
  MORTREE_HOST_DEVICE Offset start(Row row) const { return starts != nullptr ? starts[row] : row; }
};

/// Copies each item from its row of `from` to its row of `to`, when it is called for every thread
/// below `threads(items)`. A row is as long as the target's starts say.
template <class Row = Index>
struct CopyRows {
  RowArray<const void, Row> from;
  RowArray<void, Row> to;
  int word_bytes;
  Offset words;       ///< The words in an element.
  int lane_bits = 0;  ///< A row has 2^lane_bits lanes.

  /// With the widest word that suits both arrays and elements of `bytes`, and one lane.
  static CopyRows of(const RowArray<const void, Row>& from, const RowArray<void, Row>& to,
                     std::size_t bytes) {
    std::size_t widest = 1;
    with_widest_word(reinterpret_cast<std::uintptr_t>(from.data) |
                         reinterpret_cast<std::uintptr_t>(to.data) | bytes,
                     [&](std::size_t word) { widest = word; });
    return {from, to, static_cast<int>(widest), static_cast<Offset>(bytes / widest)};
  }

  /// For the GPU: gives a row as many lanes as have a word to copy, and a whole warp if rows differ
  /// in length, while `items` rows take no more than `most_threads`.
  void add_lanes(std::size_t items, std::size_t most_threads) {
    while (lane_bits < 5 && (to.starts != nullptr || Offset{2} << lane_bits <= words) &&
           items << (lane_bits + 1) <= most_threads) {
      ++lane_bits;
    }
  }

  template <class Count>
  MORTREE_HOST_DEVICE Count threads(Count items) const {
    return items << lane_bits;
  }

  /// One thread's part: of the `count` words from `source` and `target` on, those from `first` on
  /// in steps of `step`.
  struct Lane {
    Offset source, target, count, first, step;
  };

  MORTREE_HOST_DEVICE Lane lane_of(Row thread) const {
    const Row item = thread >> lane_bits;
    const Row row = to.row(item);
    const Offset target = to.start(row) * words;
    return {from.start(from.row(item)) * words, target, to.start(row + 1) * words - target,
            thread - (item << lane_bits), Offset{1} << lane_bits};
  }

  MORTREE_HOST_DEVICE void operator()(Row thread) const {
    const Lane lane = lane_of(thread);
    const void* sources = from.data;
    void* targets = to.data;
    with_widest_word(word_bytes, [&](auto word) {
      for (Offset i = lane.first; i < lane.count; i += lane.step) {
        copy_word<decltype(word)::value>(sources, lane.source + i, targets, lane.target + i);
      }
    });
  }
};

}  // namespace mortree::detail
