#pragma once

#include <mortree/detail/neighbors/filtered_pass.hpp>
#include <mortree/detail/neighbors/tree_search.hpp>

#include "neighbors/packet.hpp"

// Neighbours on the CPU. The balls of a packet share one walk in slot order for each image, so
// every row has the order that a lone walk would give it.
//
// Each lane has a Band of squared distances. A point up to its low end is in the ball, and one past
// its high end is not. One in between is in doubt, and is decided for that lane alone, on the
// coordinates as given. In open space the two ends are equal, and the walk is compiled without that
// step. With a filter or symmetric radii, every point up to the high end is in doubt.
//
// Counting skips more. A node is counted whole if it lies wholly below the band of each lane that
// is near it (see ball_rows.hpp), and the walk ends once every lane has as many as a cap needs.
namespace mortree::detail {

/// The balls of one packet.
template <class T, int D>
class BallPacket {
 public:
  using Search = TreeSearch<Vec<T, D>, Cpu>;

  BallPacket(const Search& search, const HostFilter<Search>& filter, std::size_t first)
      : first_item(first), search_(search), filter_(filter) {
    for (int lane = 0; lane < lane_count<T>; ++lane) balls[lane] = search.ball(item(lane));
  }

  std::size_t item(int lane) const { return first_item + static_cast<std::size_t>(lane); }

  /// Calls `take(slot, j, steps, holds)` for each point near the packet; `holds` compares true in
  /// the lanes that list it.
  template <class Take>
  void for_each_near(const Take& take) const {
    const auto images_of = [&](int lane) { return balls[lane].images; };
    for_each_shared_image<T>(
        balls, images_of, [&](const SlotRange& slots, const Steps<D>& steps, unsigned lanes) {
          walk_image(slots, steps, lanes, take, [](const auto&...) { return true; });
        });
  }

  /// Adds each lane's entries to its total, or as many of them as bring that to `enough`.
  void count(Offset (&totals)[8], Offset enough) const {
    const auto images_of = [&](int lane) {
      return totals[lane] < enough ? balls[lane].images : StepRange<D>{};
    };
    for_each_shared_image<T>(
        balls, images_of, [&](const SlotRange& slots, const Steps<D>& steps, unsigned lanes) {
          // A lane of 32 bits can hold the hits in one image, but not in all.
          Masks<T> counts{};
          Masks<T> wanted{};
          T squared_radius = -1;
          for_each_lane(lanes, [&](int lane) {
            wanted[lane] =
                static_cast<Index>(clamped(enough - totals[lane], Offset{0}, Offset{max_count}));
            squared_radius = greater(squared_radius, balls[lane].squared_radius);
          });
          // Few nodes that are wider than a radius lie within one, so those are not tested.
          // A half list reads the names of a whole node, where a cap would rather stop.
          const T widest_whole =
              filter_ || (search_.rule.half && enough != endless) ? -1 : squared_radius;
          const auto opens = [&](Index node, const Box<T, D>& box, const Masks<T>& is_near,
                                 const LaneTests& tests) {
            const Masks<T> needs = is_near & (wanted > counts);
            if (enough != endless && !has_names_for(lanes_where(needs), node, tests)) return false;
            if (length_squared(box.max - box.min) > widest_whole) return true;
            if (lanes_where(needs & (tests.packet.farthest_squared(box) > tests.low)) != 0)
              return true;
            counts = counts + (needs & count_whole(node, slots, steps, tests));
            return false;
          };
          const auto take = [&](Index, Index, const Steps<D>&, const Masks<T>& holds) {
            counts -= holds;
          };
          if (lanes_where(wanted > counts) != 0) walk_image(slots, steps, lanes, take, opens);
          for (int lane = 0; lane < lane_count<T>; ++lane) totals[lane] += counts[lane];
        });
  }

  Pair<T, D> pair(int lane, Index slot, const Steps<D>& steps) const {
    return search_.pair(balls[lane].site, balls[lane].row, slot, steps);
  }

  std::size_t first_item;
  Ball<T, D> balls[8];

 private:
  /// What a walk of one image tests nodes and points with.
  struct LaneTests {
    const Packet<T, D>& packet;
    const Lanes<T>& low;  ///< Of the band of each lane's own radius.
    const Masks<T>& least;
    const Masks<T>& excluded;
  };

  /// Whether a node may hold a name that the rule allows any of the lanes.
  bool has_names_for(unsigned lanes, Index node, const LaneTests& tests) const {
    if (lanes == 0 || !search_.rule.half) return lanes != 0;
    Index least = max_count;
    for_each_lane(lanes,
                  [&](int lane) { least = lesser(least, static_cast<Index>(tests.least[lane])); });
    return search_.has_names_from(node, least);
  }

  /// The points of a node that the rule allows each lane.
  Masks<T> count_whole(Index node, const SlotRange& slots, const Steps<D>& steps,
                       const LaneTests& tests) const {
    const Node<T, D>* nodes = search_.tree.nodes;
    const Index first = greater(nodes[node].first, slots.begin);
    const Index end = greater(first, lesser(nodes[nodes[node].skip].first, slots.end));
    Masks<T> counts{};
    if (search_.rule.half) {
      count_work(end - first);
      for (Index slot = first; slot < end; ++slot) {
        const Index j = search_.name(slot);
        counts -= (tests.least <= j) & (tests.excluded != j);
      }
      return counts;
    }
    counts = counts + (end - first);
    // An own point's slot is its item.
    const auto own = static_cast<Index>(first_item);
    if (search_.rule.excluded(0, packed(steps)) == no_id || own >= end) return counts;
    for (int lane = greater(first - own, 0); lane < lesser(end - own, int{lane_count<T>}); ++lane) {
      counts[lane] -= 1;
    }
    return counts;
  }

  /// A node that is near any lane is opened if `opens(node, box, is_near, tests)` says so.
  template <class Take, class Opens>
  void walk_image(const SlotRange& slots, const Steps<D>& steps, unsigned lanes, const Take& take,
                  const Opens& opens) const {
    const bool is_symmetric = search_.node_radii != nullptr;
    Image<T, D> images[8];
    Packet<T, D> packet;
    Lanes<T> low = Lanes<T>{} - 1;
    Lanes<T> high = low;
    Lanes<T> own_low = low;
    Masks<T> least{};
    Masks<T> excluded{};
    bool is_sure = true;
    for_each_lane(lanes, [&](int lane) {
      const Ball<T, D>& ball = balls[lane];
      images[lane] = ball.site.image(steps);
      packet.set(lane, images[lane].point);
      const Band<T> band = images[lane].band(ball.radius, ball.squared_radius);
      low[lane] = is_symmetric || filter_ ? -1 : band.low;
      own_low[lane] = band.low;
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
        const Masks<T> is_near = packet.distances_squared(box) <= high;
        return lanes_where(is_near) != 0 &&
               opens(node, box, is_near, LaneTests{packet, own_low, least, excluded});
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

}  // namespace mortree::detail
