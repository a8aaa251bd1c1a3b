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
  describe_frame(options, cloud, summary);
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

/// Queries that are a trajectory too follow --frame. A single set of them serves every frame.
template <class T>
io::Model<T> load_query_frame(const std::string& file, std::int64_t frame) {
  io::Model<T> first = io::load_queries<T>(file);
  if (frame == 0 || first.frames == 1) return first;
  return io::load_queries<T>(file, {frame});
}

template <class T, class Backend>
PointSearch<T> load_point_search(Job<T, Backend>& job) {
  const Options& options = job.options;
  PointSearch<T> search{job.load_model(), std::nullopt};
  if (!options.queries) return search;

  const io::Model<T>& queries = search.separate_queries.emplace(
      job.load.time([&] { return load_query_frame<T>(*options.queries, options.frame); }));
  if (queries.dimensions != search.data.dimensions) {
    fail(*options.queries, ": the queries are ", queries.dimensions, "D, but the points of ",
         options.file, " are ", search.data.dimensions, "D");
  }
  return search;
}

}  // namespace mortree::cli
