#include "primitives/sort.hpp"

#include <utility>
#include <vector>

#include "backend/cpu_parts.hpp"

namespace mortree::detail {

// Least significant digit first. Thrust belongs to the CUDA Toolkit, which this back end must not
// need.
Pairs<std::uint32_t> sort_pairs(const Cpu& backend, Pairs<std::uint32_t> pairs, Index count,
                                int bits) {
  // Wide digits save passes, once there are enough keys to pay for their counters.
  const int widest = count > 65536 ? 11 : 8;
  const int passes = (bits + widest - 1) / widest;
  const int digit_bits = (bits + passes - 1) / passes;
  const std::size_t digits = std::size_t{1} << digit_bits;

  const Parts parts(backend, static_cast<std::size_t>(count));
  std::vector<Index> offsets;
  for (int shift = 0; shift < bits; shift += digit_bits) {
    const std::uint32_t mask = (1U << std::min(digit_bits, bits - shift)) - 1;
    offsets.assign(parts.size() * digits, 0);
    parts.for_each([&offsets, pairs, digits, shift, mask](auto part, auto begin, auto end) {
      Index* counts = &offsets[part * digits];
      for (std::size_t i = begin; i < end; ++i) ++counts[pairs.keys[i] >> shift & mask];
    });

    Index sum = 0;
    for (std::size_t digit = 0; digit < digits; ++digit) {
      for (std::size_t part = 0; part < parts.size(); ++part) {
        sum += std::exchange(offsets[part * digits + digit], sum);
      }
    }

    parts.for_each([&offsets, pairs, digits, shift, mask](auto part, auto begin, auto end) {
      Index* next = &offsets[part * digits];
      for (std::size_t i = begin; i < end; ++i) {
        const std::uint32_t key = pairs.keys[i];
        const Index to = next[key >> shift & mask]++;
        pairs.spare_keys[to] = key;
        pairs.spare_ids[to] = pairs.ids[i];
      }
    });
    pairs = pairs.swapped();
  }
  return pairs;
}

}  // namespace mortree::detail
