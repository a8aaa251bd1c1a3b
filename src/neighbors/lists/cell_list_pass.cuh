#pragma once

#include <mortree/block_scan.hpp>

#include "neighbors/lists/bare_rows.cuh"
#include "neighbors/lists/cell_list.hpp"

// The GPU's pass over a cell list with no filter, and its kernels for awkward input.
//
// A thread takes each row (bare_rows.cuh). Within one image that is never far from even, since a
// row with m candidates comes with about m^2 pairs among those. Two more launches follow, which
// find nothing to do for most input:
//
//   1. If a bin is crowded, all rows are counted through the summaries of crowded_bins.hpp.
//   2. In a cell far smaller than the radius, a few rows may have all the work. Each of those gets
//   a
//      block, whose threads take an image each. A scan of their counts puts the entries in the
//      order of `CellListSearch::run`.
namespace mortree::detail {

template <class T, int D>
struct CountCrowdedRow {
  CellListSearch<T, D> search;
  ListPass<T, D, Device> pass;

  __device__ void operator()(Index item) const {
    const Ball<T, D> ball = search.ball(static_cast<std::size_t>(item));
    Offset count = 0;
    Steps<D> steps{};
    for (bool has_image = ball.is_live; has_image; has_image = search.next_image(ball, steps)) {
      const ImageTest<T, D> test = search.template test_for<KeepAll>(ball, steps);
      const auto count_slots = [&](Index begin, Index end) {
        search.test_run(
            ball, test, begin, end, KeepAll{}, Alone{},
            [&](Index, std::uint32_t listed, const auto&) { count += count_ones(listed); });
      };
      search.for_each_run(ball.site, test.image, true, Alone{}, [&](Index begin, Index end) {
        const Index whole = count_whole(search.list, test, begin, end, count_slots);
        count += whole;
      });
    }
    pass.write_count(ball.row, count);
  }
};

inline constexpr int image_threads = 256;

template <class T, int D>
__global__ void __launch_bounds__(image_threads)
    search_many_images(CellListSearch<T, D> search, SlotQueue queue, ListPass<T, D, Device> pass) {
  for (unsigned task = blockIdx.x; task < static_cast<unsigned>(*queue.size); task += gridDim.x) {
    Ball<T, D> ball = search.ball_at(static_cast<Index>(queue.slots[task]), true);
    Offset start = pass.fills() ? pass.start(ball) : 0;
    if (!ball.is_live) continue;
    const auto images = static_cast<Index>(ball.images.size());
    for (Index first_image = 0; first_image < images; first_image += image_threads) {
      const Index position = first_image + static_cast<Index>(threadIdx.x);
      const Steps<D> steps = steps_at(ball.images, lesser(position, images - 1));
      const bool is_near =
          position < images && (position == 0 || ball.site.may_reach(steps, search.radius));
      const ImageTest<T, D> test = search.template test_for<KeepAll>(ball, steps);
      // The first round counts the image's entries, and the second writes them.
      Offset next = 0;
#pragma unroll 1
      for (int round = 0; round < (pass.fills() ? 2 : 1); ++round) {
        const auto take = [&](Index first, std::uint32_t listed, const auto&) {
          if (round == 0) next += count_ones(listed);
          for (; round == 1 && listed != 0; listed &= listed - 1) {
            pass.write(next++, search.pair(ball.site, ball.row, first + lowest_bit(listed), steps));
          }
        };
        search.for_each_run(ball.site, test.image, is_near, Alone{}, [&](Index begin, Index end) {
          search.test_run(ball, test, begin, end, KeepAll{}, Alone{}, take);
        });
        if (round == 1) break;
        const BlockSums<Offset> sums = block_scan<image_threads>(next);
        next = start + sums.exclusive;
        start += sums.total;
      }
    }
    if (!pass.fills() && threadIdx.x == 0) pass.write_count(ball.row, start);
  }
}

template <class T, int D>
void run_unfiltered(const Cuda& backend, const CellListSearch<T, D>& search,
                    const CellListLimits& limits, const SlotQueue& many_images,
                    const ListPass<T, D, Device>& pass) {
  CellListSearch<T, D> lone = search;
  lone.most_lone_images = limits.lone_images;
  run_lone_rows(backend, lone, pass);
  if (!pass.fills() && limits.crowd < search.list.size) {
    for_each_below(backend, search.list.crowded_rows, CountCrowdedRow<T, D>{lone, pass});
  }
  if (many_images.size == nullptr) return;
  const unsigned blocks =
      lesser(static_cast<unsigned>(search.size()), striding_blocks(backend) / 2);
  search_many_images<<<blocks, image_threads, 0, stream_of(backend)>>>(search, many_images, pass);
  check_launch("search_many_images", cudaGetLastError());
}

}  // namespace mortree::detail
