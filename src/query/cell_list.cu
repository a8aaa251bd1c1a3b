#include "query/cell_list.hpp"

#include "query/group.cuh"

namespace mortree::detail {

inline constexpr int cell_batch = 8;

/// Calls `take(is_listed, id)` for each candidate, and `end_batch()` after every `cell_batch` of
/// them. With no branch within a batch, its reads overlap and the lanes stay together.
template <class T, int D, class Take, class EndBatch>
__device__ void test_candidates(const CellSearch<T, D>& search, const Candidate<T, D>& self,
                                const Take& take, const EndBatch& end_batch) {
  search.for_each_run(self, [&](Index begin, Index end) {
#pragma unroll 1
    for (Index first = begin; first < end; first += lesser(cell_batch, end - first)) {
      const Candidate<T, D>* batch = search.list.candidates + first;
      Candidate<T, D> others[cell_batch];
#pragma unroll
      for (int k = 0; k < cell_batch; ++k) others[k] = k < end - first ? batch[k] : self;
#pragma unroll
      for (const Candidate<T, D>& other : others) take(search.is_listed(self, other), other.id);
      end_batch();
    }
  });
}

/// Rows wait in shared memory, and the warp then writes them one by one, so that the stores are
/// coalesced. A lane whose row outgrows its room writes that part itself.
template <class T, int D>
__global__ void __launch_bounds__(32 * group_warps)
    fill_cell_rows(CellSearch<T, D> search, CsrSpans<T, Device> list) {
  constexpr int staged = 64 + cell_batch;
  // The extra column spreads one row over all banks.
  __shared__ Index stages[group_warps][staged][33];
  auto& stage = stages[threadIdx.x / 32];

  const Index slot = group_first_slot() + lane();
  Offset start = 0;
  int size = 0;
  if (slot < search.list.size) {
    const Candidate<T, D> self = search.list.candidates[slot];
    start = list.offsets[self.id];
    const auto take = [&](bool is_listed, Index id) {
      stage[size][lane()] = id;
      size += is_listed ? 1 : 0;
    };
    const auto make_room = [&] {
      if (size <= staged - cell_batch) return;
      for (int i = 0; i < size; ++i) list.ids[start + i] = stage[i][lane()];
      start += size;
      size = 0;
    };
    if (row_fits(list, self.id)) test_candidates(search, self, take, make_room);
  }
  __syncwarp();
#pragma unroll 4
  for (int owner = 0; owner < 32; ++owner) {
    Index* const row = list.ids.data() + __shfl_sync(all_lanes, start, owner);
    const int length = __shfl_sync(all_lanes, size, owner);
#pragma unroll
    for (int i = 0; i < staged - cell_batch; i += 32) {
      if (i + lane() < length) row[i + lane()] = stage[i + lane()][owner];
    }
  }
}

template <class T, int D>
__global__ void __launch_bounds__(32 * group_warps)
    count_cell_rows(CellSearch<T, D> search, Offset* offsets) {
  const Index slot = group_first_slot() + lane();
  if (slot >= search.list.size) return;
  Index count = 0;
  const Candidate<T, D> self = search.list.candidates[slot];
  test_candidates(
      search, self, [&](bool is_listed, Index /*id*/) { count += is_listed ? 1 : 0; }, [] {});
  offsets[self.id + 1] = count;
}

/// Takes over from the plain form, unless there are distances to write.
template <class T, int D>
void walk_rows(const Cuda& backend, std::size_t rows,
               const WalkRow<CellSearch<T, D>, T, Device>& job) {
  if (rows == 0 || !job.list.distances.empty()) return for_each(backend, rows, job);
  if (job.list.ids.empty()) {
    return launch_groups(backend, count_cell_rows<T, D>, rows, job.search, job.list.offsets.data());
  }
  launch_groups(backend, fill_cell_rows<T, D>, rows, job.search, job.list);
}

MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_CELL_LIST, Cuda, Vec)

}  // namespace mortree::detail
