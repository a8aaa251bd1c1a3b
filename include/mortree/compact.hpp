#pragma once

#include <cstdint>
#include <type_traits>

#include <mortree/backend.hpp>
#include <mortree/detail/core/require.hpp>

namespace mortree {
namespace detail {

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

}  // namespace detail

/// Copies the values whose flag is not zero to the front of `output`, in order, and writes their
/// number to `kept[0]`. The output has room for every value, and is not the input.
template <class Backend, class Values, class Flags, class Output>
void compact(const Backend& backend, const Values& values, const Flags& flags, Output&& output,
             detail::SpanOn<Offset, Backend> kept) {
  const detail::SpanOn<const detail::ElementOf<Output>, Backend> from(values);
  detail::require_size("the compaction's flags", detail::const_span(flags).size(), from.size());
  detail::compact_spans(backend, from.data(), detail::const_span(flags), Span(output), kept);
}

/// As `compact`, for the positions of the set flags. The output holds Index or Offset.
template <class Backend, class Flags, class Output>
void compact_indices(const Backend& backend, const Flags& flags, Output&& output,
                     detail::SpanOn<Offset, Backend> kept) {
  using Position = detail::ElementOf<Output>;
  static_assert(std::is_integral_v<Position> && sizeof(Position) >= 4);
  const auto set = detail::const_span(flags);
  if constexpr (sizeof(Position) == 4) detail::checked_count(set.size(), "32-bit positions");
  detail::compact_spans(backend, static_cast<const Position*>(nullptr), set, Span(output), kept);
}

/// Blocks, and returns the number kept.
template <class Backend, class Values, class Flags, class Output>
Offset compact(const Backend& backend, const Values& values, const Flags& flags, Output&& output) {
  return detail::wait_for_count(backend,
                                [&](auto kept) { compact(backend, values, flags, output, kept); });
}

/// Blocks, and returns the number kept.
template <class Backend, class Flags, class Output>
Offset compact_indices(const Backend& backend, const Flags& flags, Output&& output) {
  return detail::wait_for_count(backend,
                                [&](auto kept) { compact_indices(backend, flags, output, kept); });
}

}  // namespace mortree
