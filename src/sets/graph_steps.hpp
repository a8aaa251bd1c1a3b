#pragma once

#include <mortree/directed_graph.hpp>

#include "core/sort.hpp"

// The kernels that make a graph and follow a set's update. graph.hpp has their order.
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
  bool is_first;  ///< Whether this is the first sort, which starts from the order of the input.

  MORTREE_HOST_DEVICE void operator()(Index k) const {
    if (is_first) pairs.ids[k] = k;
    const Edge edge = ends[pairs.ids[k]];
    const Index end = by_source ? edge.source : edge.target;
    pairs.keys[k] = static_cast<std::uint32_t>(end == no_id ? vertex_count : end);
  }
};

/// Writes the links of one side, from the edges in its order.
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

/// Finds where a vertex's links start among the sorted keys.
struct FindStart {
  const std::uint32_t* keys;
  Index edge_count;
  Index* starts;

  MORTREE_HOST_DEVICE void operator()(Index vertex) const {
    starts[vertex] =
        partition_point(edge_count, [&](Index k) { return static_cast<Index>(keys[k]) < vertex; });
  }
};

struct FollowJob {
  const Index* origins;  ///< For each particle, its index before the update.
  const LifeStatus* set;
  GraphStatus* status;
  Index* new_index;  ///< For each index before the update, the one after it, or `no_id`.
};

/// A graph can follow only one update, as a set keeps the origins of its last one alone.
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

/// Takes every vertex for dead, until InvertOrigin finds the living, and resets the rows that are
/// no longer in use. A newborn that waits keeps its index and its values.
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

/// Gives an edge's ends their new indices, and cuts it if either has died.
struct RenumberEdge : FollowJob {
  Edge* ends;

  MORTREE_HOST_DEVICE void operator()(Index edge) const {
    if (status->is_due == 0 || ends[edge].source == no_id) return;
    const Edge moved{new_index[ends[edge].source], new_index[ends[edge].target]};
    ends[edge] = lesser(moved.source, moved.target) == no_id ? Edge{no_id, no_id} : moved;
  }
};

}  // namespace mortree::detail
