#pragma once

#include <cmath>

#include <mortree/knn.hpp>
#include <mortree/lists.hpp>

#include "core/long_loop.hpp"
#include "neighbors/knn/knn_request.hpp"

// The k nearest points with their displacements and shifts, and the k nearest images.
//
// Both start from the usual kNN, which finds each id once. Its displacements follow from the ids,
// since `Lattice::steps_to_nearest` picks the image that the search took. For all images, those ids
// and the lattice give each row a radius that holds k of them, and a capped list finds the nearest.
namespace mortree::detail {

template <class T, int D, class Memory>
void check_rows(std::size_t queries, int k, const KnnSpans<T, Memory, D>& rows,
                const KnnOptions& options) {
  check_knn_request(queries, k, rows.ids, rows.distances, options);
  const std::size_t entries = rows.ids.size();
  if (!rows.displacements.empty())
    require_size("the array of displacements", rows.displacements.size(), entries);
  if (!rows.shifts.empty()) require_size("the array of shifts", rows.shifts.size(), entries);
}

template <class T, int D, class Memory>
MORTREE_HOST_DEVICE bool has_ways(const KnnSpans<T, Memory, D>& rows) {
  return !rows.displacements.empty() || !rows.shifts.empty();
}

template <class T, int D, class Memory>
MORTREE_HOST_DEVICE void write_way(const KnnSpans<T, Memory, D>& rows, Offset at,
                                   const Separation<T, D>& way) {
  if (!rows.displacements.empty()) rows.displacements[at] = way.displacement;
  if (!rows.shifts.empty()) rows.shifts[at] = way.shift;
}

template <class T, int D, class Memory>
struct WaysScratch {
  Vec<T, D>* by_id;  ///< The tree's points as given.
  // Only for all images:
  Index* starts;
  T* radii;
  CsrSpans<T, Memory, D> list;

  /// `tree_size` and `systems` may be known before the tree is built.
  static WaysScratch lay_out(Arena& arena, std::size_t tree_size, std::size_t systems,
                             std::size_t queries, const KnnSpans<T, Memory, D>& rows,
                             bool has_all_images) {
    WaysScratch scratch{};
    if (has_ways(rows) || has_all_images) scratch.by_id = arena.take<Vec<T, D>>(tree_size);
    if (!has_all_images) return scratch;
    const auto like = [&](auto span) {
      using Element = std::remove_pointer_t<decltype(span.data())>;
      return decltype(span)(arena.take<Element>(span.size()), span.size());
    };
    scratch.starts = arena.take<Index>(systems + 1);
    scratch.radii = arena.take<T>(queries);
    scratch.list = {{arena.take<Offset>(queries + 1), queries + 1},
                    like(rows.ids),
                    like(rows.distances),
                    like(rows.displacements),
                    like(rows.shifts)};
    return scratch;
  }
};

/// Gives back the input of a tree. Each item takes one slot and one start.
template <class T, int D>
struct RestoreInput {
  BvhView<Vec<T, D>> tree;
  Index size;
  Vec<T, D>* by_id;
  Index* starts;

  MORTREE_HOST_DEVICE void operator()(Index item) const {
    const Index live = is_current(tree) ? lesser(tree.size(), size) : 0;
    if (item < live) by_id[tree.permutation[item]] = point_as_given(tree, item);
    // Ids that are not live find nothing.
    if (item >= live && item < size) by_id[item] = Vec<T, D>{} * static_cast<T>(NAN);
    const Domain<T, D>& domain = tree.domain;
    if (starts == nullptr || item > domain.system_count) return;
    starts[item] =
        item == domain.system_count ? size : (live > 0 ? domain.systems[item].slots.begin : 0);
  }
};

/// The queries by row, with their systems.
template <class T, int D, class Backend>
struct QueryRows {
  Domain<T, D> domain;
  QueryPoints<Vec<T, D>, Backend> queries;
  const Vec<T, D>* by_id;

  MORTREE_HOST_DEVICE Vec<T, D> point(Index row) const {
    return queries.are_own ? by_id[row] : queries.points[row];
  }

  /// Null in open space. The row must be live.
  MORTREE_HOST_DEVICE const System<T, D>* system(Index row) const {
    if (domain.system_of == nullptr) return domain.systems;
    if (queries.are_own) return domain.systems + domain.system_of[row];
    const Index* starts = queries.starts;
    return domain.systems + (starts != nullptr ? system_at(starts, domain.system_count, row) : 0);
  }
};

template <class T, int D, class Backend>
struct WriteWay {
  QueryRows<T, D, Backend> asking;
  int k;
  KnnSpans<T, typename Backend::Memory, D> rows;

  MORTREE_HOST_DEVICE void operator()(Offset at) const {
    const auto row = static_cast<Index>(at / k);
    Separation<T, D> way{};
    if (rows.ids[at] != no_id) {
      way.displacement = asking.by_id[rows.ids[at]] - asking.point(row);
      if (const System<T, D>* system = asking.system(row)) {
        const Lattice<T, D>& lattice = system->lattice;
        way = lattice.separation(way.displacement, lattice.steps_to_nearest(way.displacement));
      }
    }
    write_way(rows, at, way);
  }
};

/// A length within which the lattice has so many points around any of its own: a block of them, or
/// a line along the shortest vector.
template <class T, int D>
MORTREE_HOST_DEVICE T spread_of(const Lattice<T, D>& lattice, Offset points) {
  if (points <= 1) return 0;
  int periodic_axes = 0;
  T sum = 0;
  T shortest = infinity<T>();
  for (int axis = 0; axis < D; ++axis) {
    if (!lattice.is_periodic(axis)) continue;
    ++periodic_axes;
    sum += length(lattice.vectors[axis]);
    shortest = lesser(shortest, length(lattice.vectors[axis]));
  }
  const auto each_way = [](Offset in_row) { return std::floor(static_cast<T>(in_row) / 2); };
  const T along_line = shortest * each_way(points);
  if (periodic_axes < 2) return along_line;
  Offset side = 2;
  while (side * side * (periodic_axes == 3 ? side : 1) < points) ++side;
  return lesser(along_line, sum * each_way(side));
}

/// Finds a radius that holds k images, from a row of the nearest ids.
template <class T, int D, class Backend>
struct BoundImages {
  QueryRows<T, D, Backend> asking;
  int k;
  bool exclude_self;
  T max_distance;
  const T* distances;
  T* radii;

