#pragma once

#include <mortree/clouds.hpp>

#include "neighbors/clouds/knn_ways.hpp"
#include "neighbors/lists/scratch_tree.hpp"
#include "tree/write_list.hpp"

// The k nearest with no tree of the caller's. Small clouds on the GPU are searched whole, in one
// launch (small_clouds.cuh). All else goes through a tree in scratch, where clouds are a batch.
namespace mortree::detail {

template <class T, int D, class Memory>
struct CloudKnn {
  Clouds<T, D, Memory> input, queries;
  int k;
  bool exclude_self;
  T squared_radius;
  KnnSpans<T, Memory, D> rows;
};

/// Finds the rows by testing every pair, and returns true, if that is the quicker way.
template <class T, int D>
bool search_whole_clouds(const Cpu& /*backend*/, const CloudKnn<T, D, Host>& /*job*/) {
  return false;
}
#ifdef MORTREE_HAS_CUDA
template <class T, int D>
bool search_whole_clouds(const Cuda& backend, const CloudKnn<T, D, Device>& job);
#endif

/// Writes the starts of clouds, and those of their queries unless that array is null.
struct WriteCloudStarts {
  Index *starts, *query_starts;
  Index size, query_size;

  MORTREE_HOST_DEVICE void operator()(Index cloud) const {
    starts[cloud] = cloud * size;
    if (query_starts != nullptr) query_starts[cloud] = cloud * query_size;
  }
};

template <class T, int D, class Memory>
Systems<T, D, Memory> as_batch(const Clouds<T, D, Memory>& input, const Index* starts) {
  const auto count = static_cast<std::size_t>(input.count);
  Systems<T, D, Memory> systems(input.points);
  if (count > 1) systems.starts = {starts, count + 1};
  return systems;
}

template <class T, int D, class Memory>
MORTREE_HOST_DEVICE void poison_entry(const KnnSpans<T, Memory, D>& rows, Offset at) {
  const auto nan = static_cast<T>(NAN);
  rows.ids[at] = no_id;
  rows.distances[at] = nan;
  write_way(rows, at, {Vec<T, D>{} * nan, {}});
}

/// Makes ids count within their clouds, or poisons all rows after bad input.
template <class T, int D, class Memory>
struct CloseCloudEntry {
  KnnSpans<T, Memory, D> rows;
  Index cloud_size;          ///< Zero if the ids stay as they are.
  const TreeHeader* header;  ///< Null if there are no points, so that an empty tree is no failure.
  const FaultRecord* found;  ///< Null if no query can fail.
  FaultRecord* faults;

