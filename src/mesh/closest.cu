#include "mesh/closest.hpp"

#include <mortree/atomic.hpp>

#include "mesh/closest_warp.cuh"

// A group near the centre of a curved surface can take twenty times the usual work, and the GPU
// would sit idle waiting for the last of those. So once every group has started, the long ones
// pause, and a second launch shares the queries of each among several warps. Which of them pause
// depends on timing; the answers do not.
namespace mortree::detail {
namespace {

constexpr unsigned block_warps = 2;
constexpr unsigned warps_per_paused = 8;
constexpr unsigned steps_before_pause = 16;

struct PauseSignals {
  Index all_have_started;
  Index requests;
};

template <class T>
struct PausedGroups {
  PauseSignals* signals;
  Index* first_queries;
  GroupProgress<T>* lanes;
  Index capacity;  ///< Zero if there is no scratch for them.

  /// The entry to pause into, or `capacity` or more to go on.
  __device__ Index request() const {
    Index entry = capacity;
    if (lane() == 0 && load_relaxed(&signals->all_have_started) != 0) {
      entry = atomicAdd(&signals->requests, 1);
    }
    return __shfl_sync(all_lanes, entry, 0);
  }
};

template <class T>
__global__ void __launch_bounds__(32 * block_warps, 64 / sizeof(T))
    closest_kernel(ClosestJob<T, Device> job, PausedGroups<T> paused, bool resumes) {
  __shared__ typename ClosestGroup<T>::Storage storage[block_warps];
  const unsigned warp = blockIdx.x * block_warps + warp_in_block();
  unsigned i = 32 * warp + lane();
  GroupProgress<T> progress{{job.squared_distance}, job.tree.node_count() > 0 ? 1 : 0};
  bool is_mine = true;
  if (resumes) {
    const auto entry = static_cast<Index>(warp / warps_per_paused);
    if (entry >= paused.signals->requests) return;
    i = paused.first_queries[entry] + lane();
    progress = paused.lanes[32 * entry + lane()];
    progress.depth = __shfl_sync(all_lanes, progress.depth, 0);
    is_mine = lane() * warps_per_paused / 32 == warp % warps_per_paused;
  } else if (paused.capacity > 0 && blockIdx.x == gridDim.x - 1) {
    store_relaxed(&paused.signals->all_have_started, 1);
  }

  is_mine = is_mine && i < job.queries.size();
  const Index row = is_mine ? job.queries.row(static_cast<Index>(i)) : no_id;
  Vec<T, 3> point = is_mine ? job.queries.points[row] : Vec<T, 3>{};
  if (!is_mine || !within_limit(point)) {
    point = {};
    progress.nearest = {-1};
  }

  ClosestGroup<T> group(job.tree, point, progress, storage[warp % block_warps]);
  Index entry = paused.capacity;
  bool may_pause = !resumes && paused.capacity > 0;
  for (unsigned steps = 1; group.step(); ++steps) {
    if (!may_pause || steps < steps_before_pause || steps % 4 != 0) continue;
    entry = paused.request();
    if (entry < paused.capacity) break;
    may_pause = entry == paused.capacity;
  }

  progress = group.settled();
  if (entry < paused.capacity) {
    if (lane() == 0) paused.first_queries[entry] = static_cast<Index>(i);
    paused.lanes[32 * entry + lane()] = progress;
  } else if (row != no_id) {
    job.write(row, point, progress.nearest);
  }
}

template <class T>
PausedGroups<T> room_to_pause(const Cuda& backend, std::size_t groups) {
  // No more can be running at once.
  const auto capacity = lesser<std::size_t>(groups, 32 * Access::multiprocessors(backend));
  const auto lay_out = [&](Arena& arena) {
    return PausedGroups<T>{arena.take<PauseSignals>(1), arena.take<Index>(capacity),
                           arena.take<GroupProgress<T>>(32 * capacity),
                           static_cast<Index>(capacity)};
  };
  if (!can_have(backend, Scratch::result, measured_bytes(lay_out))) return {};
  const PausedGroups<T> paused = laid_out_scratch(backend, Scratch::result, lay_out);
  zero_bytes(backend, paused.signals, sizeof(PauseSignals));
  return paused;
}

}  // namespace

template <class T>
void find_closest(const Cuda& backend, const ClosestJob<T, Device>& job) {
  const std::size_t groups = (job.queries.size() + 31) / 32;
  if (groups == 0) return;
  const PausedGroups<T> paused = room_to_pause<T>(backend, groups);
  const auto launch = [&](std::size_t warps, bool resumes) {
    const auto blocks = static_cast<unsigned>((warps + block_warps - 1) / block_warps);
    closest_kernel<<<blocks, 32 * block_warps, 0, stream_of(backend)>>>(job, paused, resumes);
    check_launch("closest points");
  };
  launch(groups, /*resumes=*/false);
  if (paused.capacity > 0) launch(paused.capacity * warps_per_paused, /*resumes=*/true);
}

MORTREE_INSTANTIATE_CLOSEST(Cuda, float)
MORTREE_INSTANTIATE_CLOSEST(Cuda, double)

}  // namespace mortree::detail
