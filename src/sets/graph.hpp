#pragma once

#include <string>

#include <mortree/directed_graph.hpp>

#include "core/sort.hpp"
#include "sets/graph_steps.hpp"
#include "sets/rows.hpp"

// Making a DirectedGraph, and following an update of its particle set.
//
// The edges' "ends" are the graph: an edge keeps its number and its row for good, and one that is
// cut has `no_id` at both ends. The out-edges and the in-edges of each vertex are two compressed
// row arrays that are derived from the ends by sorting.
//
// To follow an update, the vertices' values are gathered through the set's origins, as its
// attributes were. The origins are then inverted, the ends renumbered, and both arrays sorted anew.
// The device decides whether there is an update to follow, so the same launches can be replayed
// from a CUDA graph.
namespace mortree::detail {

/// "ends" is the first attribute of the edges.
template <class Backend>
Edge* ends_of(const FieldStorage<Backend>& edges) {
  return static_cast<Edge*>(edges.data(edges.layout().entries[0]));
}

template <class Backend>
KeyedIds<std::uint32_t> sort_scratch(const Backend& backend, std::size_t edge_count) {
  reserve_primitives(backend, static_cast<Index>(edge_count));
  return stage_scratch(backend, [&](Arena& arena) { return take_keyed_ids(arena, edge_count); });
}

/// Fills both sides by three stable sorts. By target and then by source gives the out-edges, in
/// order of (source, target, edge). By target again gives the in-edges, in order of (target,
/// source, edge).
template <class Backend>
void sort_edges(const Backend& backend, const GraphStorage<Backend>& graph,
                const FieldStorage<Backend>& edges, std::size_t vertex_count) {
  const std::size_t count = edges.capacity();
  const Edge* ends = ends_of(edges);
  KeyedIds<std::uint32_t> pairs = sort_scratch(backend, count);
  for (int pass = 0; pass < 3; ++pass) {
    const bool by_source = pass == 1;
    for_each(backend, count,
             KeyEdge{pairs, ends, static_cast<Index>(vertex_count), by_source, pass == 0});
    pairs =
        sort_by_key(backend, pairs, static_cast<Index>(count), highest_bit(vertex_count | 1) + 1);
    if (pass == 0) continue;
    const Adjacency side = graph.side(by_source ? 0 : 1);
    for_each(backend, count, WriteLink{pairs.ids, ends, side.links, by_source});
    for_each(backend, vertex_count + 1,
             FindStart{pairs.keys, static_cast<Index>(count), side.starts});
  }
}

template <class Backend>
std::size_t count_edges(const Backend& backend, const EdgeSource<Backend>& input) {
  if (input.offsets.empty()) return input.edges.size();
  checked_count(input.offsets.size(), "rows");
  const Offset total = download(backend, input.offsets.end() - 1);
  const auto room = static_cast<Offset>(input.ids.size());
  if (total < 0) throw InputError("the list's last offset is negative: its query failed");
  if (total > room) throw BufferTooSmall(total, room);
  return static_cast<std::size_t>(total);
}

template <class Backend>
GraphStorage<Backend>::GraphStorage(const Backend& backend, const VertexSource<Backend>& vertices,
                                    const EdgeSource<Backend>& edges, const Schema& vertex_schema,
                                    const Schema& edge_schema, Fields& vertex_fields,
                                    Fields& edge_fields)
    : faults_(backend, FaultSubject{"vertex", 0}) {
  const ProfileRange range("DirectedGraph");
  const auto lock = lock_scratch(backend);
  const std::size_t count = count_edges(backend, edges);
  checked_count(count, "edges");
  const Index vertex_count = checked_count(vertices.count, "vertices");
  // A newborn that has to wait has a vertex too.
  const std::size_t rows = vertices.set ? vertices.set->rows : vertices.count;
  vertex_fields = {backend, FieldLayout(with_built_in({}, vertex_schema), rows, vertices.count),
                   vertices.count};
  const Schema built_in = Schema{}.attribute<Edge>("ends");
  edge_fields = {backend, FieldLayout(with_built_in(built_in, edge_schema), count, count), count};
  starts_ = {backend, 2 * (vertices.count + 1)};
  links_ = {backend, 2 * count};

  GraphStatus status{0, max_count, 0, 0};
  if (vertices.set) {
    set_ = vertices.set->status;
    status.followed = download(backend, &set_->generation);
  }
  status_ = to_backend(backend, host_span(&status, 1));
  Edge* ends = ends_of(edge_fields);
  const Offset* rows_in_use = vertices.set ? vertices.set->rows_in_use : nullptr;
  for_each(backend, count,
           CopyEdge<Backend>{edges, ends, vertex_count, rows_in_use, status_.data()});
  if (const Index bad = download(backend, status_.data()).bad_edge; bad != max_count) {
    const Edge edge = download(backend, ends + bad);
    const Offset limit = rows_in_use != nullptr ? download(backend, rows_in_use) : vertex_count;
    throw InputError("edge " + std::to_string(bad) + " joins " + std::to_string(edge.source) +
                     " to " + std::to_string(edge.target) + ", but there are " +
                     std::to_string(limit) + " vertices");
  }
  sort_edges(backend, *this, edge_fields, vertices.count);
  if (vertices.set) take_follow_scratch(backend, vertex_fields, edge_fields);
}

/// Grows all the scratch that `follow` uses, so that it need not allocate later.
template <class Backend>
LifeScratch GraphStorage<Backend>::take_follow_scratch(const Backend& backend,
                                                       const Fields& vertices,
                                                       const Fields& edges) {
  sort_scratch(backend, edges.capacity());
  return {scratch_array<Index>(backend, Scratch::input, vertices.capacity()),
          scratch_array<unsigned char>(backend, Scratch::stage, vertices.layout().staging_bytes)};
}

template <class Backend>
void GraphStorage<Backend>::follow(const Backend& backend, const Renumbering& set, Fields& vertices,
                                   Fields& edges) {
  const auto lock = lock_scratch(backend);
  const std::size_t count = set.capacity;
  Edge* ends = ends_of(edges);
  if (set.status != set_ || count < vertices.capacity()) {
    throw InputError("a graph can follow only the particle set that it was made on");
  }
  if (count > vertices.capacity()) {
    Fields larger = vertices.grown(backend, set.rows, count);
    larger.set_size(backend, count);
    take_follow_scratch(backend, larger, edges);
    starts_ = {backend, 2 * (count + 1)};
    vertices = std::move(larger);
  }
  const LifeScratch scratch = take_follow_scratch(backend, vertices, edges);
  const FollowJob job{set.origins, set.status.get(), status_.data(), scratch.living};
  const auto attributes = static_cast<Index>(vertices.layout().attribute_count);

  faults_.route_to(backend);
  for_each(backend, 1, PlanFollow{job, faults_.record()});
  move_rows(backend, {vertices.table(), 0, attributes, &job.status->moved, count, scratch.staging},
            {set.origins});
  for_each(backend, count, ForgetVertex{job, vertices.table()});
  for_each_below(backend, &job.status->moved, InvertOrigin{job});
  for_each(backend, edges.capacity(), RenumberEdge{job, ends});
  sort_edges(backend, *this, edges, count);
}

}  // namespace mortree::detail
