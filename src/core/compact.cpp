#include <mortree/scan.hpp>

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "core/cpu_parts.hpp"

namespace mortree::detail {
namespace {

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

/// `Bytes` is the size of a value, or zero if that is only known at run time.
template <class Flag, std::size_t Bytes>
void compact_sized(const Cpu& backend, const Compaction& job) {
  if (job.values == nullptr) {
    using Position = std::conditional_t<Bytes == 4, Index, Offset>;
    auto* positions = static_cast<Position*>(job.output);
    for_each_kept<Flag>(backend, job, [=](std::size_t from, std::size_t to) {
      positions[to] = static_cast<Position>(from);
    });
    return;
  }
  const auto* values = static_cast<const char*>(job.values);
  auto* output = static_cast<char*>(job.output);
  for_each_kept<Flag>(backend, job, [=, given = job.value_bytes](std::size_t from, std::size_t to) {
    const std::size_t bytes = Bytes > 0 ? Bytes : given;
    std::memcpy(output + to * bytes, values + from * bytes, bytes);
  });
}

template <class Flag>
void compact_flagged(const Cpu& backend, const Compaction& job) {
  if (job.value_bytes == 4) return compact_sized<Flag, 4>(backend, job);
  if (job.value_bytes == 8) return compact_sized<Flag, 8>(backend, job);
  compact_sized<Flag, 0>(backend, job);
}

}  // namespace

void run_compaction(const Cpu& backend, const Compaction& job) {
  if (job.flag_bytes == 1) return compact_flagged<std::uint8_t>(backend, job);
  compact_flagged<std::uint32_t>(backend, job);
}

}  // namespace mortree::detail
