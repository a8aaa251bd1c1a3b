#pragma once

#include <cstddef>
#include <cstdint>

#include <mortree/backend.hpp>
#include <mortree/detail/core/warp.cuh>
#include <mortree/detail/neighbors/shared_images.hpp>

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

/// The lanes of a warp, for `tour_shared_images`. Each thread holds one.
struct WarpLanes {
  using Set = bool;
  static constexpr unsigned held = 1;

  template <class Holds>
  __device__ static bool where(const Holds& holds) {
    return holds(0);
  }
  template <class Call>
  __device__ static void for_each(bool set, const Call& call) {
    if (set) call(0);
  }
  __device__ static unsigned bits(bool set) { return __ballot_sync(all_lanes, set); }
  __device__ static bool any(bool set) { return any_lane(set); }

  template <class PointerOf>
  __device__ static auto read(int position, const PointerOf& pointer_of) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): a shuffle takes only numbers.
    return reinterpret_cast<decltype(pointer_of(0))>(
        __shfl_sync(all_lanes, reinterpret_cast<std::uintptr_t>(pointer_of(0)), position));
  }

  template <int D>
  __device__ static StepRange<D> merged(const StepRange<D> (&own)[held]) {
    StepRange<D> all{};
    for (int axis = 0; axis < D; ++axis) {
      all.first[axis] = -greatest_of_lanes(-own[0].first[axis]);
      all.last[axis] = greatest_of_lanes(own[0].last[axis]);
    }
    return all;
  }
};

/// The tour of images for a warp, which calls `visit(slots, steps, is_active)`. `images()` gives
/// this lane's. With IsPlain there is only home.
template <bool IsPlain, class T, int D, class Images, class Visit>
__device__ void for_each_shared_image(const Site<T, D>& site, bool is_live, const Images& images,
                                      const Visit& visit, bool visits_home = true) {
  if constexpr (IsPlain) {
    if (any_lane(is_live)) visit(SlotRange{}, Steps<D>{}, is_live);
  } else {
    tour_shared_images<WarpLanes, D>(
        is_live, [&](int) { return site.system; }, [&](int) { return images(); }, visit,
        visits_home);
  }
}

}  // namespace mortree::detail
