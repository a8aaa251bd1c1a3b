#pragma once

#include <algorithm>

#include <mortree/detail/neighbors/capped_row.hpp>
#include <mortree/knn.hpp>
#include <mortree/reduce.hpp>

// The filling pass of a list from a tree that `max_neighbors` caps.
//
// The counting pass has stopped at about the cap, so the length of each row is known. If the rows
// are mostly full, and no rule leaves out a near pair for a far one, a kNN finds them: a row is
// then the start of the kNN's. Two things can make them differ, and such rows are set aside. In a
// cell, the kNN has each id once, so it serves only within half of the cell's height. And it breaks
// ties by id, where `tree_order` goes by slot.
//
// Otherwise the rows that are not much longer than the cap share their walks, as in any list, and
// the others have been set aside. Lone walks fill those, nearest first (capped_row.hpp).
namespace mortree::detail {

/// The padded rows of a kNN, by id.
template <class T>
struct NearestRows {
  Index* ids;
  T* distances;
  Index k;
  const Index* id_of_row;  ///< Null unless the list's rows go by slot.
  Index* slot_of_id;       ///< Null if nothing needs it.

  MORTREE_HOST_DEVICE Offset start(Index row) const {
    return Offset{id_of_row != nullptr ? id_of_row[row] : row} * k;
  }
};

template <class Primitive>
struct InvertPermutation {
  BvhView<Primitive> tree;
  Index* slot_of_id;
  std::size_t size;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    // A replayed graph may have made the tree larger than the array. The queries report that.
    if (slot < tree.size() && static_cast<std::size_t>(tree.permutation[slot]) < size) {
      slot_of_id[tree.permutation[slot]] = slot;
    }
  }
};

/// Copies ids and distances into the list, with `lanes` threads to a row.
template <class T, class Pass>
struct CopyNearest {
  NearestRows<T> nearest;
  Pass pass;
  Index lanes;
  bool names_slots;

  MORTREE_HOST_DEVICE void operator()(Index thread) const {
    const Index row = thread / lanes;
    const Offset start = pass.list.offsets[row];
    const Offset length = pass.list.offsets[row + 1] - start;
    if (length == 0 || !pass.fits(row)) return;
    const Offset from = nearest.start(row);
    for (Offset i = thread % lanes; i < length; i += lanes) {
      const Index id = nearest.ids[from + i];
      pass.list.ids[start + i] = names_slots && id != no_id ? nearest.slot_of_id[id] : id;
      if (!pass.list.distances.empty()) pass.list.distances[start + i] = nearest.distances[from + i];
    }
  }
};

/// Sets a row aside if it may differ from the kNN's, and else adds its displacements and shifts.
template <class Search, class Pass>
struct CompleteNearest {
  using T = typename Search::T;
  static constexpr int d = Search::dimensions;

  Search search;
  NearestRows<T> nearest;
  Pass pass;

  MORTREE_HOST_DEVICE void operator()(Index item) const {
    Ball<T, d> ball = search.ball(static_cast<std::size_t>(item));
    const Offset start = pass.start(ball);
    const Offset length = ball.is_live ? pass.list.offsets[ball.row + 1] - start : 0;
    const bool stays = length == 0 || is_same_row(ball, length);
    pass.long_rows.marks[item] = stays ? RowMark::in_place : RowMark::set_aside;
    if (length == 0 || !stays || (pass.list.displacements.empty() && pass.list.shifts.empty())) return;

    const Offset from = nearest.start(ball.row);
    const StepRange<d> images =
        common_steps(ball.images, ball.site.images(nearest.distances[from + length - 1]));
    for (Offset i = 0; i < length; ++i) {
      const Index slot = nearest.slot_of_id[nearest.ids[from + i]];
      Steps<d> steps{};
      Pair<T, d> pair{};
      // Only one image is as near as the kNN says.
      do {
        pair = search.pair(ball.site, ball.row, slot, steps);
      } while (pair.distance() != nearest.distances[from + i] && images.advance_from_home(steps));
      pass.write(start + i, pair);
    }
  }

