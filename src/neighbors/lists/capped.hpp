#pragma once

#include <algorithm>

#include <mortree/knn.hpp>

#include "neighbors/lists/rows_of_knn.hpp"

// The filling pass of a list from a tree that `max_neighbors` caps.
//
// The counting pass has stopped at about the cap, so the length of each row is known. If the rows
// are full enough, and no rule leaves out a near pair for a far one, a kNN finds them, and the few
// that may differ from it are set aside (rows_of_knn.hpp).
//
// Otherwise the rows that are not much longer than the cap share their walks, as in any list, and
// the counting pass has set the others aside. Either way, the rows that are set aside are then
// filled nearest first (capped_row.hpp).
namespace mortree::detail {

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
        suits_knn_(!is_filtered && !search.rule.half) {}

  /// The length from which a row is set aside. Up to twice the cap, it is faster to offer a heap
  /// all that a shared walk finds, but where a kNN may fill the rows, counting on is wasted. On the
  /// GPU, one lane would take long over a large heap.
  Offset crowded(Offset most) const {
    const Offset length = suits_knn_ && search_.node_radii == nullptr ? most : 2 * most;
    return is_cpu ? length : std::min(length, Offset{longest_shared_ranking});
  }

  /// `run(search, pass)` runs a pass with the caller's filter.
  template <class Run>
  void fill(Pass pass, const Run& run) {
    const bool has_ways = !pass.list.displacements.empty() || !pass.list.shifts.empty();
    const bool needs_slots = has_ways || search_.names == nullptr;
    const bool uses_knn = suits_knn_ && are_full_enough(pass) &&
                          (!needs_slots || is_large_job(pass)) && !has_small_cells(pass);
    const bool ranks_rows = !uses_knn || search_.names == nullptr || tree_.is_periodic() ||
                            search_.node_radii != nullptr;
    const Scratches scratch = take_scratch(pass, uses_knn, needs_slots, ranks_rows);
    pass.ranked = scratch.ranked;

    if (uses_knn) {
      find_nearest(scratch.nearest);
      pass.long_rows.marks = ranks_rows ? scratch.marks : nullptr;
      if (ranks_rows || has_ways) sort_again();
      write_nearest(pass, scratch.nearest, has_ways);
    } else if (is_point<Primitive> && search_.queries.are_close) {
      run(search_, pass);
    } else {
      pass.long_rows.marks = nullptr;
    }
    pass.goes_nearest_first = true;
    if (ranks_rows) run(search_, pass);
  }

 private:
  static constexpr bool is_cpu = std::is_same_v<Backend, Cpu>;

  struct Scratches {
    Ranked<T>* ranked;
    NearestRows<T> nearest;  ///< In the same memory as `ranked`, which is used after it.
    RowMark* marks;
  };

  /// Whether padding each row to the cap would take at most eight times the entries. Where radii
  /// combine, a row that is not full seldom stays, so most must be. On the GPU, only the room for
  /// the entries is known.
  bool are_full_enough(const Pass& pass) const {
    std::size_t entries = pass.list.ids.size();
    if constexpr (is_cpu) {
      entries =
          std::min(entries, static_cast<std::size_t>(pass.list.offsets.data()[search_.size()]));
    }
    const std::size_t allowed = search_.node_radii == nullptr ? 8 * entries : entries + entries / 8;
    return pass.most < max_count && padded_size(pass) <= allowed;
  }

  /// Whether most rows would reach past half a cell. A ball that does not holds at most 52% of the
  /// cell.
  bool has_small_cells(const Pass& pass) const {
    const Offset systems = search_.tree.domain.system_count;
    return tree_.is_periodic() && static_cast<Offset>(tree_.size()) < 2 * pass.most * systems;
  }

  /// Whether the list repays a step over the whole tree.
  bool is_large_job(const Pass& pass) const {
    return 16 * std::min(padded_size(pass), pass.list.ids.size()) >= tree_.size();
  }

  std::size_t padded_size(const Pass& pass) const {
    return search_.size() * static_cast<std::size_t>(pass.most);
  }

  Scratches take_scratch(const Pass& pass, bool uses_knn, bool needs_slots, bool ranks_rows) const {
    const bool names_slots = search_.names == nullptr;
    const Index k = uses_knn ? static_cast<Index>(pass.most) + (names_slots ? 1 : 0) : 0;
    const auto lay_out_nearest = [&](Arena& arena) {
      const std::size_t size = search_.size() * static_cast<std::size_t>(k);
      return NearestRows<T>{arena.take<Index>(size), arena.take<T>(size), k,
                            names_slots && queries_.are_own ? search_.tree.permutation : nullptr,
                            uses_knn && needs_slots ? arena.take<Index>(tree_.size()) : nullptr};
    };
    const std::size_t places = !is_cpu && pass.most > longest_shared_ranking ? 2 : 1;
    const std::size_t heap_bytes =
        ranks_rows ? places * pass.list.ids.size() * sizeof(Ranked<T>) : 0;
    const std::size_t shared_bytes = std::max(measured_bytes(lay_out_nearest), heap_bytes);
    return laid_out_scratch(backend_, Scratch::output, [&](Arena& arena) {
      void* shared = arena.take<char>(shared_bytes);
      Arena within(shared);
      return Scratches{static_cast<Ranked<T>*>(shared), lay_out_nearest(within),
                       arena.take<RowMark>(search_.size())};
    });
  }

  void find_nearest(const NearestRows<T>& nearest) const {
    const std::size_t size = search_.size() * static_cast<std::size_t>(nearest.k);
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
  }

  void write_nearest(const Pass& pass, const NearestRows<T>& nearest, bool has_ways) const {
    const std::size_t rows = search_.size();
    if (pass.long_rows.marks != nullptr) {
      run_loop(backend_, rows, MarkDifferentRow<Search, Pass>{search_, nearest, pass});
    }
    // On the GPU, eight lanes write a whole sector.
    const Index lanes = !is_cpu && rows <= max_count / 8 ? 8 : 1;
    const std::size_t threads = rows * static_cast<std::size_t>(lanes);
    if (has_ways) {
      run_loop(backend_, threads, WriteNearestPairs<Search, Pass>{search_, nearest, pass, lanes});
    } else {
      run_loop(backend_, threads,
               CopyNearest<T, Pass>{nearest, pass, lanes, search_.names == nullptr});
    }
  }

  /// The order of sorted queries lay in scratch that has been used since. It comes out the same.
  void sort_again() {
    if (search_.queries.are_sorted())
      search_.queries = in_tree_order(backend_, tree_, search_.queries);
  }

  const Backend& backend_;
  const Bvh<Primitive, Backend>& tree_;
  QueryPoints<Primitive, Backend> queries_;
  Search search_;
  bool suits_knn_;
};

}  // namespace mortree::detail
