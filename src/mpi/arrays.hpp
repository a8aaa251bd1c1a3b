#pragma once

#include <cstdint>
#include <type_traits>

#include <mortree/atomic.hpp>
#include <mortree/buffer.hpp>
#include <mortree/detail/core/math.hpp>
#include <mortree/for_each.hpp>

#include "core/copy_rows.hpp"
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
/// Compiled for the kernels that kernels.cu lists, so that the stages themselves need no nvcc.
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

/// values[i] = first + i step
template <class T>
struct Sequence {
  T* values;
  T first, step;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    values[i] = first + static_cast<T>(i) * step;
  }
};

/// CopyRows from local ids to the global ids that they stand for. A word is one id.
struct CopyAsGlobalIds {
  CopyRows<> rows;
  const GlobalId* global_ids;

  MORTREE_HOST_DEVICE void operator()(Index thread) const {
    const CopyRows<>::Lane lane = rows.lane_of(thread);
    for (Offset i = lane.first; i < lane.count; i += lane.step) {
      const Index id = static_cast<const Index*>(rows.from.data)[lane.source + i];
      static_cast<GlobalId*>(rows.to.data)[lane.target + i] = id == no_id ? no_id : global_ids[id];
    }
  }
};

/// Copies `count` rows, whose elements have `bytes` each in the target. With `global_ids`, the
/// source holds local ids, and the target gets `global_ids[id]` for each.
template <class Backend>
void copy_rows(const Backend& backend, std::size_t count, const RowArray<const void>& from,
               const RowArray<void>& to, std::size_t bytes, const GlobalId* global_ids = nullptr) {
  constexpr int id_bytes = sizeof(GlobalId);
  auto copy = global_ids != nullptr
                  ? CopyRows<>{from, to, id_bytes, static_cast<Offset>(bytes) / id_bytes}
                  : CopyRows<>::of(from, to, bytes);
  if (!std::is_same_v<Backend, Cpu>) copy.add_lanes(count, max_count);
  if (global_ids == nullptr) return launch(backend, copy.threads(count), copy);
  launch(backend, copy.threads(count), CopyAsGlobalIds{copy, global_ids});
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
