#pragma once

#include <numeric>
#include <optional>

#include <mortree/detail/neighbors/capped_row.hpp>
#include <mortree/detail/neighbors/row_parts.hpp>
#include <mortree/for_each_neighbor.hpp>

#include "neighbors/lists/ball_packet.hpp"
#include "neighbors/lists/lists.hpp"

// The CPU's passes over the pairs from a tree. Queries that lie close together among points go a
// packet at a time, and others take a lone walk each. Rows that are set aside are split among the
// threads (row_parts.hpp), or if they are capped, filled nearest first (capped_row.hpp).
namespace mortree::detail {

template <class T, int D>
void count_rows(const BallPacket<T, D>& packet, const ListPass<T, D, Host>& pass) {
  Offset totals[8] = {};
  packet.count(totals, pass.enough());
  const Offset all = std::accumulate(totals, totals + lane_count<T>, Offset{0});
  for (int lane = 0; lane < lane_count<T>; ++lane) {
    // A row that the packet has walked nearly alone loses nothing by being split. That counts it
    // again, for the sake of the filling pass, where a capped row has a way of its own.
    const bool is_split = totals[lane] > pass.long_rows.lone_steps && 3 * totals[lane] > all &&
                          pass.crowded == endless;
    pass.write_first_count(packet.item(lane), packet.balls[lane].row,
                           is_split ? over_budget : totals[lane]);
  }
}

/// Fills a list that has only ids.
template <class T, int D>
void fill_bare_rows(BallPacket<T, D>& packet, const ListPass<T, D, Host>& pass) {
  Index* const end = pass.list.ids.end();
  Index* next[8] = {};
  for (int lane = 0; lane < lane_count<T>; ++lane) {
    next[lane] = pass.list.ids.data() + pass.start(packet.balls[lane]);
  }
  packet.for_each_near([&](Index, Index j, const Steps<D>&, const Masks<T>& holds) {
    for_each_lane(lanes_where(holds), [&](int lane) {
      if (next[lane] != end) *next[lane]++ = j;
    });
  });
}

template <class T, int D>
void fill_rows(const TreeSearch<Vec<T, D>, Cpu>& search, BallPacket<T, D>& packet,
               const ListPass<T, D, Host>& pass) {
  std::optional<ListRow<T, D, Host>> rows[8];
  for (int lane = 0; lane < lane_count<T>; ++lane) rows[lane].emplace(pass, packet.balls[lane]);
  packet.for_each_near([&](Index slot, Index, const Steps<D>& steps, const Masks<T>& holds) {
    for_each_lane(lanes_where(holds),
                  [&](int lane) { rows[lane]->add(slot, steps, packet.pair(lane, slot, steps)); });
  });
  for (int lane = 0; lane < lane_count<T>; ++lane) rows[lane]->close(search, packet.balls[lane]);
}

template <class T, int D>
void run_packet_pass(const Cpu& backend, const TreeSearch<Vec<T, D>, Cpu>& search,
                     const HostFilter<TreeSearch<Vec<T, D>, Cpu>>& filter,
                     const ListPass<T, D, Host>& pass) {
  const auto run = [&](const auto& work) {
    for_each_packet<T>(backend, search.size(), [&](std::size_t first_item) {
      BallPacket<T, D> packet(search, filter, first_item);
      for (int lane = 0; pass.fills() && lane < lane_count<T>; ++lane) {
        bool& is_live = packet.balls[lane].is_live;
        is_live = is_live && pass.long_rows.is_in_place(packet.item(lane));
      }
      work(packet);
    });
  };
  if (!pass.fills()) return run([&](auto& packet) { count_rows(packet, pass); });
  if (pass.has_only_ids() && pass.ranked == nullptr) {
    return run([&](auto& packet) { fill_bare_rows(packet, pass); });
  }
  run([&](auto& packet) { fill_rows(search, packet, pass); });
}

template <class Primitive, class Search>
void run_host_pass(const Cpu& backend, const TreeSearch<Primitive, Cpu>& search,
                   const HostFilter<Search>& filter, const PassFor<Search, Cpu>& pass) {
  using T = typename Search::T;
  constexpr int d = Search::dimensions;
  const auto rows = host_rows(search, filter ? &filter : nullptr);
  if (pass.goes_nearest_first) return fill_nearest_first(backend, rows, pass);
  if constexpr (std::is_same_v<Search, typename BallPacket<T, d>::Search>) {
    if (search.queries.are_close) {
      run_packet_pass(backend, search, filter, pass);
      if (pass.ranked == nullptr) finish_long_rows(backend, rows, pass);
      return;
    }
  }
  run_lone_pass(backend, rows, pass);
}

template <class Primitive>
void call_on_pairs(const Cpu& backend, const TreeSearch<Primitive, Cpu>& search,
                   const HostFunction<TreeSearch<Primitive, Cpu>>& function) {
  using T = ScalarOf<Primitive>;
  constexpr int d = Primitive::dimensions;
  if constexpr (is_point<Primitive>) {
    if (search.queries.are_close) {
      const HostFilter<TreeSearch<Primitive, Cpu>> no_filter;
      return for_each_packet<T>(backend, search.size(), [&](std::size_t first_item) {
        const BallPacket<T, d> packet(search, no_filter, first_item);
        packet.for_each_near([&](Index slot, Index, const Steps<d>& steps, const Masks<T>& holds) {
          for_each_lane(lanes_where(holds),
                        [&](int lane) { function(packet.pair(lane, slot, steps)); });
        });
      });
    }
  }
  for_each(backend, search.size(), [&](Index item) {
    search.run(search.ball(static_cast<std::size_t>(item)), KeepAll{},
               [&](Index, const Steps<d>&, const Pair<T, d>& pair) { function(pair); });
  });
}

}  // namespace mortree::detail
