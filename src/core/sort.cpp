#include "core/sort.hpp"

#include <utility>
#include <vector>

#include "core/cpu_parts.hpp"

// A stable radix sort. Passes over the highest digit cut the keys into buckets until those fit a
// core's cache, and one thread then sorts each bucket from its lowest digit up. Thrust is not used,
// since it belongs to the CUDA Toolkit, which this back end must not need.
namespace mortree::detail {
namespace {

using KeyPairs = KeyedIds<std::uint32_t>;

/// So many pairs stay in a core's own cache while they are sorted.
constexpr Index most_cached = 32768;

/// A pass of more bits writes to more places than the first-level cache holds.
constexpr int widest_digit = 8;
constexpr std::size_t digit_values = std::size_t{1} << widest_digit;

KeyPairs from_place(const KeyPairs& pairs, Index first) {
  return {pairs.keys + first, pairs.ids + first, pairs.spare_keys + first, pairs.spare_ids + first};
}

struct Digit {
  int shift, bits;

  std::uint32_t operator()(std::uint32_t key) const { return key >> shift & ((1U << bits) - 1); }
};

void count_digits(const std::uint32_t* keys, std::size_t begin, std::size_t end, Digit digit,
                  Index* counts) {
  for (std::size_t i = begin; i < end; ++i) ++counts[digit(keys[i])];
}

void scatter_to_spare(KeyPairs pairs, std::size_t begin, std::size_t end, Digit digit,
                      Index* next) {
  for (std::size_t i = begin; i < end; ++i) {
    const std::uint32_t key = pairs.keys[i];
    const Index to = next[digit(key)]++;
    pairs.spare_keys[to] = key;
    pairs.spare_ids[to] = pairs.ids[i];
  }
}

int passes_for(int bits) { return (bits + widest_digit - 1) / widest_digit; }

/// Least significant digit first, on one thread. Every pass swaps the arrays.
void sort_in_cache(KeyPairs pairs, Index count, int bits) {
  const auto size = static_cast<std::size_t>(count);
  // All the digits are counted at once, which also brings in the places that will be written.
  const auto mask = static_cast<std::uint32_t>((std::uint64_t{1} << bits) - 1);
  Index offsets[32 / widest_digit][digit_values] = {};
  for (std::size_t i = 0; i < size; ++i) {
    const std::uint32_t key = pairs.keys[i] & mask;
    for (int pass = 0; pass < passes_for(bits); ++pass)
      ++offsets[pass][Digit{pass * widest_digit, widest_digit}(key)];
    __builtin_prefetch(pairs.spare_keys + i);
    __builtin_prefetch(pairs.spare_ids + i);
  }
  for (int shift = 0; shift < bits; shift += widest_digit) {
    Index sum = 0;
    for (Index& offset : offsets[shift / widest_digit]) sum += std::exchange(offset, sum);
    scatter_to_spare(pairs, 0, size, {shift, std::min(widest_digit, bits - shift)},
                     offsets[shift / widest_digit]);
    pairs = pairs.swapped();
  }
}

/// The most significant digit cuts the pairs into buckets, until those fit the cache.
void sort_by_buckets(const Cpu& backend, const KeyPairs& pairs, Index count, int bits) {
  if (count <= most_cached) return sort_in_cache(pairs, count, bits);
  const int rest = std::max(0, bits - widest_digit);
  const Digit digit{rest, bits - rest};
  const Parts parts(backend, static_cast<std::size_t>(count));
  std::vector<Index> offsets(parts.size() * digit_values);
  parts.for_each([&](std::size_t part, std::size_t begin, std::size_t end) {
    count_digits(pairs.keys, begin, end, digit, &offsets[part * digit_values]);
  });

  Index starts[digit_values + 1] = {};
  for (std::size_t value = 0; value < digit_values; ++value) {
    Index& sum = starts[value + 1] = starts[value];
    for (std::size_t part = 0; part < parts.size(); ++part)
      sum += std::exchange(offsets[part * digit_values + value], sum);
  }
  parts.for_each([&](std::size_t part, std::size_t begin, std::size_t end) {
    scatter_to_spare(pairs, begin, end, digit, &offsets[part * digit_values]);
  });
  if (rest == 0) return;

  // All threads share each bucket that is too large for one.
  const Cpu serial(1);
  const Index share = std::max(most_cached, count / backend.threads());
  const auto sort_bucket = [&](const Cpu& workers, std::size_t value, bool is_large) {
    const Index size = starts[value + 1] - starts[value];
    if (size == 0 || (size > share) != is_large) return;
    sort_by_buckets(workers, from_place(pairs.swapped(), starts[value]), size, rest);
  };
  for (std::size_t value = 0; value < digit_values; ++value) sort_bucket(backend, value, true);
  for_each_chunk(backend, digit_values, 1, [&](std::size_t first, std::size_t last) {
    for (std::size_t value = first; value < last; ++value) sort_bucket(serial, value, false);
  });
}

}  // namespace

KeyedIds<std::uint32_t> sort_by_key(const Cpu& backend, KeyedIds<std::uint32_t> pairs, Index count,
                                    int bits) {
  sort_by_buckets(backend, pairs, count, bits);
  return passes_for(bits) % 2 == 0 ? pairs : pairs.swapped();
}

}  // namespace mortree::detail
