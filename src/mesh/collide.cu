#include "mesh/collide.hpp"

#include <mortree/detail/core/warp.cuh>

// The GPU's kernel for pairs of triangles. Pairs of boxes take the plain one, a thread to a row.
//
// The exact test of two triangles costs many steps of a walk, and a long triangle can have a
// hundred times the candidates of those beside it. So each lane walks for its own triangle, and
// puts its candidates in a ring that the warp shares. Whenever 32 wait there, each lane tests one,
// whoever found it. The lanes then add those that meet to their own rows, in the order of the ring,
// so each row has the order of its own walk, as on the CPU.
namespace mortree::detail {

inline constexpr unsigned pair_warps = 2;

/// Left to itself, the compiler takes so many registers for the exact test that only 8 blocks fit.
inline constexpr int pair_blocks = card::resident_blocks(12, 32 * pair_warps);

struct CandidatePair {
  Index slot, candidate;  ///< Slots in the first tree and in the other.
};

/// The steps of a first walk. One in an even mesh takes about two hundred.
inline constexpr Index pair_budget = 1024;

template <class T>
__global__ void __launch_bounds__(32 * pair_warps, pair_blocks)
    find_triangle_pairs(const PairPass<PairTest::triangles, T, 3, Device> job) {
  const auto& search = job.search;
  // The ring has room for 32 new pairs behind those that are still too few to test.
  constexpr unsigned ring_size = 64;
  __shared__ CandidatePair rings[pair_warps][ring_size];
  CandidatePair* ring = rings[warp_in_block()];
  unsigned tested = 0;
  unsigned found = 0;

  const unsigned item = blockIdx.x * blockDim.x + threadIdx.x;
  const bool has_row = item < static_cast<unsigned>(search.rows);
  const Index slot = has_row ? static_cast<Index>(item) : no_id;
  UncappedRow<ListPass<T, 3, Device>> row(job.pass, has_row ? search.row(slot) : no_id);
  bool is_walking = row.is_wanted() && search.is_live(slot);
  auto candidates = job.first_walk(slot, is_walking, pair_budget);

  while (true) {
    const Index candidate = is_walking ? candidates.next() : no_id;
    is_walking = candidate != no_id;
    const unsigned finders = __ballot_sync(all_lanes, is_walking);
    if (is_walking) ring[(found + lanes_below(finders)) % ring_size] = {slot, candidate};
    found += count_ones(finders);
    if (finders != 0 && found - tested < 32) continue;

    __syncwarp();
    const unsigned count = lesser(found - tested, 32U);
    const bool has_pair = threadIdx.x % 32 < count;
    const CandidatePair pair = has_pair ? ring[(tested + lane()) % ring_size] : CandidatePair{};
    const bool meets = has_pair && search.meets(pair.slot, pair.candidate);
    for (unsigned left = __ballot_sync(all_lanes, meets); left != 0; left &= left - 1) {
      const CandidatePair met = ring[(tested + lowest_lane(left)) % ring_size];
      if (met.slot == slot) row.add(search.other.permutation[met.candidate], T(0));
    }
    tested += count;
    __syncwarp();
    if (finders == 0) break;
  }
  if (has_row && search.is_live(slot)) job.end_walk(slot, candidates);
  row.close();
}

template <class Job>
struct WalkBoxRow {
  Job job;

  __device__ void operator()(Index slot) const { job.walk_row(slot, pair_budget); }
};

template <PairTest Test, class T, int D>
void walk_pairs(const Cuda& backend, const PairPass<Test, T, D, Device>& job) {
  const auto rows = static_cast<std::size_t>(job.search.rows);
  if constexpr (Test == PairTest::boxes) {
    for_each(backend, rows, WalkBoxRow<PairPass<Test, T, D, Device>>{job});
  } else {
    constexpr unsigned threads = 32 * pair_warps;
    const auto blocks = static_cast<unsigned>((rows + threads - 1) / threads);
    find_triangle_pairs<<<blocks, threads, 0, stream_of(backend)>>>(job);
    check_launch("triangle pairs");
  }
}

MORTREE_INSTANTIATE_PAIRS(Cuda)

}  // namespace mortree::detail
