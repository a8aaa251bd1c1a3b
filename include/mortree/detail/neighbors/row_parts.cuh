#pragma once

#include <mortree/detail/neighbors/lane_slots.cuh>
#include <mortree/detail/neighbors/row_parts.hpp>

// How a warp counts or fills one row of a list, or a part of one, and the kernel for the rows that
// were set aside (see long_rows.hpp).
//
// The lanes test 32 consecutive nodes, one each. The walk *ends* at a node that is out of reach,
// wholly in range, or a leaf, and such a node hides the rest of its subtree, which follows it in
// preorder. The slots of the ends that are in reach and not hidden are laid end to end, and the
// lanes take 32 of them at a time. So entries come in the order of a lone walk, and consecutive
// lanes write consecutive ones. The next test starts after the last subtree that was hidden.
//
// A small system with many images has no use for its nodes. There the lanes take consecutive
// candidates, whichever image they are in.
namespace mortree::detail {

/// Up to this size, a system's nodes are not worth testing.
inline constexpr Index small_system_slots = 64;

/// What one test of 32 nodes leaves a lane with.
struct NodeTest {
  Index first, size;  ///< The slots of its node, if the walk ends there and wants them.
  bool is_whole;
  Index next_node;  ///< The same in all lanes; `max_count` after the last of the slots.
};

template <class NodeType, class Probe>
__device__ NodeTest test_nodes(const NodeType* nodes, Index base, const SlotRange& slots,
                               const Probe& probe) {
  const Index index = base + lesser(lane(), nodes[0].skip - base);
  const NodeType node = nodes[index];
  // The node that closes the tree is past all slots.
  const bool is_past = node.first >= slots.end;
  const Index first = greater(node.first, slots.begin);
  const Index end = is_past ? first : lesser(nodes[node.skip].first, slots.end);
  const bool is_near = first < end && probe.nears(index, node.box);
  const bool is_whole = is_near && probe.covers(node.box);
  const bool ends = !is_near || is_whole || node.skip == index + 1;

  const Index own_hidden_end = is_past ? max_count : ends ? node.skip : index + 1;
  const Index hidden_end =
      scan_lanes(own_hidden_end, [](Index a, Index b) { return greater(a, b); });
  const bool is_hidden = __shfl_up_sync(all_lanes, hidden_end, 1) > index && lane() > 0;
  return {first, is_near && ends && !is_hidden ? end - first : 0, is_whole,
          of_last_lane(hidden_end)};
}

/// As `search_alone`. `take(found, pair, before)` gets a bit for each lane that has an entry, and
/// the number of entries before theirs. All lanes call together, with the same arguments.
template <class Rows, class Query, class Take>
__device__ Offset search_in_warp(const Rows& rows, const Query& query, const RowPart& part,
                                 const Effort& effort, const Take& take) {
  if (part.is_empty()) return 0;
  Offset count = 0;
  const auto test_slot = [&](const auto& probe, bool has_slot, Index slot) {
    typename Rows::PairType pair{};
    const unsigned found = __ballot_sync(all_lanes, has_slot && probe.finds(slot, pair));
    if (!effort.only_counts && found != 0) take(found, pair, count);
    count += __popc(found);
  };

  if (Rows::has_images && part.slot_count() <= small_system_slots) {
    if (part.end - part.begin > effort.budget && effort.enough > effort.budget) return over_budget;
    // There are at most `most_images` times as many candidates as slots, so an Index holds them.
    const auto end = static_cast<Index>(part.end);
    for (auto at = static_cast<Index>(part.begin); at < end && count < effort.enough; at += 32) {
      if (at - part.begin > effort.budget) return over_budget;
      const Index own = lesser(at + lane(), end - 1);
      test_slot(rows.probe(query, own / part.slot_count()), at + lane() < end,
                part.slots.begin + own % part.slot_count());
    }
    return count;
  }

  Offset steps_left = effort.budget;
  for (Index image = part.first_image(); part.reaches(image); ++image) {
    const SlotRange slots = part.slots_in(image);
    const auto probe = rows.probe(query, image);
    const bool counts_whole = effort.only_counts && probe.counts_whole();
    for (Index base = slots.first_node; base != max_count;) {
      const NodeTest test = test_nodes(rows.tree().nodes, base, slots, probe);
      base = test.next_node;
      steps_left -= 32;
      const bool is_counted = counts_whole && test.is_whole && test.size > 0;
      if (any_lane(is_counted)) {
        const Index whole = of_last_lane(
            sums_of_lanes(is_counted ? probe.count(test.first, test.first + test.size) : 0));
        count += whole;
        steps_left -= whole;
      }
      const LaneSlots wanted(test.first, is_counted ? 0 : test.size);
      const Index size = wanted.size();
      steps_left -= size;
      if (count >= effort.enough) return count;
      if (steps_left < 0) return over_budget;
      for (Index left = size; left > 0 && count < effort.enough; left -= 32) {
        test_slot(probe, lane() < left, wanted[size - left + lesser(lane(), left - 1)]);
      }
    }
  }
  return count;
}

/// A warp as a team. See LoneTeam.
struct WarpTeam {
  template <class Rows, class Query, class Pass>
  __device__ static Offset search(const Rows& rows, const Query& query, const RowPart& part,
                                  const Effort& effort, const Pass& pass, Offset start) {
    return search_in_warp(rows, query, part, effort,
                          [&](unsigned found, const auto& pair, Offset before) {
                            if ((found >> lane() & 1) == 0) return;
                            pass.write(start + before + lanes_below(found), pair);
                          });
  }