  MORTREE_HOST_DEVICE void operator()(Index row) const {
    radii[row] = 0;
    auto site = Site<T, D>::in_open_space(asking.point(row));
    if (!within_limit(site.point) || !site.locate(asking.system(row))) return;
    const Lattice<T, D>& lattice = site.system->lattice;
    const T* nearest = distances + Offset{row} * k;
    int found = 0;
    while (found < k && nearest[found] < infinity<T>()) ++found;
    if (found == 0 && !exclude_self) return;

    // The images of the point itself, of its nearest, or of all that were found.
    T radius = exclude_self ? spread_of(lattice, Offset{k} + 1) : infinity<T>();
    if (found > 0) {
      radius = lesser(radius, nearest[0] + spread_of(lattice, k));
      radius = lesser(radius, nearest[found - 1] + spread_of(lattice, (k - 1) / found + 1));
    }
    // Both the nearest image and its copies are out by up to a margin.
    radius += radius / 1024 + 2 * site.widest_margin(lattice.steps_for(radius));
    radii[row] = lesser(radius, max_distance);
  }
};

template <class T, int D, class Memory>
struct CopyFromList {
  CsrSpans<T, Memory, D> list;
  int k;
  KnnSpans<T, Memory, D> rows;

  MORTREE_HOST_DEVICE void operator()(Offset at) const {
    const Offset from = list.offsets[at / k] + at % k;
    const bool is_found = from < list.offsets[at / k + 1];
    rows.ids[at] = is_found ? list.ids[from] : no_id;
    rows.distances[at] = is_found ? list.distances[from] : infinity<T>();
    Separation<T, D> way{};
    if (is_found && !list.displacements.empty()) way.displacement = list.displacements[from];
    if (is_found && !list.shifts.empty()) way.shift = list.shifts[from];
    write_way(rows, at, way);
  }
};

/// The arguments have been checked, and the caller holds the lock.
template <class T, int D, class Backend, class Memory>
void find_rows_with_ways(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree,
                         const QueryPoints<Vec<T, D>, Backend>& queries, int k,
                         const KnnSpans<T, Memory, D>& rows, const KnnOptions& options,
                         const WaysScratch<T, D, Memory>& scratch) {
  const bool has_all_images = options.all_images && tree.is_periodic();
  if (has_all_images && options.exclude_self && !queries.are_own) {
    throw InputError("with all_images, exclude_self needs the points themselves as the queries");
  }
  run_knn(backend, tree, queries, k, rows.ids, rows.distances, options);
  if (rows.ids.empty() || (!has_all_images && !has_ways(rows))) return;

  const BvhView<Vec<T, D>> view = tree.view();
  const auto starts = static_cast<std::size_t>(view.domain.system_count) + 1;
  for_each(
      backend, greater(tree.size(), starts),
      RestoreInput<T, D>{view, static_cast<Index>(tree.size()), scratch.by_id, scratch.starts});
  const QueryRows<T, D, Backend> asking{view.domain, queries, scratch.by_id};
  const auto entries = static_cast<Offset>(rows.ids.size());
  if (!has_all_images)
    return for_each_offset(backend, entries, WriteWay<T, D, Backend>{asking, k, rows});

  for_each(backend, queries.size(),
           BoundImages<T, D, Backend>{asking, k, options.exclude_self,
                                      static_cast<T>(options.max_distance), rows.distances.data(),
                                      scratch.radii});
  // The list of a self query leaves each point out of its own row.
  QueryPoints<Vec<T, D>, Backend> listing = queries;
  if (queries.are_own && !options.exclude_self) {
    listing = {points(Span<const Vec<T, D>, Memory>(scratch.by_id, tree.size())),
               view.domain.system_of != nullptr ? scratch.starts : nullptr,
               nullptr,
               false,
               false,
               queries.fault};
  }
  static_cast<void>(run_neighbors(backend, tree, listing,
                                  radii(Span<const T, Memory>(scratch.radii, queries.size())),
                                  {false, false, k}, ListTarget<T, D, Backend>(scratch.list), {}));
  for_each_offset(backend, entries, CopyFromList<T, D, Memory>{scratch.list, k, rows});
}

template <class T, int D, class Backend>
void run_knn_ways(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree,
                  const QueryPoints<Vec<T, D>, Backend>& queries, int k,
                  const KnnSpans<T, typename Backend::Memory, D>& rows, const KnnOptions& options) {
  check_rows(queries.size(), k, rows, options);
  const auto lock = lock_scratch(backend);
  const auto scratch = laid_out_scratch(backend, Scratch::outermost, [&](Arena& arena) {
    const auto systems = static_cast<std::size_t>(tree.view().domain.system_count);
    return WaysScratch<T, D, typename Backend::Memory>::lay_out(
        arena, tree.size(), systems, queries.size(), rows,
        options.all_images && tree.is_periodic());
  });
  find_rows_with_ways(backend, tree, queries, k, rows, options, scratch);
}

}  // namespace mortree::detail
