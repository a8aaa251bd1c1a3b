#pragma once

#include <mortree/detail/neighbors/ball_rows.hpp>
#include <mortree/detail/neighbors/reach.cuh>
#include <mortree/detail/neighbors/warp_queries.cuh>
#include <mortree/detail/neighbors/warp_walk.cuh>
#include <mortree/detail/neighbors/warp_window.cuh>

// The pairs of 32 balls that lie close together, found by one warp.
//
// For each image that any lane needs, the warp takes the Reach of its balls, walks the tree for the
// leaves that touch it, and gathers their points into windows. Each lane tests a window against the
// top of its band, by fused arithmetic. That lets in all its pairs, and rarely one more, so a lane
// looks again at the defining distance only if a candidate came near the edge, or if a filter or
// the other point's radius has a say.
//
// Each lane ends up with exactly the pairs of `TreeSearch::run`, in the same order.
namespace mortree::detail {

template <class T, int D>
using PointSearch = TreeSearch<Vec<T, D>, Cuda>;

template <class T, int D>
using BallWindow = Window<T, D, true>;

/// This lane's ball. The compiler does not see by itself that a plain search gives only sites in
/// open space, and would keep a cell's code in the innermost loops.
template <bool IsPlain, class T, int D>
__device__ Ball<T, D> ball_of_lane(const PointSearch<T, D>& search) {
  Ball<T, D> ball = search.ball(lane_item());
  if constexpr (IsPlain) ball.site = Site<T, D>::in_open_space(ball.site.point);
  return ball;
}

/// For a search that takes as many steps as it needs. See WarpBudget.
struct NoBudget {
  static constexpr bool counts_whole = false;
  __device__ static bool wants_more() { return true; }
  __device__ static bool wants_more_of(bool /*is_active*/) { return true; }
  __device__ static bool spend(Index /*steps*/) { return true; }
};

/// A warp's search of one image.
template <class T, int D, class Filter>
class ImageSearch {
 public:
  __device__ ImageSearch(const PointSearch<T, D>& search, const Ball<T, D>& ball,
                         const Filter& filter, const Steps<D>& steps, bool is_active)
      : search_(search),
        ball_(ball),
        filter_(filter),
        image_(ball.site.image(steps)),
        band_(is_active ? band_around(ball.radius, image_.margin) : Band<T>{-1, -1}),
        reach_(image_.point, is_symmetric() && is_active ? ball.radius : band_.high),
        widest_margin_(is_symmetric() ? greatest_of_lanes(is_active ? image_.margin : 0) : 0) {}

  /// Calls `take(window, hits, steps)` until it returns Walk::stop. A lane's hits are its pairs.
  template <class Take, class Budget>
  __device__ Walk run(const SlotRange& slots, BallWindow<T, D>& window, const Take& take,
                      Budget& budget) const {
    const auto nears_warp = [&](Index node, const Box<T, D>& box) {
      return is_symmetric() ? reach_.touches(box, with(search_.node_radii[node]))
                            : reach_.touches(box);
    };
    const auto nears_lane = [&](Index node, const Box<T, D>& box) {
      const T high = is_symmetric() ? high_with(search_.node_radii[node]) : band_.high;
      bool is_near = distance_squared(image_.point, box) <= high;
      if constexpr (Budget::counts_whole) {
        is_near = is_near && budget.wants_more() &&
                  (!search_.rule.half || search_.has_names_from(node, least_name()));
        if (count_whole(node, box, is_near, slots, budget)) return false;
      }
      return is_near;
    };
    const auto keeps = [&](const Candidate<T, D>& other, Index /*slot*/) {
      return is_symmetric() ? reach_.touches(other.point, with(search_.radii[other.id]))
                            : reach_.touches(other.point);
    };

    // Finding where a lane's own point lands is cheaper than comparing every id with its own.
    const bool meets_itself = search_.rule.excluded(0, packed(image_.steps)) == 0;
    const auto own_slot = static_cast<Index>(lane_item());
    int own_position = -1;
    __shared__ NodeRanges storage[query_block_warps];
    NodeRanges& subtrees = storage[warp_in_block()];
    WarpWalk<T, D> walk(search_.tree, slots, subtrees,
                        find_subtrees(search_.tree, slots, nears_warp, subtrees));
    for (bool has_more = true; has_more || !window.is_empty();) {
      Index first = 0;
      Index end = 0;
      has_more = has_more && walk.next(nears_warp, nears_lane, first, end);
      if (has_more) {
        if (!budget.spend(1)) return Walk::stop;
        const int before = window.size();
        const unsigned kept = window.add(first, end, keeps);
        const Index own = own_slot - first;
        if (meets_itself && own >= 0 && own < end - first)
          own_position = before + lanes_below(kept, own);
        if (!window.is_full()) continue;
      }
      const bool has_itself = static_cast<unsigned>(own_position) < window.length;
      const Hits hits(find_hits(window, has_itself ? Hits::bit(own_position) : 0));
      if (call(take, window, hits, image_.steps) == Walk::stop) return Walk::stop;
      if (!budget.wants_more_of(band_.high >= 0)) break;
      window.advance();
      own_position = greater(own_position - window.length, -1);
    }
    return Walk::proceed;
  }

 private:
  __device__ bool is_symmetric() const { return search_.node_radii != nullptr; }

  __device__ Index least_name() const {
    return search_.rule.least(ball_.row, ball_.site.side_of(image_.steps));
  }

