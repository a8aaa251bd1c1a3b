#pragma once

#include <cooperative_groups.h>
#include <cooperative_groups/scan.h>

#include <algorithm>

#include <mortree/detail/core/warp.cuh>

#include "core/cuda_check.hpp"
#include "rays/collapse.hpp"

// The GPU opens all the drafts of collapse.hpp in one launch, whatever the tree's depth.
//
// A thread takes a ticket, which is the index of a draft, and waits for that draft to sprout. It
// opens it, claims consecutive indices for the children, writes their sprouts, and takes another
// ticket. Tickets are handed out in order and a parent comes before its children, so a thread waits
// only for threads that are running, however few blocks are resident.
//
// One word, the *tally*, counts the drafts that have sprouted (but for the root) in its high half,
// and those that have been opened in its low. The thread that finds all of them opened publishes
// their number, and threads whose tickets are past that leave.
namespace mortree::detail {

inline constexpr unsigned draft_threads = 128;

/// Chooses a draft's children, and sprouts those that are nodes, from `claim(count)` on.
template <class Source, class Claim>
__device__ void open_draft(const Source& source, const Drafts& out, Index index, const Sprout& from,
                           const Claim& claim) {
  Draft draft{from, 0, 0, {from.subtree}};
  choose_children(source, draft);
  const std::uint64_t contents = contents_of(draft.children);
  Index next = draft.first_draft = claim(static_cast<Index>(contents >> 32));
#pragma unroll
  for (const Subtree child : draft.children) {
    if (child.size() < 3) continue;
    static_cast<volatile std::uint64_t*>(out.sprouts)[next++] =
        same_bits<std::uint64_t>(Sprout{child, index});
  }
  out.drafts[index] = draft;
  out.contents[key_of(source, from.subtree)] = contents;
}

template <class Source>
__global__ void __launch_bounds__(draft_threads)
    open_sprouts(Source source, Drafts drafts, unsigned max_drafts) {
  if (source.radix.size() == 0) return;
  const volatile std::uint64_t* sprouts = drafts.sprouts;
  volatile std::uint64_t* total = drafts.counts;
  // The lanes that open drafts together share one atomic.
  const auto claim = [&](Index count) {
    const auto lanes = cooperative_groups::coalesced_threads();
    const Index through = cooperative_groups::inclusive_scan(lanes, count);
    Index end = 0;
    if (lanes.thread_rank() == lanes.size() - 1) {
      const auto added = static_cast<unsigned long long>(through) << 32 | lanes.size();
      const auto tally =
          added + atomicAdd(reinterpret_cast<unsigned long long*>(drafts.counts + 1), added);
      end = 1 + static_cast<Index>(tally >> 32);
      if (end == static_cast<Index>(tally & 0xFFFFFFFF)) *total = static_cast<std::uint64_t>(end);
    }
    return lanes.shfl(end - through, lanes.size() - 1) + through - count;
  };

  unsigned index = atomicAdd(drafts.tickets, 1);
  while (true) {
    std::uint64_t bits = index < max_drafts ? sprouts[index] : 0;
    if (index == 0) bits = same_bits<std::uint64_t>(Sprout{source.root(), no_id});
    if (!any_lane(bits != 0)) {
      const std::uint64_t count = *total;
      if (!any_lane(count == 0 || index < count)) return;
      __nanosleep(50);
    } else if (bits != 0) {
      open_draft(source, drafts, static_cast<Index>(index), same_bits<Sprout>(bits), claim);
      index = atomicAdd(drafts.tickets, 1);
    }
  }
}

template <class Source>
void open_drafts(const Cuda& backend, const Source& source, const Drafts& drafts,
                 std::size_t max_drafts) {
  int resident = 0;
  check_cuda(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, open_sprouts<Source>,
                                                           draft_threads, 0),
             "sizing open_sprouts");
  // Few drafts are ready at once, and threads that wait slow the others down.
  const auto blocks =
      std::min(max_drafts / (8 * draft_threads) + 1,
               static_cast<std::size_t>(resident * Access::multiprocessors(backend)));
  open_sprouts<<<static_cast<unsigned>(blocks), draft_threads, 0, stream_of(backend)>>>(
      source, drafts, static_cast<unsigned>(max_drafts));
  check_launch("open_sprouts");
}

}  // namespace mortree::detail
