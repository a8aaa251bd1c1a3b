#pragma once

#include <numeric>

#include <mortree/lists.hpp>

#include "point_search.hpp"

namespace mortree::cli {

/// Rows of a neighbour list. The entries stay on the back end, and are all there only if they fit.
template <class T, class Backend>
struct PairRows {
  std::vector<Offset> offsets = {};
  Offset in_reach = 0;    ///< The pairs before --max-neighbors cut them.
  bool is_uncut = false;  ///< If so, the reader has to cut the rows, and to count `in_reach`.
  Buffer<Index, Backend> ids = {};
  Buffer<T, Backend> distances = {};
  Buffer<Vec3i, Backend> shifts = {};  ///< Empty without a box.

  Offset needed() const { return offsets.back(); }
  bool fits() const { return static_cast<std::size_t>(needed()) <= ids.size(); }
};

/// The library calls of `neighbors`. Each walks the tree once to count, and once more to fill if it
/// is given room for entries.
template <class T, class Backend>
class PairSearch {
 public:
  using Rows = PairRows<T, Backend>;

  PairSearch(Job<T, Backend>& job, const PointSearch<T>& input)
      : job_(job), input_(input), tree_(job.cloud_tree(input.data)) {}

  /// The list that the options ask for.
  Rows whole(Offset room) const {
    const NeighborOptions settings{job_.options.half, false, job_.options.max_neighbors};
    if (!input_.queries_itself()) return around(input_.queries(), settings, room);
    return find(tree_.size(), settings, room, [&](const Spans& list) {
      return neighbors(job_.backend, tree_, radius(), list, settings);
    });
  }

  /// The rows of some of the queries. The library knows a query by its place in the call, so these
  /// still hold self and both halves, and a capped row has one more entry to make up for self.
  /// Any number of a row's nearest may be in the other half, so with --half it is only sorted.
  Rows part(Span<const Vec<T, 3>, Host> queries, Offset room) const {
    NeighborOptions settings{false, false, job_.options.max_neighbors};
    if (job_.options.half && settings.max_neighbors) {
      settings.max_neighbors = max_count;
      Rows rows = around(queries, settings, room);
      rows.is_uncut = true;
      return rows;
    }
    if (!input_.queries_itself()) return around(queries, settings, room);
    if (settings.max_neighbors && *settings.max_neighbors < max_count) ++*settings.max_neighbors;
    Rows rows = around(queries, settings, room);
    rows.in_reach -= static_cast<Offset>(queries.size());
    return rows;
  }

  /// The number of points within a fraction of the radius.
  Offset count_around(const Vec<T, 3>& query, T fraction) const {
    const auto sent = to_backend(job_.backend, host_span(&query, 1));
    const auto count = [&](const Spans& list) {
      return neighbors(job_.backend, tree_, points(sent), radius() * fraction, list);
    };
    return find(1, {}, 0, count).needed();
  }

 private:
  using Spans = CsrSpans<T, typename Backend::Memory>;

  T radius() const { return static_cast<T>(job_.options.radius); }

  Rows around(Span<const Vec<T, 3>, Host> queries, const NeighborOptions& settings,
              Offset room) const {
    Buffer<Vec<T, 3>, Backend> sent;
    return find(queries.size(), settings, room, [&](const Spans& list) {
      sent = to_backend(job_.backend, queries);
      return neighbors(job_.backend, tree_, points(sent), radius(), list, settings);
    });
  }

  template <class Query>
  Rows find(std::size_t count, const NeighborOptions& settings, Offset room,
            const Query& query) const {
    return job_.query.time([&] {
      const Backend& backend = job_.backend;
      const auto entries = static_cast<std::size_t>(room);
      Rows rows;
      rows.ids = {backend, entries};
      rows.distances = {backend, entries};
      rows.shifts = {backend, input_.data.cell ? entries : 0};
      Buffer<Offset, Backend> offsets(backend, count + 1);
      Buffer<Offset, Backend> counts(backend, settings.max_neighbors ? count : 0);
      rows.in_reach =
          query(Spans{offsets, rows.ids, rows.distances, {}, rows.shifts, counts}).needed(backend);
      rows.offsets = to_host(backend, offsets);
      if (settings.max_neighbors) {
        const std::vector<Offset> uncut = to_host(backend, counts);
        rows.in_reach = std::accumulate(uncut.begin(), uncut.end(), Offset{0});
      }
      return rows;
    });
  }

  Job<T, Backend>& job_;
  const PointSearch<T>& input_;
  Bvh<Vec<T, 3>, Backend> tree_;
};

}  // namespace mortree::cli