  /// In a symmetric search, the Reach holds radii. This gives the function from one of those to the
  /// rough squared distance that it reaches together with the radius `other`.
  __device__ auto with(T other) const {
    return [this, other](T own) {
      return own < 0 ? own : band_around(search_.combined(own, other), widest_margin_).high;
    };
  }
  /// The top of this lane's band, against points of radius `other`.
  __device__ T high_with(T other) const { return with(other)(band_.high < 0 ? -1 : ball_.radius); }

  /// Counts a node for each lane that is near it, if it lies wholly in range of them all. Returns
  /// whether it did. The walk asks once about each large node that it comes to.
  template <class Budget>
  __device__ bool count_whole(Index node, const Box<T, D>& box, bool is_near,
                              const SlotRange& slots, Budget& budget) const {
    if (!search_.counts_by_slots() || !any_lane(is_near)) return false;
    const T low = image_.is_exact ? ball_.squared_radius : band_.low;
    if (any_lane(is_near && squared_distance_across(image_.point, box) > low)) return false;
    const Node<T, D>* nodes = search_.tree.nodes;
    const Index first = greater(nodes[node].first, slots.begin);
    const Index end = greater(first, lesser(nodes[nodes[node].skip].first, slots.end));
    const Index entries = search_.rule.count(ball_.row, static_cast<Index>(lane_item()),
                                             ball_.site.side_of(image_.steps), first, end);
    budget.add_whole(is_near ? entries : 0, end - first);
    return true;
  }

  __device__ T greatest_radius(const BallWindow<T, D>& window) const {
    __syncwarp();
    T radius = 0;
    for (int i = lane(); i < window.size(); i += 32) {
      radius = greater(radius, search_.radii[window[i].id]);
    }
    return greatest_of_lanes(radius);
  }

  /// This lane's hits, less the bit `own`. A rough test takes in the whole band, and notes how near
  /// to its top any candidate came. If that is more than the band is wide, all hits are below the
  /// band.
  __device__ std::uint64_t find_hits(const BallWindow<T, D>& window, std::uint64_t own) const {
    const T high = is_symmetric() ? high_with(greatest_radius(window)) : band_.high;
    // A double's high word, read as a float, never falls as the double's magnitude rises. So a
    // strict order of these holds for the values too.
    const auto magnitude = [](T value) { return fabsf(__uint_as_float(high_word(value))); };
    float nearest_edge = infinity<float>();
    const auto excess = [&](const Candidate<T, D>& other) {
      const T found = rough_excess(image_.point, other.point, high);
      nearest_edge = fminf(nearest_edge, magnitude(found));
      return found;
    };
    const Index least = least_name();
    const auto half_excess = [&](const Candidate<T, D>& other) {
      const T found = excess(other);
      return other.id >= least ? found : T(1);
    };
    std::uint64_t bits =
        ~own & (search_.rule.half ? window.negatives(half_excess) : window.negatives(excess));

    const bool doubts_all = is_symmetric() || !keeps_all<Filter>;
    if (!doubts_all && nearest_edge > magnitude(band_.high - band_.low)) return bits;
    for (Hits hits(bits); hits.any();) {
      const int position = hits.take();
      const Candidate<T, D> other = window[position];
      if (!doubts_all && rough_excess(image_.point, other.point, band_.low) < 0) continue;
      const Pair<T, D> pair = search_.pair(ball_.site, ball_.row, window.slot(position),
                                           image_.steps, other.point, other.id);
      if (!search_.is_in_range(ball_, pair) || !passes(filter_, pair)) bits &= ~Hits::bit(position);
    }
    return bits;
  }

  const PointSearch<T, D>& search_;
  const Ball<T, D>& ball_;
  const Filter& filter_;
  Image<T, D> image_;
  Band<T> band_;  ///< Negative in a lane that sits this image out.
  Reach<T, D> reach_;
  T widest_margin_;  ///< The greatest of the lanes' margins, in a symmetric search.
};

/// Calls `take(window, hits, steps)` for all pairs of the warp's balls with slots before
/// `slot_end`, until it returns Walk::stop, or the budget is spent. Each lane has then been given
/// the start of its row.
template <bool IsPlain, class T, int D, class Filter, class Take, class Budget = NoBudget>
__device__ Walk for_each_hits(const PointSearch<T, D>& search, const Ball<T, D>& ball,
                              const Filter& filter, const Take& take, Index slot_end = max_count,
                              bool visits_home = true, Budget&& budget = {}) {
  __shared__ typename BallWindow<T, D>::Storage storage[query_block_warps];
  Walk outcome = Walk::proceed;
  for_each_shared_image<IsPlain>(
      ball.site, ball.is_live,
      [&] {
        return outcome == Walk::proceed && budget.wants_more() ? ball.images : StepRange<D>{};
      },
      [&](SlotRange slots, const Steps<D>& steps, bool is_active) {
        if (!IsPlain && !budget.wants_more_of(is_active)) return;
        // The way down the tree takes about as long as four reads.
        if (!IsPlain && outcome == Walk::proceed && !budget.spend(4)) outcome = Walk::stop;
        if (outcome == Walk::stop) return;
        slots.end = lesser(slots.end, slot_end);
        BallWindow<T, D> window(search.tree.primitives, search.names, storage[warp_in_block()]);
        outcome = ImageSearch<T, D, Filter>(search, ball, filter, steps, is_active)
                      .run(slots, window, take, budget);
      },
      visits_home);
  return outcome;
}

}  // namespace mortree::detail
