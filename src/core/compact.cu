#include <mortree/detail/core/loops.hpp>
#include <mortree/scan.hpp>

#include <thrust/iterator/counting_iterator.h>
#include <cub/device/device_select.cuh>

#include "core/cub_call.hpp"

namespace mortree::detail {
namespace {

template <class Values, class Output>
void select(const Cuda& backend, const Compaction& job, Values values, Output* output) {
  const auto flagged = [&](auto* flags) {
    run_cub(backend, "compacting", [&](void* temporary, std::size_t& bytes) {
      return cub::DeviceSelect::Flagged(temporary, bytes, values, flags, output, job.kept,
                                        static_cast<std::int64_t>(job.size), stream_of(backend));
    });
  };
  if (job.flag_bytes == 1) return flagged(static_cast<const std::uint8_t*>(job.flags));
  flagged(static_cast<const std::uint32_t*>(job.flags));
}

template <class Word>
__global__ void gather_values(Compaction job, const Offset* positions) {
  const auto words = static_cast<Offset>(job.value_bytes / sizeof(Word));
  const Offset total = *job.kept * words;
  const Offset step = Offset{gridDim.x} * blockDim.x;
  for (Offset i = Offset{blockIdx.x} * blockDim.x + threadIdx.x; i < total; i += step) {
    const Offset value = i / words;
    static_cast<Word*>(job.output)[i] =
        static_cast<const Word*>(job.values)[(positions[value] - value) * words + i];
  }
}

bool moves_whole_words(const Compaction& job) {
  return (reinterpret_cast<std::uintptr_t>(job.values) |
          reinterpret_cast<std::uintptr_t>(job.output) | job.value_bytes) %
             4 ==
         0;
}

}  // namespace

void run_compaction(const Cuda& backend, const Compaction& job) {
  if (job.size == 0) return zero_bytes(backend, job.kept, sizeof(Offset));
  const thrust::counting_iterator<Offset> long_positions(0);
  if (job.values == nullptr && job.value_bytes == 4) {
    return select(backend, job, thrust::counting_iterator<Index>(0),
                  static_cast<Index*>(job.output));
  }
  if (job.values == nullptr) {
    return select(backend, job, long_positions, static_cast<Offset*>(job.output));
  }
  const bool words = moves_whole_words(job);
  if (words && job.value_bytes == 4) {
    return select(backend, job, static_cast<const std::uint32_t*>(job.values),
                  static_cast<std::uint32_t*>(job.output));
  }

  const auto lock = lock_scratch(backend);
  auto* positions = scratch_array<Offset>(backend, Scratch::stage, job.size);
  select(backend, job, long_positions, positions);
  const auto gather = words ? gather_values<std::uint32_t> : gather_values<std::uint8_t>;
  gather<<<striding_blocks(backend), striding_threads, 0, stream_of(backend)>>>(job, positions);
  check_launch("gather_values");
}

}  // namespace mortree::detail
