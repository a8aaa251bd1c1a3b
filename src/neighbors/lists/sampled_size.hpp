#pragma once

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include <mortree/detail/neighbors/row_parts.hpp>

#include "tree/write_list.hpp"

// Refuses a list that is far too large for the host, before all its rows are counted.
//
// The items are cut into 1,024 equal runs, and one row is counted from a random place in each. The
// longest 64 are dropped, and three quarters of the rest stand for their runs. To overstate the
// rows that pass any one length, where x such rows are to be expected in the sample, it would have
// to hold 64 + 4x / 3 of them. By Chernoff's bound, that chance is below 1e-14 for every x. So a
// list that fits is not refused, and one that is counted in full is seldom more than twice too
// large.
//
// The GPU counts faster than a wait for such a sample would repay.
namespace mortree::detail {

/// The length of an item's row, of which only `most` have to be counted. A cell list overloads
/// this.
template <class Rows>
Offset row_length(const Rows& rows, std::size_t item, Offset most) {
  const auto query = rows.query(item);
  if (!query.is_live) return 0;
  return search_alone(rows, query, whole_row(rows, query), {true, most},
                      [](const auto&, Offset) {});
}

/// The lengths of so many rows, from all over the list, each cut to `most`.
template <class Rows>
std::vector<Offset> sampled_lengths(const Cpu& backend, const Rows& rows, std::size_t samples,
                                    Offset most) {
  const std::size_t run = rows.size() / samples;
  std::minstd_rand random;  // NOLINT(cert-msc32-c,cert-msc51-cpp): a refusal must be repeatable.
  std::vector<std::size_t> items(samples);
  for (std::size_t i = 0; i < samples; ++i) items[i] = i * run + random() % run;

  std::vector<Offset> lengths(samples);
  const auto count = [&](Index sample) {
    const auto i = static_cast<std::size_t>(sample);
    lengths[i] = lesser(most, row_length(rows, items[i], most));
  };
  run_loop(backend, samples, count, /*grain=*/16);
  return lengths;
}

/// Throws OutOfMemory if a sample of the rows shows that a Csr cannot grow to hold them.
template <class Rows, class T, int D>
void refuse_huge_list(const Cpu& backend, const Rows& rows, const ListTarget<T, D, Cpu>& target,
                      Offset most) {
  constexpr std::size_t samples = 1024;
  constexpr std::ptrdiff_t dropped = 64;
  if (target.growing == nullptr || rows.size() < 64 * samples) return;
  // A first look, which spares an ordinary list the sample.
  const auto long_row = static_cast<Offset>(huge_list / rows.size()) + 1;
  const std::vector<Offset> few = sampled_lengths(backend, rows, 16, lesser(most, long_row));
  if (*std::max_element(few.begin(), few.end()) < long_row) return;

  // The cut keeps the sum within an Offset.
  const Offset longest = endless / static_cast<Offset>(rows.size());
  std::vector<Offset> lengths = sampled_lengths(backend, rows, samples, lesser(most, longest));
  std::sort(lengths.begin(), lengths.end());
  const auto sum = std::accumulate(lengths.begin(), lengths.end() - dropped, Offset{0});
  const std::size_t least = static_cast<std::size_t>(sum) / 4 * 3 * (rows.size() / samples);
  throw_pending(backend);
  try {
    require_room(backend, *target.growing, least);
  } catch (const OutOfMemory& error) {
    throw OutOfMemory("a list of more than " + std::to_string(least) +
                      " pairs does not fit: " + error.what());
  }
}

}  // namespace mortree::detail
