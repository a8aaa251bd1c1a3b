#include <mortree/scan.hpp>

#include <numeric>
#include <vector>

#include "core/cpu_parts.hpp"

namespace mortree::detail {

template <class T>
void scan_array(const Cpu& backend, ScanKind kind, const T* input, T* output, std::size_t count) {
  // Parts of a fixed length make floating-point sums the same for every thread count.
  const Parts parts(backend, count, 65536);
  std::vector<T> starts(parts.size());
  parts.for_each([&](std::size_t part, std::size_t begin, std::size_t end) {
    if (end < count) starts[part + 1] = std::accumulate(input + begin, input + end, T{});
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  parts.for_each([&](std::size_t part, std::size_t begin, std::size_t end) {
    T sum{};
    for (std::size_t i = begin; i < end; ++i) {
      const T before = sum;
      sum += input[i];
      output[i] = starts[part] + (kind == ScanKind::inclusive ? sum : before);
    }
  });
}

template void scan_array(const Cpu&, ScanKind, const std::uint32_t*, std::uint32_t*, std::size_t);
template void scan_array(const Cpu&, ScanKind, const std::uint64_t*, std::uint64_t*, std::size_t);
template void scan_array(const Cpu&, ScanKind, const float*, float*, std::size_t);
template void scan_array(const Cpu&, ScanKind, const double*, double*, std::size_t);

}  // namespace mortree::detail