  __device__ static Offset sum(const Offset* counts, Index size) {
    Offset total = 0;
    for (Index i = lane(); i < size; i += 32) total += counts[i];
    return of_last_lane(sums_of_lanes(total));
  }

  __device__ static bool leads() { return lane() == 0; }
};

inline constexpr unsigned long_row_threads = 128;

template <class T>
inline constexpr int long_row_blocks = card::resident_blocks(sizeof(T) == 4 ? 6 : 4,
                                                             long_row_threads);

/// Takes the parts of the split rows, or the other rows that were set aside, or both.
template <class Rows, class T, int D>
__global__ void __launch_bounds__(long_row_threads, long_row_blocks<T>)
    run_long_rows(Rows rows, ListPass<T, D, Device> pass, bool takes_split, bool takes_whole) {
  const LongRows& long_rows = pass.long_rows;
  const Index set_aside = *long_rows.set_aside.size;
  if (set_aside == 0) return;
  const Index split_parts = takes_split ? long_rows.parts() : 1;
  const auto split_tasks =
      static_cast<unsigned>(takes_split ? *long_rows.split.size * split_parts : 0);
  const unsigned tasks = split_tasks + static_cast<unsigned>(takes_whole ? set_aside : 0);
  // A few rows are split early, since the device has nothing else to do. Many are split late, which
  // leaves the longest of them more parts.
  const Offset budget = clamped(4 * Offset{set_aside}, Offset{2048}, Offset{16384});

  constexpr unsigned block_warps = long_row_threads / 32;
  for (unsigned task = warp_in_block() * gridDim.x + blockIdx.x; task < tasks;
       task += block_warps * gridDim.x) {
    const bool is_split = task < split_tasks;
    const auto at = static_cast<Index>(is_split ? task : task - split_tasks);
    const Index parts = is_split ? split_parts : 1;
    const Index item = is_split ? long_rows.split.items[at / parts] : long_rows.set_aside.items[at];
    if (!is_split && long_rows.marks[item] == RowMark::split) continue;
    Offset* counts = parts > 1 ? long_rows.part_counts + (at - at % parts) : nullptr;
    const bool is_done = run_part<WarpTeam>(rows, pass, item, at % parts, parts, counts,
                                            is_split ? endless : budget);
    if (!is_done && lane() == 0) {
      long_rows.marks[item] = RowMark::split;
      long_rows.split.push(item);
    }
  }
}

template <class Rows, class T, int D>
void finish_long_rows(const Cuda& backend, const Rows& rows, const ListPass<T, D, Device>& pass) {
  if (!pass.long_rows.has_queues()) return;
  const auto blocks = static_cast<unsigned>(Access::multiprocessors(backend) * long_row_blocks<T>);
  const auto launch = [&](bool takes_split, bool takes_whole) {
    run_long_rows<<<blocks, long_row_threads, 0, stream_of(backend)>>>(rows, pass, takes_split,
                                                                       takes_whole);
    check_launch("run_long_rows", cudaGetLastError());
  };
  // Counting the whole rows is what finds those to split.
  if (!pass.fills()) launch(false, true);
  launch(true, pass.fills());
}

}  // namespace mortree::detail
