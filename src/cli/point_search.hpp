#pragma once

#include <optional>

#include "job.hpp"

namespace mortree::cli {

/// --batch-size bounds the memory, but not the time. This is hundreds of gigabytes of results, so
/// more is taken for a mistyped k or radius.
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

/// From a tree's ids to the numbers that the points have in their file, which differ where points
/// were skipped.
class FileIds {
 public:
  template <class T>
  explicit FileIds(const io::Model<T>& cloud)
      : ids_(cloud.skipped.empty() ? std::vector<Index>() : cloud.file_ids()),
        count_(static_cast<Index>(cloud.vertices.size() + cloud.skipped.size())) {}

  Index operator()(Index id) const {
    return ids_.empty() ? id : ids_[static_cast<std::size_t>(id)];
  }

  /// The number of points in the file, with those that were skipped.
  Index count() const { return count_; }

 private:
  std::vector<Index> ids_;
  Index count_;
};

/// What `knn` and `neighbors` read. Two-column tables lie in the plane z = 0.
template <class T>
struct PointSearch {
  explicit PointSearch(const Inputs<T>& inputs)
      : data(inputs.model),
        separate_queries(inputs.other),
        point_ids(data),
        query_ids(separate_queries ? *separate_queries : data) {}

  const io::Model<T>& data;
  const std::optional<io::Model<T>>& separate_queries;
  FileIds point_ids, query_ids;

  /// Whether query i stands for the point that the tree calls i.
  bool numbers_queries_as_tree() const { return queries_itself() || data.skipped.empty(); }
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

}  // namespace mortree::cli
