#include "neighbors/lists/sampled_size.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

// The items are cut into 1,024 equal runs, and one row is counted from a random place in each. The
// longest 64 are dropped, and three quarters of the rest stand for their runs. To overstate the
// rows that pass any one length, where x such rows are to be expected in the sample, it would have
// to hold 64 + 4x / 3 of them. By Chernoff's bound, that chance is below 1e-14 for every x.
namespace mortree::detail {
namespace {

/// The lengths of so many rows, from all over the list, each cut to `most`.
std::vector<Offset> sampled_lengths(const Cpu& backend, std::size_t rows, std::size_t samples,
                                    Offset most, const LengthOfRow& length_of) {
  const std::size_t run = rows / samples;
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a refusal must be repeatable.
  std::vector<std::size_t> items(samples);
  for (std::size_t i = 0; i < samples; ++i) items[i] = i * run + random() % run;

  std::vector<Offset> lengths(samples);
  const auto count = [&](Index sample) {
    const auto i = static_cast<std::size_t>(sample);
    lengths[i] = lesser(most, length_of(items[i], most));
  };
  run_loop(backend, samples, count, /*grain=*/16);
  return lengths;
}

}  // namespace

std::size_t sampled_least_size(const Cpu& backend, std::size_t rows, Offset most,
                               const LengthOfRow& length_of) {
  constexpr std::size_t samples = 1024;
  constexpr std::ptrdiff_t dropped = 64;
  if (rows < 64 * samples) return 0;
  // A first look, which spares an ordinary list the sample.
  const auto long_row = static_cast<Offset>(huge_list / rows) + 1;
  const auto few = sampled_lengths(backend, rows, 16, lesser(most, long_row), length_of);
  if (*std::max_element(few.begin(), few.end()) < long_row) return 0;

  // The cut keeps the sum within an Offset.
  const Offset longest = endless / static_cast<Offset>(rows);
  auto lengths = sampled_lengths(backend, rows, samples, lesser(most, longest), length_of);
  std::sort(lengths.begin(), lengths.end());
  const auto sum = std::accumulate(lengths.begin(), lengths.end() - dropped, Offset{0});
  return static_cast<std::size_t>(sum) / 4 * 3 * (rows / samples);
}

}  // namespace mortree::detail
