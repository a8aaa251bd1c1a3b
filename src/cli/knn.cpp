#include <algorithm>
#include <limits>

#include <mortree/knn.hpp>

#include "commands.hpp"
#include "point_search.hpp"
#include "table_writer.hpp"

namespace mortree::cli {
namespace {

/// The nearest points to a run of queries, `width` for each, on the host.
template <class T>
struct Batch {
  std::size_t first_query, queries, width;
  std::vector<Index> ids = {};
  std::vector<T> distances = {};
};

template <class T, class Backend>
Batch<T> find_batch(const Job<T, Backend>& job, const Bvh<Vec<T, 3>, Backend>& tree,
                    const PointSearch<T>& search, Batch<T> batch, const KnnOptions& settings) {
  const Backend& backend = job.backend;
  const auto k = static_cast<int>(batch.width);
  Buffer<Index, Backend> ids(backend, batch.queries * batch.width);
  Buffer<T, Backend> distances(backend, ids.size());
  Buffer<Vec<T, 3>, Backend> queries;
  if (search.queries_itself() && batch.queries == tree.size()) {
    knn(backend, tree, k, ids, distances, settings);
  } else {
    queries = to_backend(backend, host_span(&search.queries()[batch.first_query], batch.queries));
    knn(backend, tree, points(queries), k, ids, distances, settings);
  }
  tree.check(backend);
  batch.ids = to_host(backend, ids);
  batch.distances = to_host(backend, distances);
  return batch;
}

/// Calls `use(query, id, distance)` for the neighbours that the options ask for, and then
/// `pad(query, missing)`, for each query. The ids are those of the files.
template <class T, class Use, class Pad>
void read_batch(const Batch<T>& batch, const PointSearch<T>& search, const Options& options,
                const Use& use, const Pad& pad) {
  for (std::size_t row = 0; row < batch.queries; ++row) {
    const Index query = search.query_ids(static_cast<Index>(batch.first_query + row));
    Offset missing = options.k;
    for (std::size_t i = row * batch.width; i < (row + 1) * batch.width && missing > 0; ++i) {
      if (batch.ids[i] == no_id) continue;
      const Index id = search.point_ids(batch.ids[i]);
      if (options.exclude_self && id == query) continue;
      use(query, id, batch.distances[i]);
      --missing;
    }
    pad(query, missing);
  }
}

/// Writes k rows for each query of the file. A point that was skipped finds nothing.
template <class T>
class NearestWriter {
 public:
  NearestWriter(const PointSearch<T>& search, const Options& options, TableWriter& output)
      : search_(search), options_(options), output_(output) {}

  void write(const Batch<T>& batch) {
    const auto write_found = [&](Index query, Index id, T distance) {
      pad_skipped_before(query);
      output_.write_row(query, id, distance);
    };
    read_batch(batch, search_, options_, write_found, [&](Index query, Offset missing) {
      pad_skipped_before(query);
      pad_next(missing);
    });
  }

  void commit() {
    pad_skipped_before(search_.query_ids.count());
    output_.commit();
  }

 private:
  void pad_skipped_before(Index query) {
    while (next_query_ < query) pad_next(options_.k);
  }

  void pad_next(Offset missing) {
    while (missing-- > 0) output_.write_row(next_query_, no_id, std::numeric_limits<T>::infinity());
    ++next_query_;
  }

  const PointSearch<T>& search_;
  const Options& options_;
  TableWriter& output_;
  Index next_query_ = 0;
};

struct Tally {
  Offset found = 0;
  double distance_sum = 0;

  template <class T>
  void add(const Batch<T>& batch, const PointSearch<T>& search, const Options& options) {
    const auto count = [&](Index, Index, T distance) {
      ++found;
      distance_sum += distance;
    };
    read_batch(batch, search, options, count, [](Index, Offset) {});
  }

  Summary::Value mean_distance() const {
    if (found == 0) return Summary::None{};
    return distance_sum / static_cast<double>(found);
  }
};

template <class T, class Backend>
Summary find_all(Job<T, Backend>& job, Output& output) {
  const Options& options = job.options;
  const PointSearch<T> search(job.inputs);
  const std::size_t queries = search.queries().size();
  const Offset results = Offset{search.query_ids.count()} * options.k;
  if (results > most_results) {
    fail("k is too large: ", options.k, " for each of ", queries, " queries is past the limit of ",
         most_results, " results");
  }
  if (output) output->require_room(results);
  const auto tree = job.cloud_tree(search.data);

  // The library knows a query by its place in the batch, so only a single batch can exclude self.
  // Several find one neighbour more, for `read_batch` to drop. Padding is never held in memory.
  const auto k = static_cast<std::size_t>(options.k);
  const auto batch_size = static_cast<std::size_t>(options.batch_size);
  const bool is_whole = queries * std::min(k, tree.size()) <= batch_size;
  const bool knows_self = is_whole && search.numbers_queries_as_tree();
  const KnnOptions settings{options.exclude_self && knows_self, options.max_distance};
  const std::size_t width = std::min(options.exclude_self && !knows_self ? k + 1 : k, tree.size());
  const std::size_t step = is_whole ? queries : std::max<std::size_t>(batch_size / width, 1);

  Tally tally;
  std::optional<NearestWriter<T>> writer;
  if (output) writer.emplace(search, options, *output);
  for (std::size_t first = 0; first < queries; first += step) {
    const Batch<T> batch = job.query.time([&] {
      return find_batch(job, tree, search, {first, std::min(step, queries - first), width},
                        settings);
    });
    tally.add(batch, search, options);
    if (writer) job.write.time([&] { writer->write(batch); });
  }
  if (writer) job.write.time([&] { writer->commit(); });

  Summary summary = search.describe(options);
  summary.add("k", options.k);
  summary.add("found", tally.found);
  summary.add("mean_distance", tally.mean_distance());
  return summary;
}

}  // namespace

Summary run_knn(const Options& options) {
  Output output = open_output(options, {"query", "id", "distance"});
  return dispatch(options, read_model_and_queries,
                  [&](auto& job) { return find_all(job, output); });
}

}  // namespace mortree::cli
