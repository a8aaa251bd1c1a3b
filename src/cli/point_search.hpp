#pragma once

#include <optional>

#include "job.hpp"

namespace mortree::cli {

/// Batches bound the memory, but not the time. This is hundreds of gigabytes of results, so more is
/// taken for a mistyped k or radius.
inline constexpr Offset most_results = Offset{1} << 35;

template <class T>
Summary describe_cloud(const Options& options, const io::Model<T>& cloud) {
  Summary summary;
  summary.add("file", options.file);
  summary.add("indexed", cloud.triangles.empty() ? "points" : "mesh vertices");
  summary.add("count", cloud.vertices.size());
  return summary;
}

/// What `knn` and `neighbors` read. Two-column tables lie in the plane z = 0.
template <class T>
struct PointSearch {
  io::Model<T> data;
  std::optional<io::Model<T>> separate_queries;

  bool queries_itself() const { return !separate_queries; }
  const std::vector<Vec<T, 3>>& queries() const {
    return separate_queries ? separate_queries->vertices : data.vertices;
  }

  Summary describe(const Options& options) const {
    Summary summary = describe_cloud(options, data);
    summary.add("queries", queries().size());
    return summary;
  }
};

template <class T, class Backend>
PointSearch<T> load_point_search(Job<T, Backend>& job) {
  const Options& options = job.options;
  PointSearch<T> search{job.load_model(options.file), std::nullopt};
  if (!options.queries) return search;

  const io::Model<T>& queries = search.separate_queries.emplace(
      job.load.time([&] { return io::load_queries<T>(*options.queries); }));
  if (queries.dimensions != search.data.dimensions) {
    fail(*options.queries, ": the queries are ", queries.dimensions, "D, but the points of ",
         options.file, " are ", search.data.dimensions, "D");
  }
  return search;
}

/// Copies `count` elements from `first` on to the back end.
template <class Backend, class Element>
auto upload_range(const Backend& backend, const std::vector<Element>& all, std::size_t first,
                  std::size_t count) {
  return to_backend(backend, host_span(all.data() + first, count));
}

}  // namespace mortree::cli
