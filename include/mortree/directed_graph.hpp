#pragma once

#include <optional>

#include <mortree/csr.hpp>
#include <mortree/particle_set.hpp>

namespace mortree {

struct Edge {
  Index source, target;
};

/// An edge as one of its ends sees it.
struct Link {
  Index vertex;  ///< The other end.
  Index edge;
};

/// The edges at one vertex, sorted by (other end, edge).
class Links {
 public:
  Links() = default;
  MORTREE_HOST_DEVICE Links(const Link* begin, const Link* end) : begin_(begin), end_(end) {}

  MORTREE_HOST_DEVICE const Link* begin() const { return begin_; }
  MORTREE_HOST_DEVICE const Link* end() const { return end_; }
  MORTREE_HOST_DEVICE Index size() const { return static_cast<Index>(end_ - begin_); }

 private:
  const Link* begin_ = nullptr;
  const Link* end_ = nullptr;
};

namespace detail {

struct Adjacency {
  Index* starts;  ///< One more than there are vertices.
  Link* links;
};

/// The first of `count` positions for which `is_before` is false.
template <class IsBefore>
MORTREE_HOST_DEVICE Index partition_point(Index count, const IsBefore& is_before) {
  Index low = 0;
  while (low < count) {
    const Index middle = low + (count - low) / 2;
    if (is_before(middle)) {
      low = middle + 1;
    } else {
      count = middle;
    }
  }
  return low;
}

template <class Point, class Backend>
Renumbering renumbering_of(const ParticleSet<Point, Backend>& set) {
  return Access::life(set).renumbering(Access::storage(set));
}

/// A number of vertices, or a particle set.
template <class Backend>
struct GraphVertices {
  std::size_t count;
  std::optional<Renumbering> set;

  GraphVertices(std::size_t vertices) : count(vertices) {}
  template <class Point>
  GraphVertices(const ParticleSet<Point, Backend>& particles)
      : count(particles.capacity()), set(renumbering_of(particles)) {}
};

/// A container of Edge, a Csr or CsrSpans.
template <class Backend>
struct GraphEdges {
  using Memory = typename Backend::Memory;

  Span<const Edge, Memory> edges;
  Span<const Offset, Memory> offsets;
  Span<const Index, Memory> ids;

  template <class Container,
            class = std::enable_if_t<std::is_convertible_v<const Container&, decltype(edges)>>>
  GraphEdges(const Container& container) : edges(container) {}
  template <class T, int D>
  GraphEdges(const Csr<T, Backend, D>& list) : offsets(list.offsets()), ids(list.ids()) {}
  template <class T, int D>
  GraphEdges(const CsrSpans<T, Memory, D>& list) : offsets(list.offsets), ids(list.ids) {}
};

struct GraphStatus {
  Generation followed;  ///< The set's.
  Index bad_edge;       ///< The lowest, or `max_count`.
  Index moved;          ///< The vertices that the current `follow` moves.
  Index is_due;
};

/// Whether a graph has followed its particle set's last update. All null if it has no set.
struct GraphTie {
  const Generation* generation;
  const Generation* followed;
  FaultRecord* faults;

  MORTREE_HOST_DEVICE bool holds() const {
    if (generation == nullptr || *generation == *followed) return true;
    refuse(faults, Fault::stale_graph);
    return false;
  }
};

template <class Backend>
class GraphStorage {
 public:
  using Fields = FieldStorage<Backend>;

  GraphStorage(const Backend& backend, const GraphVertices<Backend>& vertices,
               const GraphEdges<Backend>& edges, const Schema& vertex_schema,
               const Schema& edge_schema, Fields& vertex_fields, Fields& edge_fields);

  void follow(const Backend& backend, const Renumbering& set, Fields& vertices, Fields& edges);

  const FaultSlot& faults() const { return faults_; }
  GraphTie tie() const {
    return {set_ ? &set_->generation : nullptr, &status_.data()->followed, faults_.record()};
  }

  /// Out-edges, then in-edges.
  Adjacency side(std::size_t which) const {
    return {const_cast<Index*>(starts_.data()) + which * starts_.size() / 2,
            const_cast<Link*>(links_.data()) + which * links_.size() / 2};
  }

 private:
  static LifeScratch take_follow_scratch(const Backend& backend, const Fields& vertices,
                                         const Fields& edges);

