#include <algorithm>
#include <numeric>

#include <mortree/lists.hpp>

#include "commands.hpp"
#include "point_search.hpp"
#include "table_writer.hpp"

namespace mortree::cli {
namespace {

template <class T, class Backend>
class PairFinder {
 public:
  PairFinder(Job<T, Backend>& job, const PointSearch<T>& search)
      : job_(job),
        search_(search),
        tree_(job.build_points(search.data.vertices)),
        radius_(static_cast<T>(job.options.radius)) {}

  Offset count() const {
    const Backend& backend = job_.backend;
    const NeighborOptions settings{job_.options.half};
    Buffer<Offset, Backend> offsets(backend, search_.queries().size() + 1);
    const Spans list{offsets};
    if (search_.queries_itself()) {
      return neighbors(backend, tree_, radius_, list, settings).needed(backend);
    }
    const auto queries = to_backend(backend, search_.queries());
    return neighbors(backend, tree_, points(queries), radius_, list, settings).needed(backend);
  }

  /// Returns the number of pairs written.
  Offset write(TableWriter& output) const {
    refuse_if_too_long(job_.query.time([&] { return estimate_entries(); }), output);
    const auto offsets = job_.query.time([&] { return offsets_of(search_.queries()); });
    refuse_if_too_long(offsets.back(), output);

    Offset pairs = 0;
    Csr<T, Backend> list(Store::distances);
    for (std::size_t first = 0; first + 1 < offsets.size();) {
      const std::size_t rows = rows_that_fit(offsets, first);
      const Batch batch = job_.query.time([&] { return find_batch(first, rows, list); });
      pairs += job_.write.time([&] { return write_batch(batch, output); });
      first += rows;
    }
    job_.write.time([&] { output.commit(); });
    return pairs;
  }

 private:
  using Spans = CsrSpans<T, typename Backend::Memory>;

  /// All that is in reach of a run of queries. The library knows a query by its place in the batch,
  /// so it cannot leave out self or half of the list; `write_batch` does.
  struct Batch {
    std::size_t first_query;
    std::vector<Offset> offsets;
    std::vector<Index> ids;
    std::vector<T> distances;
  };

  std::vector<Offset> offsets_of(const std::vector<Vec<T, 3>>& host_queries) const {
    const Backend& backend = job_.backend;
    const auto queries = to_backend(backend, host_queries);
    Buffer<Offset, Backend> offsets(backend, queries.size() + 1);
    static_cast<void>(neighbors(backend, tree_, points(queries), radius_, Spans{offsets}));
    return to_host(backend, offsets);
  }

  /// With a radius in the wrong unit, even counting takes quadratic time, so a sample comes first.
  /// It takes the median, so that a few long rows cannot have a fair list refused.
  Offset estimate_entries() const {
    constexpr std::size_t samples = 255;
    const auto& queries = search_.queries();
    if (queries.size() <= samples) return 0;
    std::vector<Vec<T, 3>> sample(samples);
    for (std::size_t i = 0; i < samples; ++i) sample[i] = queries[i * queries.size() / samples];

    std::vector<Offset> lengths = offsets_of(sample);
    std::adjacent_difference(lengths.begin(), lengths.end(), lengths.begin());
    const auto median = lengths.begin() + samples / 2;
    std::nth_element(lengths.begin(), median, lengths.end());
    return *median * static_cast<Offset>(queries.size());
  }

  /// `entries` includes self and both halves.
  void refuse_if_too_long(Offset entries, const TableWriter& output) const {
    const auto selves = static_cast<Offset>(search_.queries_itself() ? tree_.size() : 0);
    const Offset pairs = (entries - selves) / (job_.options.half ? 2 : 1);
    if (pairs > most_results) {
      fail("the radius is too large: a list of about ", pairs, " pairs is past the limit of ",
           most_results, "; leave out -o to count them");
    }
    output.require_room(pairs);
  }

  /// At least one, whose length the size of the input bounds.
  std::size_t rows_that_fit(const std::vector<Offset>& offsets, std::size_t first) const {
    const auto begin = offsets.begin() + static_cast<std::ptrdiff_t>(first) + 1;
    const auto end = std::partition_point(begin + 1, offsets.end(), [&](Offset offset) {
      return offset - offsets[first] <= job_.options.batch_size;
    });
    return static_cast<std::size_t>(end - begin);
  }

  Batch find_batch(std::size_t first, std::size_t rows, Csr<T, Backend>& list) const {
    const Backend& backend = job_.backend;
    const auto queries = upload_range(backend, search_.queries(), first, rows);
    neighbors(backend, tree_, points(queries), radius_, list);
    return {first, to_host(backend, list.offsets()), to_host(backend, list.ids()),
            to_host(backend, list.distances())};
  }

  Offset write_batch(const Batch& batch, TableWriter& output) const {
    Offset pairs = 0;
    std::size_t entry = 0;
    for (std::size_t row = 0; row + 1 < batch.offsets.size(); ++row) {
      const auto i = static_cast<Index>(batch.first_query + row);
      for (; entry < static_cast<std::size_t>(batch.offsets[row + 1]); ++entry) {
        const Index j = batch.ids[entry];
        if ((search_.queries_itself() && i == j) || (job_.options.half && i >= j)) continue;
        output.write_row(i, j, batch.distances[entry]);
        ++pairs;
      }
    }
    return pairs;
  }

  Job<T, Backend>& job_;
  const PointSearch<T>& search_;
  Bvh<Vec<T, 3>, Backend> tree_;
  T radius_;
};

template <class T, class Backend>
Summary find_pairs(Job<T, Backend>& job, Output& output) {
  const PointSearch<T> search = load_point_search(job);
  const PairFinder finder(job, search);
  Summary summary = search.describe(job.options);
  summary.add("radius", job.options.radius);
  summary.add("pairs",
              output ? finder.write(*output) : job.query.time([&] { return finder.count(); }));
  return summary;
}

}  // namespace

Summary run_neighbors(const Options& options) {
  Output output = open_output(options, {"i", "j", "distance"});
  return dispatch(options, [&](auto& job) { return find_pairs(job, output); });
}

}  // namespace mortree::cli
