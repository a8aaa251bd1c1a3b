#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include <mortree/backend.hpp>
#include <mortree/detail/core/require.hpp>

// The checks of scans and compactions, and the forms of them that are compiled into the library.
namespace mortree::detail {

enum class ScanKind { inclusive, exclusive };

/// Integers add alike whatever their sign, so only the unsigned ones are compiled.
template <class T>
using ScanType =
    std::conditional_t<std::is_floating_point_v<T>, T,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>;

template <class T>
void scan_array(const Cpu& backend, ScanKind kind, const T* input, T* output, std::size_t count);
#ifdef MORTREE_HAS_CUDA
template <class T>
void scan_array(const Cuda& backend, ScanKind kind, const T* input, T* output, std::size_t count);
#endif

template <class Backend, class T>
void scan(const Backend& backend, ScanKind kind, SpanOn<const T, Backend> input,
          Span<T, typename Backend::Memory> output) {
  static_assert(std::is_arithmetic_v<T> && (sizeof(T) == 4 || sizeof(T) == 8),
                "scans take 32- and 64-bit integers, float and double");
  require_size("the scan's output", output.size(), input.size());
  const std::size_t bytes = input.size() * sizeof(T);
  if (input.data() != output.data()) require_apart(input.data(), bytes, output.data(), bytes);
  scan_array(backend, kind, reinterpret_cast<const ScanType<T>*>(input.data()),
             reinterpret_cast<ScanType<T>*>(output.data()), input.size());
}

/// Compaction only moves bytes, so one compiled form serves every element type.
struct Compaction {
  const void* flags;
  std::size_t flag_bytes;
  std::size_t size;
  const void* values;  ///< Null to select positions.
  std::size_t value_bytes;
  void* output;
  Offset* kept;
};

void run_compaction(const Cpu& backend, const Compaction& job);
#ifdef MORTREE_HAS_CUDA
void run_compaction(const Cuda& backend, const Compaction& job);
#endif

template <class Backend, class Flag, class T>
void compact_spans(const Backend& backend, const T* values,
                   Span<const Flag, typename Backend::Memory> flags,
                   Span<T, typename Backend::Memory> output, SpanOn<Offset, Backend> kept) {
  static_assert(std::is_integral_v<Flag> && (sizeof(Flag) == 1 || sizeof(Flag) == 4),
                "flags are bool, or 8- or 32-bit integers");
  static_assert(std::is_trivially_copyable_v<T>);
  const std::size_t size = flags.size();
  require_at_least("the compaction's output", output.size(), size);
  require_size("the compaction's count", kept.size(), 1);
  require_apart(flags.data(), size * sizeof(Flag), output.data(), size * sizeof(T));
  if (values != nullptr) require_apart(values, size * sizeof(T), output.data(), size * sizeof(T));
  run_compaction(backend,
                 {flags.data(), sizeof(Flag), size, values, sizeof(T), output.data(), kept.data()});
}

template <class Backend, class Queue>
Offset wait_for_count(const Backend& backend, const Queue& queue) {
  const auto lock = lock_scratch(backend);
  auto* kept = scratch_array<Offset>(backend, Scratch::result, 1);
  queue(SpanOn<Offset, Backend>(kept, 1));
  const Offset count = download(backend, kept);
  throw_pending(backend);
  return count;
}

}  // namespace mortree::detail
