#pragma once

#include "backend/launch_cache.hpp"
#include "build/fault.hpp"
#include "primitives/sort.hpp"
#include "query/candidate.hpp"
#include "query/cell_grid.hpp"
#include "query/lists.hpp"

// Neighbour lists with no tree. At one known radius, a query finds its cells by arithmetic.
namespace mortree::detail {

template <class T, int D>
struct CellList {
  CellGrid* grid;
  std::uint64_t* fault;
  Index* starts;  ///< Where each cell starts among the candidates, then their number.
  Candidate<T, D>* candidates;
  Index size;
};

template <class T, int D, class Memory>
struct ChooseGrid {
  Points<T, D, Memory> input;
  CellList<T, D> list;
  T radius;
  int bits;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    // A sample, since a guess is enough and outliers are better left out of it.
    constexpr std::uint32_t samples = 32;
    auto box = Box<T, D>::empty();
    MORTREE_UNROLL
    for (std::uint32_t i = 0; i < samples; ++i) {
      const std::uint64_t golden_fraction = i * 0x9E3779B9U;
      box = merged(box, bounds(input[static_cast<Index>(golden_fraction * input.size() >> 32)]));
    }
    Vec3d extent{};
    for (int axis = 0; axis < D; ++axis) extent[axis] = 1.125 * (box.max[axis] - box.min[axis]);
    *list.grid = CellGrid(radius, extent, bits);
    *list.fault = 0;
  }
};

template <class T, int D, class Memory>
struct FindCell {
  Points<T, D, Memory> input;
  CellList<T, D> list;
  Pairs<std::uint32_t> pairs;

  MORTREE_HOST_DEVICE void operator()(Index id) const {
    const Vec<T, D> point = input[id];
    const Fault fault = check_primitive(point);
    if (fault != Fault::none) atomic_max(list.fault, fault_word(fault, id));
    pairs.keys[id] = fault == Fault::none ? list.grid->place(point).cell : 0;
    pairs.ids[id] = id;
  }
};

template <class T, int D, class Memory>
struct FillCell {
  Points<T, D, Memory> input;
  CellList<T, D> list;
  Pairs<std::uint32_t> sorted;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    const Index id = sorted.ids[slot];
    list.candidates[slot] = {input[id], id};
    add_relaxed(&list.starts[sorted.keys[slot]], 1);
  }
};

template <class T, int D>
struct CellSearch {
  CellList<T, D> list;
  T square;
  bool half;

  MORTREE_HOST_DEVICE Index row(Index slot) const { return list.candidates[slot].id; }

  /// Calls `visit(begin, end)` for each run of candidates that may hold a neighbour.
  template <class Visit>
  MORTREE_HOST_DEVICE void for_each_run(const Candidate<T, D>& self, const Visit& visit) const {
    if (*list.fault != 0) return;
    const CellGrid grid = *list.grid;
    const CellGrid::Place place = grid.place(self.point);
    for (int dz = 2 - D; dz <= D - 2; ++dz) {
      for (int dy = -1; dy <= 1; ++dy) {
        std::uint32_t first = 0;
        std::uint32_t last = 0;
        if (!grid.run(place, dy, dz, first, last)) continue;
        Index begin = list.starts[first];
        const Index end = list.starts[last + 1];
        for (bool wraps = last < first;; wraps = false, begin = 0) {
          visit(begin, wraps ? list.size : end);
          if (!wraps) break;
        }
      }
    }
  }

  MORTREE_HOST_DEVICE bool is_listed(const Candidate<T, D>& self,
                                     const Candidate<T, D>& other) const {
    // One comparison leaves out the own id or, for a half list, all up to it.
    const bool counts = static_cast<std::uint32_t>(self.id - other.id) >
                        static_cast<std::uint32_t>(half ? self.id : 0);
    return counts & (distance_squared(self.point, other.point) <= square);
  }

  template <class Emit>
  MORTREE_HOST_DEVICE void run(Index slot, const Emit& emit) const {
    const Candidate<T, D> self = list.candidates[slot];
    for_each_run(self, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const Candidate<T, D> other = list.candidates[i];
        if (is_listed(self, other)) emit(other.id, distance_squared(self.point, other.point));
      }
    });
  }
};

/// With no tree to hold a fault, the list carries it, as a negative total.
struct ReportFault {
  const std::uint64_t* fault;
  Offset* total;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    if (*fault != 0) *total = -static_cast<Offset>(*fault);
  }
};

template <class Backend, class T, int D>
void finish_counts(const Backend& backend, const CellSearch<T, D>& search, Offset* total) {
  if (search.list.size > 0) for_each(backend, 1, ReportFault{search.list.fault, total});
}

inline std::size_t table_size(int bits) { return (std::size_t{1} << bits) + 1; }

template <class Backend, class T, int D, class Memory>
void fill_cells(const Backend& backend, const Points<T, D, Memory>& input, T radius, int bits,
                const Pairs<std::uint32_t>& pairs, const CellList<T, D>& list) {
  for_each(backend, 1, ChooseGrid<T, D, Memory>{input, list, radius, bits});
  for_each(backend, input.size(), FindCell<T, D, Memory>{input, list, pairs});
  const Pairs<std::uint32_t> sorted = sort_pairs(backend, pairs, list.size, bits);
  const SpanOn<Index, Backend> starts(list.starts, table_size(bits));
  zero_bytes(backend, starts.data(), starts.size() * sizeof(Index));
  for_each(backend, input.size(), FillCell<T, D, Memory>{input, list, sorted});
  exclusive_scan(backend, starts, starts);
}

template <class T, int D, class Backend>
CsrStatus<Backend> run_cell_list(const Backend& backend,
                                 const Points<T, D, typename Backend::Memory>& input, T radius,
                                 const NeighborOptions& options,
                                 const ListTarget<T, Backend>& target) {
  const T square = checked_square("the radius", radius);
  const Index size = checked_count(input.size(), "points");
  const std::size_t rows = input.size();
  const int bits = clamped(highest_bit(rows | 1) + 1, int{CellGrid::least_bits}, 30);

  const auto lock = lock_scratch(backend);
  Pairs<std::uint32_t> pairs{};
  const auto list = stage_scratch(backend, [&](Arena& arena) {
    pairs = take_pairs(arena, rows);
    return CellList<T, D>{arena.take<CellGrid>(1), arena.take<std::uint64_t>(1),
                          arena.take<Index>(table_size(bits)), arena.take<Candidate<T, D>>(rows),
                          size};
  });
  const ListSource<Backend> source{nullptr, sizeof(T)};
  const auto launch = [&](const Backend& on) {
    if (size > 0) fill_cells(on, input, radius, bits, pairs, list);
    return write_list(on, source, CellSearch<T, D>{list, square, options.half}, rows, target);
  };
  if (target.growing != nullptr) return launch(backend);

  launch_or_replay(backend, Access::workspace(backend).launches(),
                   signature_of(input, radius, options.half, target.spans),
                   [&](const Backend& on) { static_cast<void>(launch(on)); });
  return {source, target.spans.offsets.data() + rows, target.spans.ids.size()};
}

#define MORTREE_INSTANTIATE_CELL_LIST(Backend, Shape, T, D)                                       \
  template CsrStatus<Backend> run_cell_list(const Backend&, const Points<T, D, Backend::Memory>&, \
                                            T, const NeighborOptions&,                            \
                                            const ListTarget<T, Backend>&);

}  // namespace mortree::detail
