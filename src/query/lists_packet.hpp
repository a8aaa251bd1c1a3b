#pragma once

#include "query/lanes.hpp"
#include "query/lists.hpp"

namespace mortree::detail {

/// Calls `take(id, squares, holds)` for each point near the packet, in slot order; `holds` compares
/// true in the lanes that have it in range.
template <class T, int D, class Take>
void for_each_near(const BvhView<Vec<T, D>>& tree, const Packet<T, D>& packet, const Take& take) {
  traverse(
      tree,
      [&](Index, const Box<T, D>& box) {
        return lanes_where(packet.distances_squared(box) <= packet.squares) != 0;
      },
      [&](Index id, const Vec<T, D>& point) {
        const Lanes<T> squares = packet.distances_squared(point);
        take(id, squares, squares <= packet.squares);
      });
}

template <class T, int D>
void walk_packet(const WalkRow<BallSearch<Vec<T, D>, Cpu>, T, Host>& job, Index first_slot) {
  const auto& search = job.search;
  const CsrSpans<T, Host>& list = job.list;
  Packet<T, D> packet(search.queries, first_slot, search.square);

  // Integers as wide as T, which is what comparisons give.
  using Integers = decltype(packet.squares <= packet.squares);
  Integers rows{};
  for (int lane = 0; lane < packet.size; ++lane) rows[lane] = packet.rows[lane];
  const auto is_listed = [&, half = search.half](Index id) {
    return half ? rows < id : rows != id;
  };

  if (list.ids.empty()) {
    Integers counts{};
    for_each_near(search.tree, packet, [&](Index id, const Lanes<T>&, const Integers& holds) {
      counts -= holds & is_listed(id);
    });
    for (int lane = 0; lane < packet.size; ++lane) list.offsets[rows[lane] + 1] = counts[lane];
    return;
  }

  Offset next[8] = {};
  for (int lane = 0; lane < packet.size; ++lane) {
    next[lane] = list.offsets[rows[lane]];
    if (!row_fits(list, packet.rows[lane])) packet.squares[lane] = -1;
  }
  for_each_near(search.tree, packet, [&](Index id, const Lanes<T>& squares, const Integers& holds) {
    for_each_lane(lanes_where(holds & is_listed(id)), [&](int lane) {
      if (!list.distances.empty()) list.distances[next[lane]] = root<T>(squares[lane]);
      list.ids[next[lane]++] = id;
    });
  });
}

/// Takes over from the form with one query at a time for self queries. Rows come out the same.
template <class T, int D>
void walk_rows(const Cpu& backend, std::size_t rows,
               const WalkRow<BallSearch<Vec<T, D>, Cpu>, T, Host>& job) {
  if (!job.search.queries.are_own()) return for_each(backend, rows, job);
  for_each_packet<T>(backend, rows, [&](Index first_slot) { walk_packet(job, first_slot); });
}

}  // namespace mortree::detail
