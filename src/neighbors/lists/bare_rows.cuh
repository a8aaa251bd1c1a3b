#pragma once

#include <mortree/detail/neighbors/cell_list_kernels.cuh>

// The GPU's common passes over a cell list: counting, and filling in bare ids, with no filter.
//
// A thread takes a row. It reads a *tile* of candidates at a time and tests that with no branch. It
// searches home with the code for open space wherever that is exact, and only then loads what the
// other images need. Each kernel has a second form, IsPlain, with no code for cells or batches.
//
// They find the same pairs in the same order as `CellListSearch::run`.
namespace mortree::detail {

inline constexpr int tile_length = 8;

/// The search with its cell dropped. That finds the pairs at home, if `is_plain_at_home`.
template <bool IsPlain, class T, int D>
__device__ CellListSearch<T, D> at_home(CellListSearch<T, D> search) {
  if constexpr (IsPlain) search.list.order = nullptr;
  search.make_plain();
  return search;
}

/// Calls `test(first, count, others)` for each tile of candidates near the image, of which the
/// first `count` are real. With no branch within a tile, its reads overlap and lanes stay
/// together.
template <bool IsPlain, class T, int D, class Test>
__device__ void for_each_tile(const CellListSearch<T, D>& search, const Site<T, D>& site,
                              const Image<T, D>& image, const Test& test) {
  Candidate<T, D> others[tile_length] = {};
  search.for_each_run(site, image, true, Alone{}, [&](Index begin, Index end) {
    const Candidate<T, D>* tile = search.list.candidates + begin;
#pragma unroll 1
    for (Index left = end - begin; left > 0; left -= tile_length, tile += tile_length) {
#pragma unroll
      for (int k = 0; k < tile_length; ++k) {
        // Leaving old values in place saves instructions, where there are registers to spare.
        if (!IsPlain || sizeof(T) > 4) others[k] = {};
        if (k < left) others[k] = tile[k];
      }
      test(end - left, left, others);
    }
  });
}

/// Calls `take(is_listed, id)` for each candidate of `at_home`, and `end_tile()` after each tile.
template <class T, int D, class Take, class EndTile>
__device__ void test_home(const CellListSearch<T, D>& search, const Ball<T, D>& ball,
                          const Take& take, const EndTile& end_tile) {
  // One unsigned comparison leaves out the row's own id or, for a half list, all ids up to it.
  const auto left_out = static_cast<std::uint32_t>(search.rule.half ? ball.row : 0);
  const Vec<T, D> point = ball.site.point;
  for_each_tile<true>(
      search, ball.site, ball.site.image({}), [&](Index, Index count, const auto& others) {
#pragma unroll
        for (int k = 0; k < tile_length; ++k) {
          const bool counts = static_cast<std::uint32_t>(ball.row - others[k].id) > left_out;
          take((k < count) & counts &
                   (distance_squared(point, others[k].point) <= search.squared_radius),
               others[k].id);
        }
        end_tile();
      });
}

/// As `test_home`, for the other images, and for home unless that is plain.
template <class T, int D, class Take, class EndTile>
__device__ void test_images(const CellListSearch<T, D>& search, const Take& take,
                            const EndTile& end_tile) {
  // Reading the ball only now leaves the registers to the plain search.
  asm volatile("" ::: "memory");
  const bool has_left_home = search.is_plain_at_home(cell_list_item());
  if (has_left_home && !search.is_outer(cell_list_item())) return;
  const Ball<T, D> ball = search.ball(cell_list_item());
  Steps<D> steps{};
  if (!ball.is_live || (has_left_home && !search.next_image(ball, steps))) return;
  do {
    const ImageTest<T, D> test = search.template test_for<KeepAll>(ball, steps);
    for_each_tile<false>(
        search, ball.site, test.image, [&](Index first, Index count, const auto& others) {
          unsigned listed = 0;
          unsigned doubtful = 0;
#pragma unroll
          for (int k = 0; k < tile_length; ++k) {
            const T squared_distance = distance_squared(test.image.point, others[k].point);
            listed |= ((k < count) & test.may_list(others[k], squared_distance)) != 0 ? 1U << k : 0;
            doubtful |= squared_distance > test.band.low ? 1U << k : 0;
          }
          listed = search.confirmed(ball, steps, first, listed, doubtful, KeepAll{});
#pragma unroll
          for (int k = 0; k < tile_length; ++k) take((listed >> k & 1) != 0, others[k].id);
          end_tile();
        });
  } while (search.next_image(ball, steps));
}

template <bool IsPlain, class T, int D>
__global__ void __launch_bounds__(32 * query_block_warps, cell_list_blocks<T>(16))
    count_cell_list_rows(CellListSearch<T, D> search, ListPass<T, D, Device> pass) {
  const CellListSearch<T, D> home = at_home<IsPlain>(search);
  const Ball<T, D> ball = home.ball(cell_list_item());
  // The rows of a crowded list are counted through its summaries.
  if (*search.list.crowded_rows != 0) return;
  Index hits = 0;
  const auto take = [&](bool is_listed, Index /*id*/) {
    if (is_listed) ++hits;
  };
  if (ball.is_live && (IsPlain || search.is_plain_at_home(cell_list_item()))) {
    if (search.rule.half) {
      test_home(home, ball, take, [] {});
    } else {
      // Counting the point itself is cheaper than looking at ids.
      hits = -1;
      const Vec<T, D> point = ball.site.point;
      for_each_tile<true>(
          home, ball.site, ball.site.image({}), [&](Index, Index real, const auto& others) {
#pragma unroll
            for (int k = 0; k < tile_length; ++k) {
              take((k < real) & (distance_squared(point, others[k].point) <= search.squared_radius),
                   no_id);
            }
          });
    }
  }
  // Only images can take a row past 32 bits, so only they add to a wider count.
  Offset count = 0;
  if constexpr (!IsPlain) {
    test_images(search, take, [&] {
      count += hits;
      hits = 0;
    });
  }
  pass.write_count(ball.row, count + hits);
}

/// Rows of ids wait in shared memory, and the warp then writes them one by one, so that the stores
/// are coalesced. A lane whose row outgrows its room writes that part itself.
template <bool IsPlain, class T, int D>
__global__ void __launch_bounds__(32 * query_block_warps, cell_list_blocks<T>(11))
    fill_bare_cell_list_rows(CellListSearch<T, D> search, ListPass<T, D, Device> pass) {
  constexpr int staged = 64 + tile_length;
  // The extra column spreads one row over all banks.
  __shared__ Index stages[query_block_warps][staged][33];
  auto& stage = stages[threadIdx.x / 32];

  const CellListSearch<T, D> home = at_home<IsPlain>(search);
  Ball<T, D> ball = home.ball(cell_list_item());
  Offset start = pass.start(ball);
  int size = 0;
  const auto take = [&](bool is_listed, Index id) {
    stage[size][lane()] = id;
    size += is_listed ? 1 : 0;
  };
  const auto make_room = [&] {
    if (size <= staged - tile_length) return;
    for (int i = 0; i < size; ++i) pass.list.ids[start + i] = stage[i][lane()];
    start += size;
    size = 0;
  };
  if (ball.is_live && (IsPlain || search.is_plain_at_home(cell_list_item())))
    test_home(home, ball, take, make_room);
  if constexpr (!IsPlain) {
    if (ball.is_live) test_images(search, take, make_room);
  }
  __syncwarp();
#pragma unroll 4
  for (int owner = 0; owner < 32; ++owner) {
    Index* const row = pass.list.ids.data() + __shfl_sync(all_lanes, start, owner);
    const int length = __shfl_sync(all_lanes, size, owner);
#pragma unroll
    for (int i = 0; i < staged - tile_length; i += 32) {
      if (i + lane() < length) row[i + lane()] = stage[i + lane()][owner];
    }
  }
}

/// A pass with no filter and no cap, in which each row has one thread.
template <class T, int D>
void run_lone_rows(const Cuda& backend, const CellListSearch<T, D>& search,
                   const ListPass<T, D, Device>& pass) {
  const bool is_plain = search.is_plain();
  if (!pass.fills()) {
    const auto count =
        is_plain ? count_cell_list_rows<true, T, D> : count_cell_list_rows<false, T, D>;
    return launch_warps(backend, count, search.size(), search, pass);
  }
  if (pass.has_only_ids()) {
    const auto fill =
        is_plain ? fill_bare_cell_list_rows<true, T, D> : fill_bare_cell_list_rows<false, T, D>;
    return launch_warps(backend, fill, search.size(), search, pass);
  }
  const auto fill = is_plain ? fill_cell_list_rows<true, T, D, KeepAll>
                             : fill_cell_list_rows<false, T, D, KeepAll>;
  launch_warps(backend, fill, search.size(), search, KeepAll{}, pass);
}

}  // namespace mortree::detail
