#pragma once

#include <type_traits>

#include <mortree/backend.hpp>
#include <mortree/detail/core/scan.hpp>

// Prefix sums and stream compaction. On the GPU they are CUB's.
namespace mortree {

/// output[i] = input[0] + ... + input[i]. The output may be the input itself.
template <class Backend, class Input, class Output>
void inclusive_scan(const Backend& backend, const Input& input, Output&& output) {
  const detail::ProfileRange range("inclusive_scan");
  detail::scan(backend, detail::ScanKind::inclusive, input, Span(output));
}

/// output[i] = input[0] + ... + input[i - 1]. The output may be the input itself.
template <class Backend, class Input, class Output>
void exclusive_scan(const Backend& backend, const Input& input, Output&& output) {
  const detail::ProfileRange range("exclusive_scan");
  detail::scan(backend, detail::ScanKind::exclusive, input, Span(output));
}

/// Copies the values whose flag is not zero to the front of `output`, in order, and writes their
/// number to `kept[0]`. The output has room for every value, and is not the input.
template <class Backend, class Values, class Flags, class Output>
void compact(const Backend& backend, const Values& values, const Flags& flags, Output&& output,
             SpanOn<Offset, Backend> kept) {
  const detail::ProfileRange range("compact");
  const SpanOn<const detail::ElementOf<Output>, Backend> from(values);
  detail::require_size("the compaction's flags", detail::const_span(flags).size(), from.size());
  detail::compact_spans(backend, from.data(), detail::const_span(flags), Span(output), kept);
}

/// As `compact`, for the positions of the set flags. The output holds Index or Offset.
template <class Backend, class Flags, class Output>
void compact_indices(const Backend& backend, const Flags& flags, Output&& output,
                     SpanOn<Offset, Backend> kept) {
  const detail::ProfileRange range("compact_indices");
  using Position = detail::ElementOf<Output>;
  static_assert(std::is_integral_v<Position> && sizeof(Position) >= 4);
  const auto set = detail::const_span(flags);
  if constexpr (sizeof(Position) == 4) detail::checked_count(set.size(), "32-bit positions");
  detail::compact_spans(backend, static_cast<const Position*>(nullptr), set, Span(output), kept);
}

/// The same two, which block and return the number kept.
template <class Backend, class Values, class Flags, class Output>
Offset compact(const Backend& backend, const Values& values, const Flags& flags, Output&& output) {
  const detail::ProfileRange range("compact");
  return detail::wait_for_count(backend,
                                [&](auto kept) { compact(backend, values, flags, output, kept); });
}

template <class Backend, class Flags, class Output>
Offset compact_indices(const Backend& backend, const Flags& flags, Output&& output) {
  const detail::ProfileRange range("compact_indices");
  return detail::wait_for_count(backend,
                                [&](auto kept) { compact_indices(backend, flags, output, kept); });
}

}  // namespace mortree
