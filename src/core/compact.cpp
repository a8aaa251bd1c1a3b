#include <mortree/scan.hpp>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "core/copy_rows.hpp"
#include "core/cpu_parts.hpp"

// Stream compaction on the CPU, in two passes over consecutive parts of the input. The first counts
// each part's flags, and a sum of those counts says where each part's output starts. The second
// copies the kept items there, so their order is that of the input for any number of threads.
namespace mortree::detail {
namespace {

/// Calls `keep(from, to)` for each flagged item, and for some others, whose `to` a flagged item
/// then overwrites. Writes the job's count.
template <class Flag, class Keep>
void for_each_kept(const Cpu& backend, const Compaction& job, const Keep& keep) {
  const auto* flags = static_cast<const Flag*>(job.flags);
  const Parts parts(backend, job.size);
  std::vector<std::size_t> starts(parts.size() + 1);
  parts.for_each([&](std::size_t part, std::size_t begin, std::size_t end) {
    const auto unset = static_cast<std::size_t>(std::count(flags + begin, flags + end, Flag{}));
    starts[part + 1] = end - begin - unset;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  *job.kept = static_cast<Offset>(starts.back());

  // Writing every item and advancing only past the kept ones avoids an unpredictable branch.
  parts.for_each([&](std::size_t part, std::size_t from, std::size_t /*end*/) {
    const std::size_t last = starts[part + 1];
    for (std::size_t to = starts[part]; to < last; ++from) {
      keep(from, to);
      to += flags[from] != 0 ? 1 : 0;
    }
  });
}

template <class Flag, class Position>
void compact_positions(const Cpu& backend, const Compaction& job) {
  auto* positions = static_cast<Position*>(job.output);
  for_each_kept<Flag>(backend, job, [=](std::size_t from, std::size_t to) {
    positions[to] = static_cast<Position>(from);
  });
}

template <class Flag>
void compact_flagged(const Cpu& backend, const Compaction& job) {
  if (job.values == nullptr) {
    if (job.value_bytes == 4) return compact_positions<Flag, Index>(backend, job);
    return compact_positions<Flag, Offset>(backend, job);
  }
  const auto* values = static_cast<const char*>(job.values);
  auto* output = static_cast<char*>(job.output);
  with_row_bytes(job.value_bytes, [&](auto bytes) {
    for_each_kept<Flag>(backend, job, [=](std::size_t from, std::size_t to) {
      std::memcpy(output + to * bytes, values + from * bytes, bytes);
    });
  });
}

}  // namespace

void run_compaction(const Cpu& backend, const Compaction& job) {
  if (job.flag_bytes == 1) return compact_flagged<std::uint8_t>(backend, job);
  compact_flagged<std::uint32_t>(backend, job);
}

}  // namespace mortree::detail
