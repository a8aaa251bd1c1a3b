#pragma once

#include <algorithm>

#include "neighbors/knn/knn.hpp"
#include "neighbors/knn/team_walk.cuh"

// The k nearest on the GPU, with a *team* of many threads on each query. It serves for a large k,
// for queries that are too few to fill the card, and for the rows that other kernels leave
// unfinished.
//
// A block collects some rows, and each of its warps takes one at a time. A row that passes a warp's
// budget waits for the whole block. Then each warp searches a share of the slots, and the first
// merges what they found.
//
// A row that is too long for shared memory is found in parts. Each has the nearest that come after
// the last entry of the one before.
namespace mortree::detail {

enum class TeamRows { all, unfinished };

inline constexpr int most_team_warps = 8;
inline constexpr int most_team_rows = 1024;  ///< For one block.

struct TeamPlan {
  TeamRows rows;
  int rows_per_block;
  int part_length;
};

/// Writes the row of one item. With `is_block`, all the block's warps call this together. A warp
/// alone returns false if it passes its budget. It starts from the `guess` of its last row, and
/// leaves the next.
template <class Primitive>
__device__ bool find_row_as_team(const FindRow<Primitive, Cuda>& job,
                                 const BvhView<Primitive>& tree, const TeamPlan& plan, Index item,
                                 bool is_block, ScalarOf<Primitive>& guess) {
  using T = ScalarOf<Primitive>;
  using Entry = NearestEntry<T>;
  extern __shared__ uint4 shared_memory[];
  __shared__ int sizes[most_team_warps];
  const auto memory_of = [&](int warp) {
    return reinterpret_cast<Entry*>(shared_memory) + warp * WarpPool<T>::length(plan.part_length);
  };
  const auto warp = static_cast<int>(warp_in_block());
  const auto warps = static_cast<int>(blockDim.x / 32);

  const auto query = job.queries.at(tree, static_cast<std::size_t>(item));
  SlotRange slots = query.site.slots();
  if (is_block) {
    const Index size = lesser(slots.end, tree.size()) - slots.begin;
    const Index share = size / warps + 1;
    slots.begin += lesser(size, share * warp);
    slots.end = slots.begin + lesser(share, size - lesser(size, share * warp));
  }

  const bool may_guess = !is_block && plan.rows == TeamRows::all && job.queries.are_close &&
                         job.k > largest_shared_k && job.k == plan.part_length;
  Entry floor{no_id, -1};
  bool has_more = query.is_live;
  for (int done = 0; done < job.k;) {
    const int wanted = lesser(plan.part_length, job.k - done);
    const bool guesses = may_guess && guess < job.squared_radius;
    WarpPool<T> pool(memory_of(warp), wanted, floor, guesses ? guess : job.squared_radius, guesses);
    int steps = 0;
    const auto search = [&](const ImageDistances<Primitive>& distances) {
      const Index grain = (is_point<Primitive> ? 64 : 32) + wanted / 4;
      return TeamWalk<Primitive>(tree, distances, pool, job.excluded_from(query.row))
          .run(grain, steps, is_block ? max_count : 192 + done / 4 + wanted / 2);
    };
    if (has_more &&
        !search_nearest_images(tree, query.site, slots, pool, job.queries.fault, search))
      return false;
    guess = infinity<T>();
    if (guesses && pool.size() < wanted) continue;

    if (is_block) {
      if (lane() == 0) sizes[warp] = pool.size();
      __syncthreads();
      for (int other = 1; warp == 0 && other < warps; ++other) {
        const Entry* theirs = pool.entries_in(memory_of(other));
        for (int first = 0; first < sizes[other]; first += 32)
          pool.offer(first + lane() < sizes[other],
                     theirs[lesser(first + lane(), sizes[other] - 1)]);
      }
    }
    const bool leads = !is_block || warp == 0;
    const Entry* found = pool.entries_in(memory_of(is_block ? 0 : warp));
    if (leads) pool.sort();
    for (int i = lane(); leads && i < wanted; i += 32)
      job.write(query.row, done + i, i < pool.size() ? found[i] : Entry{no_id, infinity<T>()});

    if (is_block && threadIdx.x == 0) sizes[0] = pool.size();
    if (is_block) __syncthreads();
    has_more = (is_block ? sizes[0] : pool.size()) == wanted;
    if (has_more) floor = found[wanted - 1];
    if (has_more) guess = floor.squared_distance * allowance_for_guess<T>(wanted);
    if (is_block) __syncthreads();
    done += wanted;
  }
  return true;
}

/// With IsPlain the tree has no cell or batch, which saves many registers.
template <bool IsPlain, class Primitive>
__global__ void __launch_bounds__(32 * most_team_warps,
                                  card::resident_blocks((IsPlain ? 4 : 3) -
                                                            (sizeof(ScalarOf<Primitive>) == 8),
                                                        32 * most_team_warps))
    find_team_rows(const __grid_constant__ FindRow<Primitive, Cuda> job, TeamPlan plan) {
  __shared__ Index items[most_team_rows];
  __shared__ int count;
  const auto size = static_cast<Offset>(job.queries.size());
  const Offset first_item = Offset{blockIdx.x} * plan.rows_per_block;
  const bool takes_all = plan.rows == TeamRows::all;
  if (threadIdx.x == 0)
    count =
        takes_all ? static_cast<int>(lesser<Offset>(plan.rows_per_block, size - first_item)) : 0;
  __syncthreads();
#pragma unroll 4
  for (unsigned i = threadIdx.x; i < plan.rows_per_block; i += blockDim.x) {
    if (takes_all) {
      items[i] = static_cast<Index>(first_item + i);
      continue;
    }
    // Unfinished rows come in runs, which are dealt out among all the blocks.
    const Offset row = blockIdx.x + Offset{i} * gridDim.x;
    const Index item = row < size ? job.unfinished_item(row) : no_id;
    if (item >= 0) items[atomicAdd(&count, 1)] = item;
  }
  __syncthreads();

  BvhView<Primitive> tree = job.tree;
  if constexpr (IsPlain) tree.domain = {};
  auto guess = infinity<ScalarOf<Primitive>>();
  // One loop for both turns, since the walk is compiled into each place that calls it.
#pragma unroll 1
  for (bool is_block = false;; is_block = true) {
    bool has_left_any = false;
    const auto stride = static_cast<int>(is_block ? 1 : blockDim.x / 32);
#pragma unroll 1
    for (auto i = static_cast<int>(is_block ? 0 : warp_in_block()); i < count; i += stride) {
      const Index item = __shfl_sync(all_lanes, items[i], 0);
      if (item == no_id) continue;
      const bool is_done = find_row_as_team(job, tree, plan, item, is_block, guess);
      if (is_done && !is_block && lane() == 0) items[i] = no_id;
      has_left_any |= !is_done;
    }
    if (__syncthreads_or(has_left_any) == 0) return;
  }
}

template <class Primitive>
void find_rows_by_teams(const Cuda& backend, const FindRow<Primitive, Cuda>& job, TeamRows rows) {
  using T = ScalarOf<Primitive>;
  constexpr int longest_part = 512;
  const int part_length = (job.k - 1) / ((job.k - 1) / longest_part + 1) + 1;
  // A block gets 48 kB without asking, of which its items take some.
  const std::size_t warp_bytes = WarpPool<T>::length(part_length) * sizeof(NearestEntry<T>);
  const std::size_t warps = std::min<std::size_t>(most_team_warps, 43 * 1024 / warp_bytes);

  // Most blocks that look for unfinished rows find none, so those take many rows each.
  const std::size_t size = job.queries.size();
  const std::size_t share = size / (4 * static_cast<std::size_t>(Access::multiprocessors(backend)));
  const std::size_t rows_per_block =
      rows == TeamRows::all ? warps * std::clamp<std::size_t>(share / warps / 8, 1, 16)
                            : std::clamp<std::size_t>(share + 1, warps, most_team_rows);
  auto kernel = find_team_rows<true, Primitive>;
  if constexpr (is_point<Primitive>) {
    if (job.tree.domain.systems != nullptr) kernel = find_team_rows<false, Primitive>;
  }
  kernel<<<static_cast<unsigned>((size - 1) / rows_per_block + 1),
           static_cast<unsigned>(32 * warps), warps * warp_bytes, stream_of(backend)>>>(
      job, {rows, static_cast<int>(rows_per_block), part_length});
  check_launch("find_team_rows");
}

}  // namespace mortree::detail
