#pragma once

#include <optional>

#include <mortree/for_each_neighbor.hpp>

#include "neighbors/packet.hpp"

// Neighbour lists on the CPU. The balls of a packet share one walk in slot order for each image, so
// every row has the order that a lone walk would give it.
//
// Each lane has a Band of squared distances. A point up to its low end is in the ball, and one past
// its high end is not. One in between is in doubt, and is decided for that lane alone, on the
// coordinates as given. In open space the two ends are equal, and the walk is compiled without that
// step. With a filter or symmetric radii, every point up to the high end is in doubt.
namespace mortree::detail {

/// The balls of one packet.
template <class T, int D>
class BallPacket {
 public:
  using Search = TreeSearch<Vec<T, D>, Cpu>;

  BallPacket(const Search& search, const HostFilter<Search>& filter, std::size_t first_item)
      : search_(search), filter_(filter) {
    for (int lane = 0; lane < lane_count<T>; ++lane) {
      balls[lane] = search.ball(first_item + static_cast<std::size_t>(lane));
    }
  }

  /// Calls `take(slot, j, steps, holds)` for each point near the packet; `holds` compares true in
  /// the lanes that list it. Calls `end_image()` after each image.
  template <class Take, class EndImage>
  void for_each_near(const Take& take, const EndImage& end_image) const {
    for_each_shared_image<T>(
        balls, [&](int lane) { return balls[lane].images; },
        [&](const SlotRange& slots, const Steps<D>& steps, unsigned lanes) {
          walk_image(slots, steps, lanes, take);
          end_image();
        });
  }

  Pair<T, D> pair(int lane, Index slot, const Steps<D>& steps) const {
    return search_.pair(balls[lane].site, balls[lane].row, slot, steps);
  }

  Ball<T, D> balls[8];

 private:
  template <class Take>
  void walk_image(const SlotRange& slots, const Steps<D>& steps, unsigned lanes,
                  const Take& take) const {
    const bool is_symmetric = search_.node_radii != nullptr;
    Image<T, D> images[8];
    Packet<T, D> packet;
    Lanes<T> low = Lanes<T>{} - 1;
    Lanes<T> high = low;
    Masks<T> least{};
    Masks<T> excluded{};
    bool is_sure = true;
    for_each_lane(lanes, [&](int lane) {
      const Ball<T, D>& ball = balls[lane];
      images[lane] = ball.site.image(steps);
      packet.set(lane, images[lane].point);
      const Band<T> band = images[lane].band(ball.radius, ball.squared_radius);
      low[lane] = is_symmetric || filter_ ? -1 : band.low;
      high[lane] = band.high;
      is_sure &= low[lane] == high[lane];
      least[lane] = search_.rule.least(ball.row, ball.site.side_of(steps));
      excluded[lane] = search_.rule.excluded(ball.row, packed(steps));
    });

    // Copies, which no write to the list can alias.
    const BvhView<Vec<T, D>> tree = search_.tree;
    const Index* const names = search_.names;
    const auto walk = [&](auto has_doubts) {
      const auto enter = [&](Index node, const Box<T, D>& box) {
        for_each_lane(has_doubts && is_symmetric ? lanes : 0, [&](int lane) {
          high[lane] = search_.reach(balls[lane], images[lane], node);
        });
        return lanes_where(packet.distances_squared(box) <= high) != 0;
      };
      walk_slots(tree, slots, enter, [&](Index slot) {
        const Lanes<T> squared_distances = packet.distances_squared(tree.primitives[slot]);
        const Index j = names != nullptr ? names[slot] : slot;
        Masks<T> holds = (squared_distances <= high) & (least <= j) & (excluded != j);
        const unsigned doubtful = has_doubts ? lanes_where(holds & (squared_distances > low)) : 0;
        if (doubtful != 0) holds &= ~mask_of<T>(refuted(doubtful, slot, steps));
        take(slot, j, steps, holds);
      });
    };
    is_sure ? walk(std::false_type{}) : walk(std::true_type{});
  }

