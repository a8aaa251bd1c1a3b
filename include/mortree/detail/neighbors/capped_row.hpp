#pragma once

#include <mortree/detail/core/loops.hpp>
#include <mortree/detail/neighbors/ball_rows.hpp>
#include <mortree/detail/neighbors/list_row.hpp>

// A lone walk that fills a row which `max_neighbors` cuts, with the work of a kNN.
//
// It takes the nearer child first, and keeps the best entries so far in a heap. The worst of those
// is the limit beyond which nodes are skipped. The names in a node rule out two more kinds: one
// that lies exactly at the limit and has only higher names, such as the rest of a pile of
// duplicates, and one whose names are all too low for a row of a half list.
//
// Images are taken in shells around home, each twice as wide as the last, until the limit reaches
// no farther. On the GPU, a warp takes the place of the lone thread (capped_row.cuh).
namespace mortree::detail {

/// A warp ranks a row of up to so many entries in shared memory. For a longer one it needs twice
/// the row's length in `ListPass::ranked`.
inline constexpr Index longest_shared_ranking = 128;

template <class T>
using RankedHeap = LeastHeap<Ranked<T>, RankedArray<T>>;

/// Says how far each node is from one image, given the entry to beat.
template <class Rows>
struct NodeRanker {
  using T = typename Rows::T;

  const typename Rows::Probe& probe;
  const Ranked<T>& worst;

  /// The rough squared distance beyond which nothing gets in.
  MORTREE_HOST_DEVICE T limit() const { return probe.image.widened(worst.squared_distance); }

  /// Infinity if nothing in the node gets in.
  MORTREE_HOST_DEVICE T operator()(Index node, const Box<T, Rows::d>& box) const {
    const auto& search = probe.rows.search;
    const T squared_distance = distance_squared(probe.image.point, box);
    if (squared_distance > limit() || !probe.nears(node, box)) return infinity<T>();
    const SlotRange slots = probe.rows.slots(probe.query);
    const auto* nodes = search.tree.nodes;
    if ((slots.begin > 0 || slots.end < max_count) &&
        (nodes[node].first >= slots.end || nodes[nodes[node].skip].first <= slots.begin)) {
      return infinity<T>();
    }
    T least = squared_distance;
    if (Rows::has_images && !probe.image.is_exact) {
      if (!is_pile(box)) return squared_distance;
      const Index slot = greater(nodes[node].first, slots.begin);
      least = search.pair(probe.query.site, no_id, slot, probe.image.steps).distance_squared;
    }
    const bool may_win = least < worst.squared_distance ||
                         (least == worst.squared_distance && search.least_name(node) <= worst.j);
    return may_win ? squared_distance : infinity<T>();
  }

  /// Whether one point of a periodic tree stands for all in the box.
  MORTREE_HOST_DEVICE bool is_pile(const Box<T, Rows::d>& box) const {
    const auto& site = probe.query.site;
    return box.min == box.max && !(site.meets_wraps && site.system->occupancy.has_mixed_pile != 0);
  }
};

/// Offers the heap all that may get in from one image.
template <class Rows, class T>
void rank_image(const Rows& rows, const typename Rows::Probe& probe, RankedHeap<T>& heap) {
  const auto& tree = rows.tree();
  const SlotRange slots = rows.slots(probe.query);
  const NodeRanker<Rows> ranker{probe, heap.worst()};
  T limit = ranker.limit();
  walk_nearest_first(tree, limit, ranker, [&](Index, const auto& shape) {
    const auto slot = static_cast<Index>(&shape - tree.primitives);
    if (Rows::has_images && distance_squared(probe.image.point, shape) > limit) return;
    typename Rows::PairType pair{};
    if (slot < slots.begin || slot >= slots.end || !probe.finds(slot, pair)) return;
    heap.offer({pair.distance_squared, pair.j, probe.query.code_of(probe.image.steps), slot});
    limit = ranker.limit();
  });
}

/// The steps that are in both ranges. Both must have home.
template <int D>
MORTREE_HOST_DEVICE StepRange<D> common_steps(StepRange<D> range, const StepRange<D>& other) {
  for (int axis = 0; axis < D; ++axis) {
    range.first[axis] = greater(range.first[axis], other.first[axis]);
    range.last[axis] = lesser(range.last[axis], other.last[axis]);
  }
  return range;
}

/// The images of a box of steps, less those of a smaller one.
template <int D>
struct ImageShell {
  StepRange<D> outer, inner;
  bool is_home;  ///< Then both boxes are home alone, and nothing is taken away.

  MORTREE_HOST_DEVICE bool has(const Steps<D>& steps) const {
    return is_home || !inner.contains(steps);
  }
};

/// Calls `rank(shell)`, which returns the limit that it leaves, until no other image is in reach.
MORTREE_ANY_CALLBACK
template <class T, int D, class Rank>
MORTREE_HOST_DEVICE void for_each_image_shell(const Ball<T, D>& ball, const Rank& rank) {
  StepRange<D> needed = ball.images;
  ImageShell<D> shell{{}, {}, true};
  for (Index width = 1;; width *= 2) {
    const T limit = rank(shell);
    if (limit < infinity<T>()) needed = common_steps(needed, ball.site.images(root(limit)));
    if (shell.outer.contains(needed.first) && shell.outer.contains(needed.last)) return;
    shell = {needed, shell.outer, false};
    for (int axis = 0; axis < D; ++axis) {
      shell.outer.first[axis] = greater(needed.first[axis], -width);
      shell.outer.last[axis] = lesser(needed.last[axis], width);
    }
  }
}

/// The entries to write for a ball: none if its row does not fit.
template <class Pass, class BallType>
MORTREE_HOST_DEVICE Index room_of(const Pass& pass, const BallType& ball) {
  if (!ball.is_live || !pass.fits(ball.row)) return 0;
  return static_cast<Index>(pass.list.offsets[ball.row + 1] - pass.list.offsets[ball.row]);
}

/// Fills the rows that were set aside, or with no marks, all rows.
template <class Rows, class T, int D>
void fill_nearest_first(const Cpu& backend, const Rows& rows, const ListPass<T, D, Host>& pass) {
  run_loop(backend, rows.size(), [&](Index i) {
    const auto item = static_cast<std::size_t>(i);
    if (pass.long_rows.marks != nullptr && pass.long_rows.is_in_place(item)) return;
    const auto query = rows.query(item);
    const Index room = room_of(pass, query);
    if (room == 0) return;

    const Offset start = pass.list.offsets[query.row];
    constexpr int short_heap = 64;  // It stays in the cache, where the scratch would not.
    Ranked<T> own[short_heap];
    const RankedArray<T> places{room <= short_heap ? own : pass.ranked + start, 0};
    RankedHeap<T> heap(places, room, {infinity<T>(), max_count, 0, 0});
    for_each_image_shell(query, [&](const ImageShell<D>& shell) {
      Steps<D> steps = shell.outer.first;
      do {
        if (shell.has(steps)) rank_image(rows, rows.probe(query, steps), heap);
      } while (shell.outer.advance(steps));
      return heap.worst().squared_distance;
    });
    const int size = heap.finish();
    for (int at = 0; at < size; ++at) {
      const Ranked<T> entry = places.at(at);
      pass.write(start + at,
                 rows.search.pair(query.site, query.row, entry.slot, query.steps_of(entry.image)));
    }
  });
}

}  // namespace mortree::detail
