#pragma once

#include <cstdint>

#include <mortree/atomic.hpp>

#include "core/stage.hpp"

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)
#include <mortree/detail/core/warp.cuh>
#endif

// Work that most calls do not need, in one launch. A *job* is a function that calls
// `phases.run(size, stage)` for one parallel loop after another, and works their sizes out from the
// back end's memory. So a job that finds nothing to do costs one empty kernel, however many phases
// it has, on a stream and in a graph.
//
// On the GPU every thread runs the job. Warps claim a phase's items 32 at a time, and then wait
// until all are done. They wait only for items that running warps have claimed, so one resident
// block is enough. A block may start after the last phase has ended, and must take the same way as
// the others: no phase may change what the job has already read.
namespace mortree::detail {

/// Must be all zero before a job runs.
struct PhaseCounters {
  static constexpr int most_phases = 16;

  Index claimed[most_phases], finished[most_phases];  ///< In runs of 32 items.
};

class CpuPhases {
 public:
  /// So many consecutive items run in step.
  static constexpr Index lanes = 1;

  explicit CpuPhases(const Cpu& backend) : backend_(backend) {}

  /// `grain` is the fewest items that are worth a thread.
  template <class Stage>
  void run(Index size, const Stage& stage, std::size_t grain = 256) const {
    run_stage(backend_, static_cast<std::size_t>(size), stage, grain);
  }

  /// Adds to a sum. All `lanes` must call it together.
  static void add(std::uint64_t& sum, std::uint64_t value) { fetch_add(sum, value); }

 private:
  const Cpu& backend_;
};

template <class Job>
void run_phases(const Cpu& backend, PhaseCounters* /*counters*/, const Job& job) {
  CpuPhases phases(backend);
  job(phases);
}

/// The items that a phase needs to keep the back end busy.
inline Index phase_threads(const Cpu& backend) {
  return backend.threads() > 1 ? 4 * backend.threads() : 1;
}

#if defined(MORTREE_HAS_CUDA) && defined(__CUDACC__)
inline constexpr int phase_block_threads = 128;
inline constexpr int phase_blocks = 4;  ///< On a multiprocessor.

class GpuPhases {
 public:
  static constexpr Index lanes = 32;

  __device__ explicit GpuPhases(PhaseCounters* counters) : counters_(counters) {}

  template <class Stage>
  __device__ void run(Index size, const Stage& stage, std::size_t /*grain*/ = 0) {
    if (size == 0) return;
    const Index runs = (size - 1) / lanes + 1;
    Index done = 0;
    for (Index next = claim(runs); next < runs; next = claim(runs), ++done) {
      if (lane() < size - next * lanes) stage(next * lanes + lane());
    }
    __threadfence();
    __syncthreads();
    if (lane() == 0 && done > 0) atomicAdd(&counters_->finished[phase_], done);
    __syncthreads();
    while (threadIdx.x == 0 && load_relaxed(&counters_->finished[phase_]) < runs) __nanosleep(200);
    __threadfence();
    __syncthreads();
    ++phase_;
  }

  __device__ static void add(std::uint64_t& sum, std::uint64_t value) {
    for (int bit = 1; bit < lanes; bit *= 2) value += __shfl_xor_sync(all_lanes, value, bit);
    if (lane() == 0) fetch_add(sum, value);
  }

 private:
  __device__ Index claim(Index runs) const {
    __syncwarp();
    Index* claimed = &counters_->claimed[phase_];
    Index next = runs;
    if (lane() == 0 && load_relaxed(claimed) < runs) next = atomicAdd(claimed, 1);
    return __shfl_sync(all_lanes, next, 0);
  }

  PhaseCounters* counters_;
  int phase_ = 0;
};

template <class Job>
__global__ void __launch_bounds__(phase_block_threads, phase_blocks)
    phases_kernel(PhaseCounters* counters, const Job job) {
  GpuPhases phases(counters);
  job(phases);
}

template <class Job>
void run_phases(const Cuda& backend, PhaseCounters* counters, const Job& job) {
  const auto blocks = static_cast<unsigned>(phase_blocks * Access::multiprocessors(backend));
  phases_kernel<<<blocks, phase_block_threads, 0, stream_of(backend)>>>(counters, job);
  check_launch("phases");
}

inline Index phase_threads(const Cuda& backend) {
  return phase_blocks * phase_block_threads * Access::multiprocessors(backend);
}
#endif

}  // namespace mortree::detail
