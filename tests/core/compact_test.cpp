#include <array>
#include <cstdint>

#include "support/check.hpp"
#include "support/clouds.hpp"

namespace mortree::test {
namespace {

/// A set flag has any one bit, so that reading only part of it shows.
template <class Flag>
std::vector<Flag> random_flags(std::size_t count, std::size_t percent_set) {
  Random random(count);
  std::vector<Flag> flags(count);
  for (Flag& flag : flags) {
    if (random.below(100) >= percent_set) continue;
    flag = static_cast<Flag>(1U << random.below(8 * sizeof(Flag)));
  }
  return flags;
}

template <class T>
std::vector<T> random_values(std::size_t count) {
  Random random(2);
  std::vector<T> values(count);
  auto* bytes = reinterpret_cast<unsigned char*>(values.data());
  for (std::size_t i = 0; i < count * sizeof(T); ++i) {
    bytes[i] = static_cast<unsigned char>(random.bits());
  }
  return values;
}

template <class T, class Flag>
std::vector<T> flagged(const std::vector<T>& values, const std::vector<Flag>& flags) {
  std::vector<T> kept;
  for (std::size_t i = 0; i < flags.size(); ++i) {
    if (flags[i] != 0) kept.push_back(values[i]);
  }
  return kept;
}

template <class T, class Flag, class Backend>
void check_values(const Backend& backend, const std::vector<Flag>& flags) {
  INFO("values of ", sizeof(T), " bytes");
  const auto values = random_values<T>(flags.size());
  const auto expected = flagged(values, flags);
  const auto stored_values = to_backend(backend, values);
  const auto stored_flags = to_backend(backend, flags);
  auto output = filled<T>(backend, flags.size());
  CHECK(compact(backend, stored_values, stored_flags, output) ==
        static_cast<Offset>(expected.size()));
  CHECK_SAME(to_host(backend, front(output, expected.size())), expected);
}

template <class Position, class Flag, class Backend>
void check_positions(const Backend& backend, const std::vector<Flag>& flags) {
  INFO("positions of ", sizeof(Position), " bytes");
  const auto ids = flagged(first_ids(flags.size()), flags);
  const auto stored_flags = to_backend(backend, flags);
  auto output = filled<Position>(backend, flags.size(), -1);
  CHECK(compact_indices(backend, stored_flags, output) == static_cast<Offset>(ids.size()));
  CHECK_SAME(to_host(backend, front(output, ids.size())), {ids.begin(), ids.end()});
}

template <class Flag, class Backend>
void check_every_size(const Backend& backend, std::size_t count, std::size_t percent_set) {
  INFO(count, " flags of ", sizeof(Flag), " bytes, ", percent_set, "% set");
  const auto flags = random_flags<Flag>(count, percent_set);
  check_values<std::uint8_t>(backend, flags);
  check_values<std::int32_t>(backend, flags);
  check_values<std::uint64_t>(backend, flags);
  check_values<std::array<std::int32_t, 3>>(backend, flags);
  check_values<std::array<std::int32_t, 36>>(backend, flags);
  check_values<std::array<char, 7>>(backend, flags);
  check_positions<Index>(backend, flags);
  check_positions<Offset>(backend, flags);
}

SMALL_BACKEND_TEST("compaction keeps flagged values of every size in order") {
  const Backend backend;
  check_every_size<std::uint8_t>(backend, 9001, 40);
  check_every_size<std::int32_t>(backend, 9001, 40);
}

BACKEND_TEST("compaction is right with no flags, some or all set, around tile edges") {
  const Backend backend;
  for (const std::size_t count : {0U, 1U, 33U, 2047U, 2048U, 2049U, 65537U}) {
    for (const std::size_t percent_set : {0U, 3U, 100U}) {
      check_every_size<std::uint8_t>(backend, count, percent_set);
      check_every_size<std::int32_t>(backend, count, percent_set);
    }
  }
}

BACKEND_TEST("compaction takes millions of values") {
  const Backend backend;
  const auto flags = random_flags<std::uint8_t>(3'000'017, 50);
  check_values<std::int32_t>(backend, flags);
  check_values<std::uint64_t>(backend, flags);
  check_positions<Index>(backend, flags);
}

BACKEND_TEST("queued compaction takes bool flags and leaves its count in the back end's memory") {
  const Backend backend;
  const auto values = to_backend(backend, std::array{1.5F, 2.5F, 3.5F, 4.5F});
  const auto flags = to_backend(backend, std::array{false, true, false, true});
  auto output = filled<float>(backend, 4);
  auto positions = filled<Index>(backend, 4);
  auto kept = filled<Offset>(backend, 3, -1);
  compact(backend, values, flags, output, kept.span().subspan(0, 1));
  compact_indices(backend, flags, positions, kept.span().subspan(1, 1));
  compact_indices(backend, front(flags, 0), positions, kept.span().subspan(2, 1));
  CHECK_SAME(to_host(backend, kept), {2, 2, 0});
  CHECK_SAME(to_host(backend, front(output, 2)), {2.5F, 4.5F});
  CHECK_SAME(to_host(backend, front(positions, 2)), {1, 3});
}

SMALL_BACKEND_TEST("compaction moves four-byte values that are not aligned") {
  using Word = std::array<char, 4>;
  const Backend backend;
  const auto text = to_backend(backend, std::string("-skipkeep"));
  const Span<const Word, typename Backend::Memory> words(
      reinterpret_cast<const Word*>(text.data() + 1), 2);
  const auto flags = to_backend(backend, std::array{0, 1});
  auto output = filled<Word>(backend, 2);
  CHECK(compact(backend, words, flags, output) == 1);
  CHECK(to_host(backend, output)[0] == Word{'k', 'e', 'e', 'p'});
}

BACKEND_TEST("compaction refuses arrays of the wrong size or that overlap") {
  const Backend backend;
  auto values = filled<int>(backend, 8);
  auto flags = filled<int>(backend, 8);
  auto output = filled<int>(backend, 8);
  auto two_counts = filled<Offset>(backend, 2);
  CHECK_REFUSED("flags has 7", compact(backend, values, front(flags, 7), output));
  CHECK_REFUSED("output has 7", compact(backend, values, flags, front(output, 7)));
  CHECK_REFUSED("count has 2", compact(backend, values, flags, output, two_counts));
  CHECK_REFUSED("overlaps", compact(backend, values, flags, values));
  CHECK_REFUSED("overlaps", compact_indices(backend, flags, flags));

  const Span<const int, typename Backend::Memory> too_many(flags.data(), std::size_t{1} << 31);
  CHECK_REFUSED("past the limit", compact_indices(backend, too_many, output));
}

}  // namespace
}  // namespace mortree::test
