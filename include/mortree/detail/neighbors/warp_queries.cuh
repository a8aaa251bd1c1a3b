#pragma once

#include <mortree/backend.hpp>
#include <mortree/detail/core/warp.cuh>
#include <mortree/detail/tree/domain.hpp>

// How kernels that take queries a warp at a time are launched, and which query each lane has.
//
// The points of 32 consecutive items lie close together, so their lanes share one walk
// (warp_walk.cuh) towards all that they can reach (reach.cuh). They read each leaf once, and all
// test the same candidates in step (warp_window.cuh).
namespace mortree::detail {

inline constexpr unsigned query_block_warps = 2;

/// The blocks on a multiprocessor, for launch bounds. Left to itself, the compiler keeps a cell in
/// registers for the sake of rare paths, and fits half as many.
template <class T, bool IsPlain>
inline constexpr int query_blocks = card::resident_blocks((IsPlain ? 24 : 16) *
                                                              (sizeof(T) == 4 ? 3 : 2) / 3,
                                                          32 * query_block_warps);

/// The item of this block's first lane. Queries at the edges of a periodic cell take the longest,
/// so a kernel should not end with them. It starts an eighth of the way along the curve, which is
/// the cell's middle.
__device__ inline unsigned block_first_item() {
  const unsigned turned = blockIdx.x + gridDim.x / 8;
  return (turned < gridDim.x ? turned : turned - gridDim.x) * blockDim.x;
}

/// The item of this lane.
__device__ inline std::size_t lane_item() { return block_first_item() + threadIdx.x; }

/// Launches a warp for each 32 rows.
template <class... Arguments>
void launch_warps(const Cuda& backend, void (*kernel)(Arguments...), std::size_t rows,
                  const Arguments&... arguments) {
  constexpr unsigned threads = 32 * query_block_warps;
  if (rows == 0) return;
  kernel<<<static_cast<unsigned>((rows + threads - 1) / threads), threads, 0, stream_of(backend)>>>(
      arguments...);
  check_launch("a neighbour query", cudaGetLastError());
}

/// Calls `visit(slots, steps, is_active)` for each system among the live lanes, and each image that
/// any lane in it needs. `images()` gives this lane's, and is asked once home has been visited.
template <bool IsPlain, class T, int D, class Images, class Visit>
__device__ void for_each_shared_image(const Site<T, D>& site, bool is_live, const Images& images,
                                      const Visit& visit, bool visits_home = true) {
  if constexpr (IsPlain) {
    if (any_lane(is_live)) visit(SlotRange{}, Steps<D>{}, is_live);
  } else {
    for (unsigned left = __ballot_sync(all_lanes, is_live); left != 0;) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr): a shuffle takes only numbers.
      const auto* system = reinterpret_cast<const System<T, D>*>(
          __shfl_sync(all_lanes, reinterpret_cast<std::uintptr_t>(site.system), lowest_lane(left)));
      const bool is_member = is_live && site.system == system;
      left &= ~__ballot_sync(all_lanes, is_member);

      StepRange<D> own{};
      StepRange<D> all{};
      Steps<D> steps{};
      do {
        const bool is_active = is_member && own.contains(steps);
        if (any_lane(is_active) && (visits_home || steps != Steps<D>{})) {
          visit(system != nullptr ? system->slots : SlotRange{}, steps, is_active);
        }
        if (steps != Steps<D>{}) continue;
        if (is_member) own = images();
        for (int axis = 0; axis < D; ++axis) {
          all.first[axis] = -greatest_of_lanes(-own.first[axis]);
          all.last[axis] = greatest_of_lanes(own.last[axis]);
        }
      } while (all.advance_from_home(steps));
    }
  }
}

}  // namespace mortree::detail