  MORTREE_HOST_DEVICE void operator()(Offset at) const {
    const bool has_query_fault = found != nullptr && found->word != 0;
    if (has_query_fault || (header != nullptr && header->count == 0)) {
      Offset no_total = 0;
      if (at == 0 && has_query_fault) ForwardFault<T>{found, faults, &no_total}(0);
      return poison_entry(rows, at);
    }
    if (cloud_size > 0 && rows.ids[at] != no_id) rows.ids[at] %= cloud_size;
  }
};

template <class T, int D, class Memory>
struct CloudScratch {
  WaysScratch<T, D, Memory> ways;
  FaultRecord* found;
  Index *starts, *query_starts;
};

template <class T, int D, class Backend, class Memory>
void knn_through_tree(const Backend& backend, const Systems<T, D, Memory>& input,
                      const Systems<T, D, Memory>* queries, int k,
                      const KnnSpans<T, Memory, D>& rows, const KnnOptions& options,
                      const CloudScratch<T, D, Memory>& scratch, Index cloud_size) {
  const auto& tree = ScratchTree<T, D, Backend>::build(backend, input);
  auto asking = queries != nullptr ? given_points(tree, *queries) : own_points(tree);
  // The starts of clouds are the library's own, and cannot be bad.
  const bool can_fail = cloud_size == 0 && (input.is_periodic() || input.is_batch() ||
                                            (queries != nullptr && queries->is_batch()));
  if (can_fail) {
    zero_bytes(backend, scratch.found, sizeof(FaultRecord));
    asking.fault = scratch.found;
  }
  find_rows_with_ways(backend, tree, asking, k, rows, options, scratch.ways);
  // On the CPU, a failed build has thrown.
  if (std::is_same_v<Backend, Cpu> && !can_fail && cloud_size == 0) return;
  for_each_offset(backend, static_cast<Offset>(rows.ids.size()),
                  CloseCloudEntry<T, D, Memory>{rows, cloud_size,
                                                input.size() > 0 ? tree.view().header : nullptr,
                                                asking.fault, query_faults(backend).record()});
  if constexpr (std::is_same_v<Backend, Cpu>) throw_pending(backend);
}

template <class T, int D, class Backend>
void CloudSearches<T, D, Backend>::knn(const Backend& backend, const Clouds<T, D, Memory>& input,
                                       const Clouds<T, D, Memory>* queries, int k, const Rows& rows,
                                       const KnnOptions& options) {
  const Clouds<T, D, Memory>& asking = queries != nullptr ? *queries : input;
  if (asking.count != input.count) {
    throw InputError("there are " + std::to_string(asking.count) + " clouds of queries, and " +
                     std::to_string(input.count) + " of points");
  }
  if (options.exclude_self && input.count > 1 && asking.size != input.size) {
    throw InputError("exclude_self needs as many queries as points in each cloud");
  }
  check_rows(asking.points.size(), k, rows, options);
  if (rows.ids.empty()) return;

  const auto lock = lock_scratch(backend);
  const T squared_radius = largest_squared_distance(static_cast<T>(options.max_distance));
  if (search_whole_clouds(backend, CloudKnn<T, D, Memory>{input, asking, k, options.exclude_self,
                                                          squared_radius, rows})) {
    return;
  }
  const auto count = static_cast<std::size_t>(input.count);
  const auto scratch = laid_out_scratch(backend, Scratch::outermost, [&](Arena& arena) {
    return CloudScratch<T, D, Memory>{
        WaysScratch<T, D, Memory>::lay_out(arena, input.points.size(), count, 0, rows, false),
        arena.take<FaultRecord>(1), arena.take<Index>(count + 1), arena.take<Index>(count + 1)};
  });
  if (count > 1) {
    for_each(backend, count + 1,
             WriteCloudStarts{scratch.starts, scratch.query_starts, input.size, asking.size});
  }
  const Systems<T, D, Memory> query_batch = as_batch(asking, scratch.query_starts);
  knn_through_tree(backend, as_batch(input, scratch.starts),
                   queries != nullptr ? &query_batch : nullptr, k, rows, options, scratch,
                   count > 1 ? input.size : 0);
}

template <class T, int D, class Backend>
void CloudSearches<T, D, Backend>::knn(const Backend& backend, const Systems<T, D, Memory>& input,
                                       const Systems<T, D, Memory>* queries, int k,
                                       const Rows& rows, const KnnOptions& options) {
  const Systems<T, D, Memory>& asking = queries != nullptr ? *queries : input;
  if (!input.is_batch() && !input.is_periodic() && !asking.is_batch() && !asking.is_periodic()) {
    const Clouds<T, D, Memory> query_cloud = clouds(asking.points, 1);
    return knn(backend, clouds(input.points, 1), queries != nullptr ? &query_cloud : nullptr, k,
               rows, options);
  }
  check_rows(asking.size(), k, rows, options);
  if (rows.ids.empty()) return;
  const auto lock = lock_scratch(backend);
  const auto scratch = laid_out_scratch(backend, Scratch::outermost, [&](Arena& arena) {
    return CloudScratch<T, D, Memory>{
        WaysScratch<T, D, Memory>::lay_out(arena, input.size(), input.system_count(), asking.size(),
                                           rows, options.all_images && input.is_periodic()),
        arena.take<FaultRecord>(1), nullptr, nullptr};
  });
  knn_through_tree(backend, input, queries, k, rows, options, scratch, 0);
}

}  // namespace mortree::detail