  MORTREE_HOST_DEVICE bool is_same_row(const Ball<T, d>& ball, Offset length) const {
    const Offset from = nearest.start(ball.row);
    const T* distances = nearest.distances + from;
    if (nearest.ids[from + length - 1] == no_id) return false;
    // The kNN has one more than the cap, so a tie across the row's end shows too.
    for (Offset i = 0; search.names == nullptr && i < length; ++i) {
      if (distances[i] == distances[i + 1]) return false;
    }
    if (ball.site.system == nullptr) return true;
    // The top of the band has room for the root that was taken, and for the square of it.
    return band_around(distances[length - 1], T(0)).high <
           ball.site.system->lattice.surely_nearest(ball.site.widest_margin({}));
  }
};

struct NamesOfSlot {
  const Index* names;

  MORTREE_HOST_DEVICE NameRange operator()(Index slot) const {
    const Index name = names != nullptr ? names[slot] : slot;
    return {name, name};
  }
};

struct JoinNames {
  MORTREE_HOST_DEVICE NameRange operator()(const NameRange& a, const NameRange& b) const {
    return {lesser(a.least, b.least), greater(a.greatest, b.greatest)};
  }
};

template <class Primitive, class Backend>
class CappedList {
  using T = ScalarOf<Primitive>;
  using Search = TreeSearch<Primitive, Backend>;
  using Pass = PassFor<Search, Backend>;

 public:
  /// `queries` are as the caller gave them.
  CappedList(const Backend& backend, const Bvh<Primitive, Backend>& tree,
             const QueryPoints<Primitive, Backend>& queries, const Search& search, bool is_filtered)
      : backend_(backend),
        tree_(tree),
        queries_(queries),
        search_(search),
        suits_knn_(!is_filtered && !search.rule.half && search.node_radii == nullptr) {}

  /// The length from which a row is set aside. Up to a few times the cap, it is faster to offer a
  /// heap all that a shared walk finds, but where a kNN may fill the rows, counting on is wasted.
  Offset crowded(Offset most) const { return suits_knn_ ? most : 4 * most; }

  /// `run(search, pass)` runs a pass with the caller's filter.
  template <class Run>
  void fill(Pass pass, const Run& run) {
    const bool has_ways = !pass.list.displacements.empty() || !pass.list.shifts.empty();
    const bool names_slots = search_.names == nullptr;
    const bool uses_knn = suits_knn_ && are_mostly_full(pass) &&
                          (!(has_ways || names_slots) || is_large_job(pass));
    const Scratches scratch = take_scratch(pass, uses_knn, has_ways || names_slots);
    pass.ranked = scratch.ranked;

    if (uses_knn) {
      copy_from_knn(pass, scratch.nearest);
      const bool may_differ = names_slots || tree_.is_periodic();
      if (!may_differ && !has_ways) return;
      pass.long_rows.marks = scratch.marks;
      may_differ ? find_names(pass, scratch.names) : sort_again();
      run_loop(backend_, search_.size(), CompleteNearest<Search, Pass>{search_, scratch.nearest, pass});
      if (!may_differ) return;
    } else {
      if (is_point<Primitive> && search_.queries.are_close) {
        run(search_, pass);
      } else {
        pass.long_rows.marks = nullptr;
      }
      find_names(pass, scratch.names);
    }
    pass.goes_nearest_first = true;
    run(search_, pass);
  }

 private:
  struct Scratches {
    Ranked<T>* ranked;
    NearestRows<T> nearest;  ///< In the same memory as `ranked`, which is used after it.
    RowMark* marks;
    NameRange* names;
  };

