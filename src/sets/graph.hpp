#pragma once

#include <string>

#include <mortree/directed_graph.hpp>

#include "core/sort.hpp"
#include "sets/rows.hpp"

namespace mortree::detail {

/// Copies the caller's edges, or those of a list, and checks them.
template <class Backend>
struct CopyEdge {
  EdgeSource<Backend> input;
  Edge* ends;
  Index vertex_count;
  const Offset* rows_in_use;  ///< Null unless the vertices are particles.
  GraphStatus* status;

  MORTREE_HOST_DEVICE Edge given(Index edge) const {
    if (input.offsets.empty()) return input.edges[edge];
    const auto rows = static_cast<Index>(input.offsets.size() - 1);
    return {partition_point(rows, [&](Index row) { return input.offsets[row + 1] <= edge; }),
            input.ids[edge]};
  }

  MORTREE_HOST_DEVICE void operator()(Index edge) const {
    const Edge found = ends[edge] = given(edge);
    if (found.source == no_id && found.target == no_id) return;
    const Offset limit =
        rows_in_use != nullptr ? lesser(*rows_in_use, Offset{vertex_count}) : vertex_count;
    if (lesser(found.source, found.target) < 0 || greater(found.source, found.target) >= limit) {
      fetch_min(status->bad_edge, edge);
    }
  }
};

/// Keys the edges by one end. Those that are cut sort last.
struct KeyEdge {
  KeyedIds<std::uint32_t> pairs;
  const Edge* ends;
  Index vertex_count;
  bool by_source;
  bool is_first;

  MORTREE_HOST_DEVICE void operator()(Index k) const {
    if (is_first) pairs.ids[k] = k;
    const Edge edge = ends[pairs.ids[k]];
    const Index end = by_source ? edge.source : edge.target;
    pairs.keys[k] = static_cast<std::uint32_t>(end == no_id ? vertex_count : end);
  }
};

struct WriteLink {
  const Index* order;
  const Edge* ends;
  Link* links;
  bool by_source;

  MORTREE_HOST_DEVICE void operator()(Index k) const {
    const Edge edge = ends[order[k]];
    links[k] = {by_source ? edge.target : edge.source, order[k]};
  }
};

struct FindStart {
  const std::uint32_t* keys;
  Index edge_count;
  Index* starts;

  MORTREE_HOST_DEVICE void operator()(Index vertex) const {
    starts[vertex] =
        partition_point(edge_count, [&](Index k) { return static_cast<Index>(keys[k]) < vertex; });
  }
};

template <class Backend>
Edge* ends_of(const FieldStorage<Backend>& edges) {
  return static_cast<Edge*>(edges.data(edges.layout().entries[0]));
}

template <class Backend>
KeyedIds<std::uint32_t> sort_scratch(const Backend& backend, std::size_t edge_count) {
  reserve_primitives(backend, static_cast<Index>(edge_count));
  return stage_scratch(backend, [&](Arena& arena) { return take_keyed_ids(arena, edge_count); });
}

/// Three stable sorts: by target, by source, which gives the out-edges, and by target again.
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

struct FollowJob {
  const Index* origins;
  const LifeStatus* set;
  GraphStatus* status;
  Index* new_index;
};

struct PlanFollow : FollowJob {
  FaultRecord* faults;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const {
    const Generation behind = set->generation - status->followed;
    if (behind > 1) report(faults, Fault::missed_update);
    status->is_due = behind == 1 ? 1 : 0;
    status->moved = behind == 1 ? set->updated_size : 0;
    status->followed += behind == 1 ? 1 : 0;
  }
};

struct ForgetVertex : FollowJob {
  FieldTable* vertices;

  MORTREE_HOST_DEVICE void operator()(Index vertex) const {
    const bool waits = set->is_waiting(vertex);
    new_index[vertex] = waits ? vertex : no_id;
    if (status->is_due != 0 && vertex >= status->moved && !waits) vertices->reset_row(vertex);
  }
};

struct InvertOrigin : FollowJob {
  MORTREE_HOST_DEVICE void operator()(Index vertex) const { new_index[origins[vertex]] = vertex; }
};

struct RenumberEdge : FollowJob {
  Edge* ends;

  MORTREE_HOST_DEVICE void operator()(Index edge) const {
    if (status->is_due == 0 || ends[edge].source == no_id) return;
    const Edge moved{new_index[ends[edge].source], new_index[ends[edge].target]};
    ends[edge] = lesser(moved.source, moved.target) == no_id ? Edge{no_id, no_id} : moved;
  }
};

template <class Backend>
LifeScratch GraphStorage<Backend>::take_follow_scratch(const Backend& backend,
                                                       const Fields& vertices,
                                                       const Fields& edges) {
  sort_scratch(backend, edges.capacity());
  return {scratch_array<Index>(backend, Scratch::input, vertices.capacity()),
          scratch_array<unsigned char>(backend, Scratch::stage, vertices.layout().stage_bytes)};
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
  move_rows(backend, {vertices.table(), 0, attributes, &job.status->moved, count, scratch.stage},
            {set.origins});
  for_each(backend, count, ForgetVertex{job, vertices.table()});
  for_each_below(backend, &job.status->moved, InvertOrigin{job});
  for_each(backend, edges.capacity(), RenumberEdge{job, ends});
  sort_edges(backend, *this, edges, count);
}

}  // namespace mortree::detail