  /// Those of the doubtful `lanes` that do not list the point in `slot`.
  __attribute__((noinline)) unsigned refuted(unsigned lanes, Index slot,
                                             const Steps<D>& steps) const {
    unsigned wrong = 0;
    for_each_lane(lanes, [&](int lane) {
      const Pair<T, D> found = pair(lane, slot, steps);
      const bool stays = search_.is_in_range(balls[lane], found) && (!filter_ || filter_(found));
      wrong |= stays ? 0 : 1U << lane;
    });
    return wrong;
  }

  const Search& search_;
  const HostFilter<Search>& filter_;
};

template <class T, int D>
void count_rows(const BallPacket<T, D>& packet, const ListPass<T, D, Host>& pass) {
  // A lane of 32 bits can hold the hits in one image, but not in all.
  Offset totals[8] = {};
  Masks<T> counts{};
  packet.for_each_near(
      [&](Index, Index, const Steps<D>&, const Masks<T>& holds) { counts -= holds; },
      [&] {
        for (int lane = 0; lane < lane_count<T>; ++lane) totals[lane] += counts[lane];
        counts = Masks<T>{};
      });
  for (int lane = 0; lane < lane_count<T>; ++lane) {
    pass.write_count(packet.balls[lane].row, totals[lane]);
  }
}

/// Fills a list that has only ids.
template <class T, int D>
void fill_bare_rows(BallPacket<T, D>& packet, const ListPass<T, D, Host>& pass) {
  Index* const end = pass.list.ids.end();
  Index* next[8] = {};
  for (int lane = 0; lane < lane_count<T>; ++lane)
    next[lane] = pass.list.ids.data() + pass.start(packet.balls[lane]);
  packet.for_each_near(
      [&](Index, Index j, const Steps<D>&, const Masks<T>& holds) {
        for_each_lane(lanes_where(holds), [&](int lane) {
          if (next[lane] != end) *next[lane]++ = j;
        });
      },
      [] {});
}

template <class T, int D>
void fill_rows(const TreeSearch<Vec<T, D>, Cpu>& search, BallPacket<T, D>& packet,
               const ListPass<T, D, Host>& pass) {
  std::optional<ListRow<T, D, Host>> rows[8];
  for (int lane = 0; lane < lane_count<T>; ++lane) rows[lane].emplace(pass, packet.balls[lane]);
  packet.for_each_near(
      [&](Index slot, Index, const Steps<D>& steps, const Masks<T>& holds) {
        for_each_lane(lanes_where(holds), [&](int lane) {
          rows[lane]->add(slot, steps, packet.pair(lane, slot, steps));
        });
      },
      [] {});
  for (int lane = 0; lane < lane_count<T>; ++lane) rows[lane]->close(search, packet.balls[lane]);
}

template <class Primitive, class Search>
void run_host_pass(const Cpu& backend, const TreeSearch<Primitive, Cpu>& search,
                   const HostFilter<Search>& filter, const PassFor<Search, Cpu>& pass) {
  using T = typename Search::T;
  constexpr int d = Search::dimensions;
  if constexpr (std::is_same_v<Search, typename BallPacket<T, d>::Search>) {
    if (search.queries.are_close) {
      const auto run = [&](const auto& work) {
        for_each_packet<T>(backend, search.size(), [&](std::size_t first_item) {
          BallPacket<T, d> packet(search, filter, first_item);
          work(packet);
        });
      };
      if (!pass.fills()) return run([&](auto& packet) { count_rows(packet, pass); });
      if (pass.has_only_ids() && pass.ranked == nullptr)
        return run([&](auto& packet) { fill_bare_rows(packet, pass); });
      return run([&](auto& packet) { fill_rows(search, packet, pass); });
    }
  }
  const auto keeps = [&](const Pair<T, d>& pair) { return !filter || filter(pair); };
  for_each(backend, search.size(),
           RunRow<Search, decltype(keeps), PassFor<Search, Cpu>>{search, keeps, pass});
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
        packet.for_each_near(
            [&](Index slot, Index, const Steps<d>& steps, const Masks<T>& holds) {
              for_each_lane(lanes_where(holds),
                            [&](int lane) { function(packet.pair(lane, slot, steps)); });
            },
            [] {});
      });
    }
  }
  for_each(backend, search.size(), [&](Index item) {
    search.run(search.ball(static_cast<std::size_t>(item)), KeepAll{},
               [&](Index, const Steps<d>&, const Pair<T, d>& pair) { function(pair); });
  });
}

}  // namespace mortree::detail
