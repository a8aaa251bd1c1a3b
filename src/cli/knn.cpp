#include <algorithm>
#include <limits>

#include <mortree/knn.hpp>

#include "commands.hpp"
#include "point_search.hpp"
#include "table_writer.hpp"

// `mortree knn`. The queries are searched in parts of at most --batch-size results, each of which
// is tallied and written before the next is found.
namespace mortree::cli {
namespace {

/// The nearest points to a run of queries, `width` for each, on the host.
template <class T>
struct Part {
  std::size_t first_query, queries, width;
  std::vector<Index> ids = {};
  std::vector<T> distances = {};
};

template <class T, class Backend>
Part<T> find_part(const Job<T, Backend>& job, const Bvh<Vec<T, 3>, Backend>& tree,
                  const PointSearch<T>& search, Part<T> part, const KnnOptions& settings) {
  const Backend& backend = job.backend;
  const auto k = static_cast<int>(part.width);
  Buffer<Index, Backend> ids(backend, part.queries * part.width);
  Buffer<T, Backend> distances(backend, ids.size());
  Buffer<Vec<T, 3>, Backend> queries;
  if (search.queries_itself() && part.queries == tree.size()) {
    knn(backend, tree, k, ids, distances, settings);
  } else {
    queries = to_backend(backend, host_span(&search.queries()[part.first_query], part.queries));
    knn(backend, tree, points(queries), k, ids, distances, settings);
  }
  tree.check(backend);
  part.ids = to_host(backend, ids);
  part.distances = to_host(backend, distances);
  return part;
}

/// Calls `use(query, id, distance)` for the neighbours that the options ask for, and then
/// `pad(query, missing)`, for each query. The ids are those of the files.
template <class T, class Use, class Pad>
void read_part(const Part<T>& part, const PointSearch<T>& search, const Options& options,
               const Use& use, const Pad& pad) {
  for (std::size_t row = 0; row < part.queries; ++row) {
    const Index query = search.query_ids(static_cast<Index>(part.first_query + row));
    Offset missing = options.k;
    for (std::size_t i = row * part.width; i < (row + 1) * part.width && missing > 0; ++i) {
      if (part.ids[i] == no_id) continue;
      const Index id = search.point_ids(part.ids[i]);
      if (options.exclude_self && id == query) continue;
      use(query, id, part.distances[i]);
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

  void write(const Part<T>& part) {
    const auto write_found = [&](Index query, Index id, T distance) {
      pad_skipped_before(query);
      output_.write_row(query, id, distance);
    };
    read_part(part, search_, options_, write_found, [&](Index query, Offset missing) {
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
  void add(const Part<T>& part, const PointSearch<T>& search, const Options& options) {
    const auto count = [&](Index, Index, T distance) {
      ++found;
      distance_sum += distance;
    };
    read_part(part, search, options, count, [](Index, Offset) {});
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

  // The library knows a query by its place in the part, so only a single part can exclude self.
  // Several find one neighbour more, for `read_part` to drop. Padding is never held in memory.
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
    const Part<T> part = job.query.time([&] {
      return find_part(job, tree, search, {first, std::min(step, queries - first), width},
                       settings);
    });
    tally.add(part, search, options);
    if (writer) job.write.time([&] { writer->write(part); });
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
  return dispatch(options, read_model_and_queries, knn_time,
                  [&](auto& job) { return find_all(job, output); });
}

}  // namespace mortree::cli
