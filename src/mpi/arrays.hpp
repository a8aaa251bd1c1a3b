#pragma once

#include <cstdint>
#include <cstring>

#include <mortree/atomic.hpp>
#include <mortree/buffer.hpp>
#include <mortree/detail/core/math.hpp>
#include <mortree/for_each.hpp>

#include "core/stage.hpp"

// Launching, and the plain moves that every stage here needs. Nothing in the headers that
// kernels.cu includes knows of MPI.
namespace mortree::mpi {

using GlobalId = std::int64_t;

namespace detail {

using namespace mortree::detail;

template <class Kernel>
void launch(const Cpu& backend, std::size_t count, const Kernel& kernel) {
  checked_count(count, "iterations");
  run_stage(backend, count, kernel, /*grain=*/256);
}

#ifdef MORTREE_HAS_CUDA
/// For the kernels that kernels.cu lists, so that the stages themselves need no nvcc.
template <class Kernel>
void launch(const Cuda& backend, std::size_t count, const Kernel& kernel);

#define MORTREE_EACH_BACKEND(X) X(Cpu) X(Cuda)
#define MORTREE_EACH_SHARD(X) MORTREE_EACH_SPACE(X, Cpu, Vec) MORTREE_EACH_SPACE(X, Cuda, Vec)
#else
#define MORTREE_EACH_BACKEND(X) X(Cpu)
#define MORTREE_EACH_SHARD(X) MORTREE_EACH_SPACE(X, Cpu, Vec)
#endif

/// The bits that it takes to write `value`, and at least one.
inline int width_of(std::uint64_t value) { return highest_bit(value | 1) + 1; }

template <class T>
struct Sequence {
  T* values;
  T first, step;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    values[i] = first + static_cast<T>(i) * step;
  }
};

/// One end of a copy. Item i is row `rows[i]`, whose first element is `starts[row]`; a null array
/// is the identity.
template <class Void>
struct Rows {
  Void* data;
  const Index* rows = nullptr;
  const Offset* starts = nullptr;

  MORTREE_HOST_DEVICE Index row(Index item) const { return rows != nullptr ? rows[item] : item; }
  MORTREE_HOST_DEVICE Offset start(Index row) const {
    return starts != nullptr ? starts[row] : row;
  }
};

/// The target's starts give the rows' lengths, which are otherwise one element.
struct CopyRows {
  Rows<const void> from;
  Rows<void> to;
  Offset words;  ///< In an element.
  int word_bytes;
  int lane_bits;  ///< The threads of a row take turns at its words.
  /// If not null, the source has an Index for each word, and the target gets its name.
  const GlobalId* names;

  template <class Word>
  MORTREE_HOST_DEVICE void copy(Offset source, Offset target, Offset lane, Offset count) const {
    const Word* in = static_cast<const Word*>(from.data) + source;
    Word* out = static_cast<Word*>(to.data) + target;
    for (Offset i = lane; i < count; i += Offset{1} << lane_bits) {
#ifdef __CUDA_ARCH__
      out[i] = in[i];
#else
      std::memcpy(out + i, in + i, sizeof(Word));
#endif
    }
  }

  MORTREE_HOST_DEVICE void operator()(Index thread) const {
    const Index item = thread >> lane_bits;
    const Index lane = thread - (item << lane_bits);
    const Index row = to.row(item);
    const Offset source = from.start(from.row(item)) * words;
    const Offset target = to.start(row) * words;
    const Offset count = to.start(row + 1) * words - target;
    if (names != nullptr) {
      for (Offset i = lane; i < count; i += Offset{1} << lane_bits) {
        const Index id = static_cast<const Index*>(from.data)[source + i];
        static_cast<GlobalId*>(to.data)[target + i] = id == no_id ? no_id : names[id];
      }
    } else if (word_bytes == 8) {
      copy<std::uint64_t>(source, target, lane, count);
    } else if (word_bytes == 4) {
      copy<std::uint32_t>(source, target, lane, count);
    } else {
      copy<std::uint8_t>(source, target, lane, count);
    }
  }
};

/// `bytes` is the size of an element in the target.
template <class Backend>
void copy_rows(const Backend& backend, std::size_t count, const Rows<const void>& from,
               const Rows<void>& to, std::size_t bytes, const GlobalId* names = nullptr) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(from.data) |
                              reinterpret_cast<std::uintptr_t>(to.data) | bytes;
  const int word_bytes = names != nullptr || bits % 8 == 0 ? 8 : bits % 4 == 0 ? 4 : 1;
  const auto words = static_cast<Offset>(bytes) / word_bytes;
  int lane_bits = 0;
  while (!std::is_same_v<Backend, Cpu> && lane_bits < 5 &&
         (to.starts != nullptr || Offset{2} << lane_bits <= words) &&
         count << (lane_bits + 1) <= max_count) {
    ++lane_bits;
  }
  launch(backend, count << lane_bits, CopyRows{from, to, words, word_bytes, lane_bits, names});
}

template <class T, class Backend>
Buffer<T, Backend> sequence(const Backend& backend, std::size_t count, T first, T step = 1) {
  Buffer<T, Backend> values(backend, count);
  launch(backend, count, Sequence<T>{values.data(), first, step});
  return values;
}

template <class T, class Backend>
Buffer<T, Backend> zeros(const Backend& backend, std::size_t count) {
  Buffer<T, Backend> values(backend, count);
  zero_bytes(backend, values.data(), count * sizeof(T));
  return values;
}

/// result[i] = values[rows[i]]
template <class T, class Backend>
Buffer<T, Backend> gathered(const Backend& backend, const T* values,
                            SpanOn<const Index, Backend> rows) {
  Buffer<T, Backend> result(backend, rows.size());
  copy_rows(backend, rows.size(), {values, rows.data()}, {result.data()}, sizeof(T));
  return result;
}

/// result[rows[i]] = values[i]
template <class T, class Backend>
void scatter(const Backend& backend, const T* values, SpanOn<const Index, Backend> rows,
             T* result) {
  copy_rows(backend, rows.size(), {values}, {result, rows.data()}, sizeof(T));
}

/// Where each item stands in `order`.
template <class Backend>
Buffer<Index, Backend> inverse(const Backend& backend, SpanOn<const Index, Backend> order) {
  Buffer<Index, Backend> places(backend, order.size());
  scatter(backend, sequence<Index>(backend, order.size(), 0).data(), order, places.data());
  return places;
}

}  // namespace detail
}  // namespace mortree::mpi
