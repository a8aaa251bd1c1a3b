#pragma once

#include <mortree/detail/neighbors/capped_row.hpp>
#include <mortree/detail/neighbors/row_parts.cuh>

// How a warp fills one row that `max_neighbors` cuts, nearest first (see capped_row.hpp).
//
// The lanes go down the tree as one, nearer child first, each holding one level of the stack. From
// a subtree of 31 nodes on, they share out the nodes and then the slots, as in row_parts.cuh. What
// beats the entry at the limit is appended to a ranking with twice the row's room. When that is
// full, a bitonic network sorts it (Batcher 1968, "Sorting networks and their applications"), the
// worse half goes, and the limit falls. So a row of m takes a few sorts of 2m entries.
namespace mortree::detail {

/// The least entries so far. All lanes make each call together.
template <class T>
class WarpRanking {
 public:
  __device__ WarpRanking(Ranked<T>* entries, Index room)
      : entries_(entries), room_(static_cast<unsigned>(room)) {}

  /// The entry to beat, as of the last `cut`.
  __device__ const Ranked<T>& worst() const { return worst_; }
  __device__ unsigned size() const { return size_; }

  __device__ void offer(bool has_entry, const Ranked<T>& entry) {
    const unsigned capacity = 2 * greater(room_, 32U);
    while (true) {
      has_entry = has_entry && entry.is_before(worst_);
      const unsigned offered = __ballot_sync(all_lanes, has_entry);
      if (offered == 0) return;
      const unsigned at = size_ + static_cast<unsigned>(lanes_below(offered));
      if (has_entry && at < capacity) entries_[at] = entry;
      has_entry = has_entry && at >= capacity;
      size_ = lesser(capacity, size_ + static_cast<unsigned>(__popc(offered)));
      is_sorted_ = false;
      if (size_ < capacity) return;
      cut();
    }
  }

  __device__ bool is_full() const { return size_ >= room_; }

  /// Sorts the entries, and drops those past the room.
  __device__ void cut() {
    if (is_sorted_) return;
    sort();
    is_sorted_ = true;
    if (!is_full()) return;
    size_ = room_;
    worst_ = entries_[room_ - 1];
  }

 private:
  /// Each merge starts by comparing mirrored places. Then every comparison puts the lesser entry
  /// first, so those that reach past the last entry can be left out.
  __device__ void sort() {
    __syncwarp();
    for (unsigned run = 1; run != 0 && run < size_; run *= 2) {
      for (unsigned gap = run; gap != 0; gap /= 2) {
        const unsigned flipped = gap == run ? 2 * run - 1 : gap;
        for (auto pair = static_cast<unsigned>(lane());; pair += 32) {
          const unsigned low = 2 * pair - (pair & (gap - 1));
          if (low >= size_) break;
          const unsigned high = low ^ flipped;
          if (high >= size_) continue;
          const Ranked<T> first = entries_[low];
          const Ranked<T> second = entries_[high];
          if (!second.is_before(first)) continue;
          entries_[low] = second;
          entries_[high] = first;
        }
        __syncwarp();
      }
    }
  }

  Ranked<T>* entries_;
  unsigned room_;
  unsigned size_ = 0;
  bool is_sorted_ = true;
  Ranked<T> worst_{infinity<T>(), max_count, 0, 0};
};

template <class Rows, class T>
__device__ void offer_slot(const typename Rows::Probe& probe, bool has_slot, Index slot,
                           WarpRanking<T>& ranking) {
  typename Rows::PairType pair{};
  const bool has_entry = has_slot && probe.finds(slot, pair);
  ranking.offer(has_entry,
                {pair.distance_squared, pair.j, probe.query.code_of(probe.image.steps), slot});
}

/// A NodeRanker in the form that `test_nodes` takes.
template <class Rows>
struct RankerProbe {
  NodeRanker<Rows> ranker;

