#include <mortree/detail/core/loops.hpp>
#include <mortree/scan.hpp>

#include <thrust/iterator/counting_iterator.h>
#include <cub/device/device_select.cuh>

#include "core/copy_rows.hpp"
#include "core/cub_call.hpp"

// Stream compaction on the GPU, by CUB's DeviceSelect, which keeps the order of the input. Each
// type that CUB moves is a kernel to compile, so it moves only positions and values of one aligned
// 32-bit word. For any other value it lists the kept positions in scratch, and a second kernel
// copies the values from those. The count stays on the device, so nothing waits.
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

/// Strides, as only the device knows how many values are kept.
__global__ void copy_kept(CopyRows<Offset> copy, const Offset* kept) {
  const Offset threads = copy.threads(*kept);
  const Offset step = Offset{gridDim.x} * blockDim.x;
  for (Offset i = Offset{blockIdx.x} * blockDim.x + threadIdx.x; i < threads; i += step) copy(i);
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
  auto copy = CopyRows<Offset>::of({job.values}, {job.output}, job.value_bytes);
  if (copy.word_bytes == 4 && copy.words == 1) {
    return select(backend, job, static_cast<const std::uint32_t*>(job.values),
                  static_cast<std::uint32_t*>(job.output));
  }

  const auto lock = lock_scratch(backend);
  auto* positions = scratch_array<Offset>(backend, Scratch::stage, job.size);
  select(backend, job, long_positions, positions);
  copy.from.rows = positions;
  copy.add_lanes(job.size, INT64_MAX);
  copy_kept<<<striding_blocks(backend), striding_threads, 0, stream_of(backend)>>>(copy, job.kept);
  check_launch("copy_kept");
}

}  // namespace mortree::detail
