#pragma once

#include <mortree/detail/core/loops.hpp>
#include <mortree/detail/neighbors/ball_rows.hpp>
#include <mortree/detail/neighbors/list_row.hpp>

// A lone walk that fills a row which `max_neighbors` cuts, with the work of a kNN.
//
// It takes the nearer child first, and keeps the best entries so far in a heap. The worst of those
// is the limit beyond which nodes are skipped. The range of names in a node rules out two more
// kinds: one that lies exactly at the limit and has only higher names, such as the rest of a pile
// of duplicates, and one whose names are all too low for a row of a half list.
//
// Images are taken in shells around home, each twice as wide as the last, until the limit reaches
// no farther.
namespace mortree::detail {

template <class T>
using RankedHeap = LeastHeap<Ranked<T>, RankedArray<T>>;

/// Offers the heap all that may get in from one image.
template <class Rows, class T>
MORTREE_HOST_DEVICE void rank_image(const Rows& rows, const typename Rows::Probe& probe,
                                    RankedHeap<T>& heap) {
  const auto& tree = rows.tree();
  const auto& image = probe.image;
  const SlotRange slots = rows.slots(probe.query);
  const bool is_part = slots.begin > 0 || slots.end < max_count;
  const NameRange* names = rows.search.node_names;
  const Index least = rows.search.rule.least(probe.query.row, packed(image.steps));
  T limit = image.widened(heap.worst().squared_distance);

  const auto node_distance = [&](Index node, const auto& box) {
    const T squared_distance = distance_squared(image.point, box);
    bool is_wanted = squared_distance <= limit && probe.nears(node, box);
    if (is_wanted && is_part) {
      is_wanted = tree.nodes[node].first < slots.end &&
                  tree.nodes[tree.nodes[node].skip].first > slots.begin;
    }
    const bool ties = image.is_exact && squared_distance == heap.worst().squared_distance;
    if (is_wanted && names != nullptr && (ties || least > 0)) {
      is_wanted = names[node].greatest >= least && !(ties && names[node].least > heap.worst().j);
    }
    return is_wanted ? squared_distance : infinity<T>();
  };
  walk_nearest_first(tree, limit, node_distance, [&](Index, const auto& shape) {
    const auto slot = static_cast<Index>(&shape - tree.primitives);
    if (Rows::has_images && distance_squared(image.point, shape) > limit) return;
    typename Rows::PairType pair{};
    if (slot < slots.begin || slot >= slots.end || !probe.finds(slot, pair)) return;
    heap.offer({pair.distance_squared, pair.j, packed(image.steps), slot});
    limit = image.widened(heap.worst().squared_distance);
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

template <class Rows, class T>
MORTREE_HOST_DEVICE void rank_row(const Rows& rows, const typename Rows::Query& query,
                                  RankedHeap<T>& heap) {
  constexpr int d = Rows::d;
  StepRange<d> needed = query.images;
  StepRange<d> done{};
  for (Index width = 0;; width = greater(1, 2 * width)) {
    StepRange<d> shell{};
    for (int axis = 0; axis < d; ++axis) {
      shell.first[axis] = greater(needed.first[axis], -width);
      shell.last[axis] = lesser(needed.last[axis], width);
    }
    Steps<d> steps = shell.first;
    do {
      if (width == 0 || !done.contains(steps)) rank_image(rows, rows.probe(query, steps), heap);
    } while (Rows::has_images && shell.advance(steps));
    if (!Rows::has_images || query.site.system == nullptr) return;

    done = shell;
    const T limit = heap.worst().squared_distance;
    if (limit < infinity<T>()) needed = common_steps(needed, query.site.images(root(limit)));
    if (done.contains(needed.first) && done.contains(needed.last)) return;
  }
}

/// Fills the row of an item, if it was set aside or there are no marks.
template <class Rows, class Pass>
struct FillCappedRow {
  using T = typename Rows::T;

  Rows rows;
  Pass pass;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const auto item = static_cast<std::size_t>(i);
    if (pass.long_rows.marks != nullptr && pass.long_rows.is_in_place(item)) return;
    auto query = rows.query(item);
    const Offset start = pass.start(query);
    const auto room = query.is_live ? static_cast<int>(pass.list.offsets[query.row + 1] - start) : 0;
    if (room == 0) return;

    // A short heap lives in the thread's own memory, which a GPU interleaves across the warp.
    constexpr int short_heap = 32;
    Ranked<T> own[short_heap];
    const RankedArray<T> places{room <= short_heap ? own : pass.ranked + start, 0};
    RankedHeap<T> heap(places, room, {infinity<T>(), max_count, 0, 0});
    rank_row(rows, query, heap);
    const int size = heap.finish();
    for (int at = 0; at < size; ++at) {
      const Ranked<T> entry = places.at(at);
      pass.write(start + at, rows.search.pair(query.site, query.row, entry.slot,
                                              unpacked<Rows::d>(entry.image)));
    }
  }
};

template <class Backend, class Rows, class Pass>
void fill_nearest_first(const Backend& backend, const Rows& rows, const Pass& pass) {
  run_loop(backend, rows.size(), FillCappedRow<Rows, Pass>{rows, pass});
}

}  // namespace mortree::detail