  /// Whether padding each row to the cap would take at most four times the entries. On the GPU,
  /// only the room for them is known.
  bool are_mostly_full(const Pass& pass) const {
    std::size_t entries = pass.list.ids.size();
    if constexpr (std::is_same_v<Backend, Cpu>) {
      entries = std::min(entries, static_cast<std::size_t>(pass.list.offsets.data()[search_.size()]));
    }
    return pass.most < max_count && padded_size(pass) <= 4 * entries;
  }

  /// Whether the list repays a step over the whole tree.
  bool is_large_job(const Pass& pass) const { return 16 * std::min(padded_size(pass), pass.list.ids.size()) >= tree_.size(); }

  std::size_t padded_size(const Pass& pass) const {
    return search_.size() * static_cast<std::size_t>(pass.most);
  }

  Scratches take_scratch(const Pass& pass, bool uses_knn, bool needs_slots) const {
    const bool names_slots = search_.names == nullptr;
    const Index k = uses_knn ? static_cast<Index>(pass.most) + (names_slots ? 1 : 0) : 0;
    const auto lay_out_nearest = [&](Arena& arena) {
      const std::size_t size = search_.size() * static_cast<std::size_t>(k);
      return NearestRows<T>{arena.take<Index>(size), arena.take<T>(size), k,
                            names_slots && queries_.are_own ? search_.tree.permutation : nullptr,
                            uses_knn && needs_slots ? arena.take<Index>(tree_.size()) : nullptr};
    };
    const std::size_t shared_bytes =
        std::max(measured_bytes(lay_out_nearest), pass.list.ids.size() * sizeof(Ranked<T>));
    return laid_out_scratch(backend_, Scratch::output, [&](Arena& arena) {
      void* shared = arena.take<char>(shared_bytes);
      Arena within(shared);
      return Scratches{static_cast<Ranked<T>*>(shared), lay_out_nearest(within),
                       arena.take<RowMark>(search_.size()),
                       arena.take<NameRange>(is_large_job(pass) ? tree_.max_nodes() : 0)};
    });
  }

  void copy_from_knn(const Pass& pass, const NearestRows<T>& nearest) const {
    const std::size_t rows = search_.size();
    const std::size_t size = rows * static_cast<std::size_t>(nearest.k);
    KnnOptions options{queries_.are_own};
    if (search_.radii.data == nullptr) options.max_distance = search_.radius;
    QueryPoints<Primitive, Backend> by_id = queries_;
    if (by_id.are_own) by_id.order = search_.tree.permutation;
    run_knn(backend_, tree_, by_id, nearest.k, {nearest.ids, size}, {nearest.distances, size},
            options);
    if (nearest.slot_of_id != nullptr) {
      run_loop(backend_, tree_.size(),
               InvertPermutation<Primitive>{search_.tree, nearest.slot_of_id, tree_.size()});
    }
    // On the GPU, eight lanes write a whole sector.
    const bool has_lanes = !std::is_same_v<Backend, Cpu> && rows <= max_count / 8;
    run_loop(backend_, has_lanes ? 8 * rows : rows,
             CopyNearest<T, Pass>{nearest, pass, has_lanes ? 8 : 1, search_.names == nullptr});
  }

  /// Gives the search the range of names in each node, if the list repays that.
  void find_names(const Pass& pass, NameRange* names) {
    if (is_large_job(pass)) {
      reduce_nodes(backend_, tree_, SpanOn<NameRange, Backend>(names, tree_.max_nodes()),
                   NamesOfSlot{search_.names}, JoinNames{});
      search_.node_names = names;
    }
    sort_again();
  }

  /// The order of sorted queries lay in scratch that has been used since. It comes out the same.
  void sort_again() {
    if (queries_.are_own || search_.queries.order == nullptr) return;
    search_.queries = in_tree_order(backend_, tree_, search_.queries);
  }

  const Backend& backend_;
  const Bvh<Primitive, Backend>& tree_;
  QueryPoints<Primitive, Backend> queries_;
  Search search_;
  bool suits_knn_;
};

}  // namespace mortree::detail
