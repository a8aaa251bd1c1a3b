#pragma once

#include <mortree/lists.hpp>
#include <mortree/scan.hpp>
#include <mortree/search.hpp>

#include "instantiate.hpp"
#include "query/radius.hpp"

// A list takes two walks: one counts each row, and after a scan the other fills it.
// A search has `row(i)`, and `run(i, emit)`, which calls `emit(id, squared distance)`.
namespace mortree::detail {

template <class Primitive, class Backend>
struct BallSearch {
  BvhView<Primitive> tree;
  QueryPoints<Primitive, Backend> queries;
  ScalarOf<Primitive> square;
  bool half;

  MORTREE_HOST_DEVICE Index row(Index i) const { return queries[i].row; }

  template <class Emit>
  MORTREE_HOST_DEVICE void run(Index i, const Emit& emit) const {
    const auto query = queries[i];
    const Index self = queries.are_own() ? query.row : no_id;
    const Index least = half ? query.row + 1 : 0;
    for_each_within_square(tree, query.point, square, [&](const Neighbor<ScalarOf<Primitive>>& n) {
      if (n.id != self && n.id >= least) emit(n.id, n.distance_squared);
    });
  }
};

template <class Primitive, class Backend>
struct BoxSearch {
  BvhView<Primitive> tree;
  InputOf<BoxOf<Primitive>, Backend> queries;

  MORTREE_HOST_DEVICE Index row(Index i) const { return i; }

  template <class Emit>
  MORTREE_HOST_DEVICE void run(Index i, const Emit& emit) const {
    for_each_overlap(tree, queries[i], [&](Index id) { emit(id, 0); });
  }
};

/// A row that does not is left unwritten. The offsets have been scanned.
template <class T, class Memory>
MORTREE_HOST_DEVICE bool row_fits(const CsrSpans<T, Memory>& list, Index row) {
  return static_cast<std::size_t>(list.offsets[row + 1]) <= list.ids.size();
}

/// Counts while `list.ids` is empty, and otherwise fills.
template <class Search, class T, class Memory>
struct WalkRow {
  Search search;
  CsrSpans<T, Memory> list;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index row = search.row(i);
    const bool fills = !list.ids.empty();
    if (fills && !row_fits(list, row)) return;
    Offset next = fills ? list.offsets[row] : 0;
    search.run(i, [&](Index id, T square) {
      if (fills) list.ids[next] = id;
      if (!list.distances.empty()) list.distances[next] = root(square);
      ++next;
    });
    if (!fills) list.offsets[row + 1] = next;
  }
};

/// One query at a time. lists_group.cuh and lists_packet.hpp overload this for points.
template <class Backend, class Job>
void walk_rows(const Backend& backend, std::size_t rows, const Job& job) {
  for_each(backend, rows, job);
}

/// Overloaded by a search that has a fault to report in the total.
template <class Backend, class Search>
void finish_counts(const Backend& /*backend*/, const Search& /*search*/, Offset* /*total*/) {}

template <class T, class Backend>
void grow(const Backend& backend, Buffer<T, Backend>& buffer, std::size_t size) {
  if (buffer.size() >= size) return;
  // Some slack, so that a slowly growing list does not allocate at every step.
  const std::size_t slack = buffer.size() + buffer.size() / 8;
  buffer = {};
  buffer = Buffer<T, Backend>(backend, greater(size, slack));
}

template <class Backend, class Search, class T>
CsrStatus<Backend> write_list(const Backend& backend, const ListSource<Backend>& source,
                              const Search& search, std::size_t rows,
                              const ListTarget<T, Backend>& target) {
  using Walker = WalkRow<Search, T, typename Backend::Memory>;
  auto list = target.spans;
  CsrStorage<T, Backend>* growing = target.growing;
  if (growing != nullptr) {
    refuse_in_capture(backend, "size a Csr");
    growing->offset_count = growing->size = 0;
    grow(backend, growing->offsets, rows + 1);
    list.offsets = growing->offsets.span().subspan(0, rows + 1);
  }
  require_size("the array of offsets (one more than the queries)", list.offsets.size(), rows + 1);
  if (!list.distances.empty()) {
    require_size("the array of distances", list.distances.size(), list.ids.size());
  }

  zero_bytes(backend, list.offsets.data(), sizeof(Offset));
  walk_rows(backend, rows, Walker{search, {list.offsets}});
  inclusive_scan(backend, list.offsets, list.offsets);
  finish_counts(backend, search, list.offsets.data() + rows);
  const CsrStatus<Backend> status(source, list.offsets.data() + rows, list.ids.size());

  if (growing != nullptr) {
    const auto size = static_cast<std::size_t>(status.needed(backend));
    grow(backend, growing->ids, size);
    list.ids = growing->ids.span().subspan(0, size);
    if (growing->store == Store::distances) {
      grow(backend, growing->distances, size);
      list.distances = growing->distances.span().subspan(0, size);
    }
    growing->offset_count = rows + 1;
    growing->size = size;
  }
  if (!list.ids.empty()) walk_rows(backend, rows, Walker{search, list});
  // The CPU has finished, so it need not leave a fault for later.
  if constexpr (std::is_same_v<Backend, Cpu>) status.needed(backend);
  return status;
}

template <class Primitive, class Backend>
CsrStatus<Backend> run_neighbors(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                                 const QueryPoints<Primitive, Backend>& queries,
                                 ScalarOf<Primitive> radius, const NeighborOptions& options,
                                 const ListTarget<ScalarOf<Primitive>, Backend>& target) {
  const BallSearch<Primitive, Backend> search{tree.view(), queries,
                                              checked_square("the radius", radius), options.half};
  return write_list(backend, ListSource<Backend>{&Access::storage(tree), 0}, search, queries.size(),
                    target);
}

template <class Primitive, class Backend>
CsrStatus<Backend> run_overlaps(const Backend& backend, const Bvh<Primitive, Backend>& tree,
                                const InputOf<BoxOf<Primitive>, Backend>& queries,
                                const ListTarget<ScalarOf<Primitive>, Backend>& target) {
  checked_count(queries.size(), "queries");
  return write_list(backend, ListSource<Backend>{&Access::storage(tree), 0},
                    BoxSearch<Primitive, Backend>{tree.view(), queries}, queries.size(), target);
}

#define MORTREE_INSTANTIATE_LISTS(Backend, Shape, T, D)                                           \
  template CsrStatus<Backend> run_neighbors(                                                      \
      const Backend&, const Bvh<Shape<T, D>, Backend>&, const QueryPoints<Shape<T, D>, Backend>&, \
      T, const NeighborOptions&, const ListTarget<T, Backend>&);                                  \
  template CsrStatus<Backend> run_overlaps(const Backend&, const Bvh<Shape<T, D>, Backend>&,      \
                                           const Boxes<T, D, Backend::Memory>&,                   \
                                           const ListTarget<T, Backend>&);

}  // namespace mortree::detail