  FaultSlot faults_;
  Buffer<GraphStatus, Backend> status_;
  Buffer<Index, Backend> starts_;
  Buffer<Link, Backend> links_;
  std::shared_ptr<const LifeStatus>
      set_;  ///< In the back end's memory, of the set that the graph was made on.
};

}  // namespace detail

/// A DirectedGraph as a kernel sees it. Between an update of its set and `follow`, it has no edges,
/// and asking for them throws InputError.
template <Checks Mode = default_checks>
class GraphView {
 public:
  FieldsView<Mode> vertices, edges;

  GraphView() = default;
  GraphView(const FieldsView<Mode>& vertex_fields, const FieldsView<Mode>& edge_fields,
            detail::Adjacency out, detail::Adjacency in, detail::GraphTie tie)
      : vertices(vertex_fields), edges(edge_fields), out_(out), in_(in), tie_(tie) {}

  /// Both ends are `no_id` once one of them has died.
  MORTREE_HOST_DEVICE Edge ends(Index edge) const {
    if (!tie_.holds()) return {no_id, no_id};
    return edges.template attribute<Edge>("ends")[edge];
  }

  MORTREE_HOST_DEVICE Links out_edges(Index vertex) const { return links(out_, vertex); }
  MORTREE_HOST_DEVICE Links in_edges(Index vertex) const { return links(in_, vertex); }

  /// The first edge from `source` to `target`, or `no_id`. A binary search.
  MORTREE_HOST_DEVICE Index find_edge(Index source, Index target) const {
    if (!vertices.allows("vertex", target, vertices.size())) return no_id;
    const Links all = out_edges(source);
    const Link* first = all.begin();
    first += detail::partition_point(all.size(), [&](Index k) { return first[k].vertex < target; });
    return first != all.end() && first->vertex == target ? first->edge : no_id;
  }

 private:
  MORTREE_HOST_DEVICE Links links(const detail::Adjacency& side, Index vertex) const {
    if (!tie_.holds() || !vertices.allows("vertex", vertex, vertices.size())) return {};
    return {side.links + side.starts[vertex], side.links + side.starts[vertex + 1]};
  }

  detail::Adjacency out_{}, in_{};
  detail::GraphTie tie_{};
};

/// Vertices and directed edges, each with named values. Edge e is the e-th of the input, or the
/// e-th entry of the list, for good; it has the attribute "ends", an Edge that is only to be read.
/// Loops and parallel edges are allowed. Move-only.
template <class Backend>
class DirectedGraph {
 public:
  /// `vertices` is their number, or a ParticleSet whose indices they are. `edges` is a container of
  /// Edge, a Csr or CsrSpans. Blocks, and throws InputError for an edge with no such vertex.
  DirectedGraph(const Backend& backend,
                const std::common_type_t<detail::GraphVertices<Backend>>& vertices,
                const std::common_type_t<detail::GraphEdges<Backend>>& edges,
                const Schema& vertex_schema = {}, const Schema& edge_schema = {})
      : storage_(backend, vertices, edges, vertex_schema, edge_schema, vertices_.storage_,
                 edges_.storage_) {}

  std::size_t vertex_count() const { return vertices_.storage_.capacity(); }
  std::size_t edge_count() const { return edges_.storage_.capacity(); }

  Fields<Backend>& vertices() { return vertices_; }
  const Fields<Backend>& vertices() const { return vertices_; }
  Fields<Backend>& edges() { return edges_; }
  const Fields<Backend>& edges() const { return edges_; }

  /// Call it after each update of the set that the graph was made on. Vertices move with their
  /// particles, and the edges of the dead are cut. Unless the set has grown, it neither allocates
  /// nor waits, and views stay valid.
  template <class Point>
  void follow(const Backend& backend, const ParticleSet<Point, Backend>& set) {
    storage_.follow(backend, detail::renumbering_of(set), vertices_.storage_, edges_.storage_);
    if constexpr (std::is_same_v<Backend, Cpu>) check(backend);
  }

  /// Blocks, and throws InputError for a failed check, or an update that was not followed.
  void check(const Backend& backend) const {
    vertices_.storage_.read_status(backend);
    edges_.storage_.read_status(backend);
    storage_.faults().throw_own();
  }

  template <Checks Mode = default_checks>
  GraphView<Mode> view() const {
    return {vertices_.template fields_view<Mode>(), edges_.template fields_view<Mode>(),
            storage_.side(0), storage_.side(1), storage_.tie()};
  }

 private:
  Fields<Backend> vertices_, edges_;
  detail::GraphStorage<Backend> storage_;
};

}  // namespace mortree