  template <class BoxType>
  __device__ bool nears(Index node, const BoxType& box) const {
    return ranker(node, box) < infinity<typename Rows::T>();
  }
  template <class BoxType>
  __device__ bool covers(const BoxType& /*box*/) const {
    return false;
  }
};

/// Offers the ranking all that may get in from one image.
template <class Rows, class T>
__device__ void rank_image(const Rows& rows, const typename Rows::Probe& probe,
                           WarpRanking<T>& ranking) {
  const auto* nodes = rows.tree().nodes;
  const SlotRange system = rows.slots(probe.query);
  const NodeRanker<Rows> ranker{probe, ranking.worst()};
  // Lane d holds level d of the stack. A level is empty if its distance is infinite.
  Index stacked = system.root;
  T stacked_distance = lane() == 0 ? ranker(stacked, nodes[stacked].box) : infinity<T>();
  while (true) {
    const unsigned waiting = __ballot_sync(
        all_lanes, stacked_distance < infinity<T>() && stacked_distance <= ranker.limit());
    if (waiting == 0) return;
    int depth = highest_bit(waiting);
    Index node = __shfl_sync(all_lanes, stacked, depth);
    if (lane() >= depth) stacked_distance = infinity<T>();

    Index end = nodes[node].skip;
    bool is_near = true;
    while (is_near && end - node > 31 && depth < 32) {
      const Index right = nodes[node + 1].skip;
      const Index child = lane() % 2 == 0 ? node + 1 : right;
      const T distance = ranker(child, nodes[child].box);
      const T to_left = __shfl_sync(all_lanes, distance, 0);
      const T to_right = __shfl_sync(all_lanes, distance, 1);
      const bool goes_right = to_right < to_left;
      if (lane() == depth) {
        stacked = goes_right ? node + 1 : right;
        stacked_distance = greater(to_left, to_right);
      }
      depth += greater(to_left, to_right) < infinity<T>() ? 1 : 0;
      is_near = lesser(to_left, to_right) < infinity<T>();
      node = goes_right ? right : node + 1;
      end = goes_right ? end : right;
    }

    // With a full stack, the subtree may be of any size.
    const SlotRange slots{system.begin, lesser(system.end, nodes[end].first)};
    for (Index base = node; is_near && base < end;) {
      const NodeTest test = test_nodes(nodes, base, slots, RankerProbe<Rows>{ranker});
      base = test.next_node;
      const LaneSlots wanted(test.first, test.size);
      const Index size = wanted.size();
      for (Index left = size; left > 0; left -= 32) {
        const Index slot = wanted[size - left + lesser(lane(), left - 1)];
        offer_slot<Rows>(probe, lane() < left, slot, ranking);
      }
      // Until the first cut, nothing is pruned.
      if (ranking.is_full() && ranking.worst().j == max_count) ranking.cut();
    }
  }
}

/// Offers the ranking all that may get in from a shell. In a small system, the lanes take
/// consecutive candidates, whichever image they are in.
template <class Rows, class T, int D>
__device__ void rank_shell(const Rows& rows, const typename Rows::Query& query,
                           const ImageShell<D>& shell, WarpRanking<T>& ranking) {
  const RowPart row = whole_row(rows, query);
  if (Rows::has_images && row.slot_count() <= small_system_slots) {
    const Index end = static_cast<Index>(shell.outer.size()) * row.slot_count();
    for (Index at = 0; at < end; at += 32) {
      const Index own = lesser(at + lane(), end - 1);
      const Steps<D> steps = steps_at(shell.outer, own / row.slot_count());
      offer_slot<Rows>(rows.probe(query, steps), at + lane() < end && shell.has(steps),
                       row.slots.begin + own % row.slot_count(), ranking);
    }
    return;
  }
  Steps<D> steps = shell.outer.first;
  do {
    if (shell.has(steps)) rank_image(rows, rows.probe(query, steps), ranking);
  } while (Rows::has_images && shell.outer.advance(steps));
}

/// Each warp has `per_warp` consecutive items, and fills those of their rows that were set aside,
/// or with no marks, all of them.
template <class Rows, class T, int D>
__global__ void __launch_bounds__(long_row_threads, long_row_blocks<T>)
    fill_capped_rows(Rows rows, ListPass<T, D, Device> pass, unsigned per_warp) {
  constexpr unsigned block_warps = long_row_threads / 32;
  __shared__ Ranked<T> storage[block_warps][2 * longest_shared_ranking];
  const std::size_t first = std::size_t{blockIdx.x * block_warps + warp_in_block()} * per_warp;
  for (std::size_t item = first; item < lesser(first + per_warp, rows.size()); ++item) {
    if (pass.long_rows.marks != nullptr && pass.long_rows.is_in_place(item)) continue;
    const auto query = rows.query(item);
    const Index room = room_of(pass, query);
    if (room == 0) continue;

    const Offset start = pass.list.offsets[query.row];
    Ranked<T>* const entries =
        room <= longest_shared_ranking ? storage[warp_in_block()] : pass.ranked + 2 * start;
    WarpRanking<T> ranking(entries, room);
    for_each_image_shell(query, [&](const ImageShell<D>& shell) {
      rank_shell(rows, query, shell, ranking);
      if (ranking.is_full()) ranking.cut();
      return ranking.worst().squared_distance;
    });
    // A filter that changes its mind between the passes could leave the row short, and unsorted.
    __syncwarp();
    for (auto at = static_cast<unsigned>(lane()); at < ranking.size(); at += 32) {
      const Ranked<T> entry = entries[at];
      pass.write(start + at,
                 rows.search.pair(query.site, query.row, entry.slot, query.steps_of(entry.image)));
    }
    __syncwarp();
  }
}

template <class Rows, class T, int D>
void fill_nearest_first(const Cuda& backend, const Rows& rows, const ListPass<T, D, Device>& pass) {
  // Many rows share their warps, so that a launch which finds none set aside ends soon.
  const std::size_t per_warp =
      clamped<std::size_t>(rows.size() / striding_blocks(backend) / 32, 1, 8);
  const std::size_t per_block = per_warp * (long_row_threads / 32);
  const auto blocks = static_cast<unsigned>((rows.size() + per_block - 1) / per_block);
  fill_capped_rows<<<blocks, long_row_threads, 0, stream_of(backend)>>>(
      rows, pass, static_cast<unsigned>(per_warp));
  check_launch("fill_capped_rows", cudaGetLastError());
}

}  // namespace mortree::detail
