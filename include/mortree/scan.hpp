#pragma once

#include <cstdint>
#include <type_traits>

#include <mortree/backend.hpp>
#include <mortree/detail/core/require.hpp>

namespace mortree {
namespace detail {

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

}  // namespace detail

/// output[i] = input[0] + ... + input[i]. The output may be the input itself.
template <class Backend, class Input, class Output>
void inclusive_scan(const Backend& backend, const Input& input, Output&& output) {
  detail::scan(backend, detail::ScanKind::inclusive, input, Span(output));
}

/// output[i] = input[0] + ... + input[i - 1]. The output may be the input itself.
template <class Backend, class Input, class Output>
void exclusive_scan(const Backend& backend, const Input& input, Output&& output) {
  detail::scan(backend, detail::ScanKind::exclusive, input, Span(output));
}

}  // namespace mortree
