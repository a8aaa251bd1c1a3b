#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>

#include <mortree/csr.hpp>
#include <mortree/particle_set.hpp>

// The memory of a DirectedGraph, and what its constructor takes.
namespace mortree {

struct Edge;
struct Link;

namespace detail {

/// The out-edges or the in-edges of all vertices.
struct Adjacency {
  Index* starts;  ///< Vertex v has the links from [v] up to [v + 1].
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
struct VertexSource {
  std::size_t count;
  std::optional<Renumbering> set;

  VertexSource(std::size_t vertices) : count(vertices) {}
  template <class Point>
  VertexSource(const ParticleSet<Point, Backend>& particles)
      : count(particles.capacity()), set(renumbering_of(particles)) {}
};

/// A container of Edge, a Csr or CsrSpans.
template <class Backend>
struct EdgeSource {
  using Memory = typename Backend::Memory;

  Span<const Edge, Memory> edges;
  Span<const Offset, Memory> offsets;
  Span<const Index, Memory> ids;

  template <class Container,
            class = std::enable_if_t<std::is_convertible_v<const Container&, decltype(edges)>>>
  EdgeSource(const Container& container) : edges(container) {}
  template <class T, int D>
  EdgeSource(const Csr<T, Backend, D>& list) : offsets(list.offsets()), ids(list.ids()) {}
  template <class T, int D>
  EdgeSource(const CsrSpans<T, Memory, D>& list) : offsets(list.offsets), ids(list.ids) {}
};

struct GraphStatus {
  Generation followed;  ///< The generation of the set that the vertices are in the order of.
  Index bad_edge;       ///< The lowest edge with an end that is no vertex, or `max_count`.
  Index moved;          ///< The number of vertices that the current `follow` moves.
  Index is_due;         ///< Whether the current `follow` has an update to follow.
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

/// A graph's adjacency. Its owner keeps the named values, and passes them in.
template <class Backend>
class GraphStorage {
 public:
  using Fields = FieldStorage<Backend>;

  GraphStorage(const Backend& backend, const VertexSource<Backend>& vertices,
               const EdgeSource<Backend>& edges, const Schema& vertex_schema,
               const Schema& edge_schema, Fields& vertex_fields, Fields& edge_fields);

  void follow(const Backend& backend, const Renumbering& set, Fields& vertices, Fields& edges);

  const FaultMailbox& faults() const { return faults_; }
  GraphTie tie() const {
    return {set_ ? &set_->generation : nullptr, &status_.data()->followed, faults_.record()};
  }

  /// Side 0 has the out-edges, and side 1 the in-edges.
  Adjacency side(std::size_t which) const {
    return {const_cast<Index*>(starts_.data()) + which * starts_.size() / 2,
            const_cast<Link*>(links_.data()) + which * links_.size() / 2};
  }

 private:
  static LifeScratch take_follow_scratch(const Backend& backend, const Fields& vertices,
                                         const Fields& edges);

  FaultMailbox faults_;
  Buffer<GraphStatus, Backend> status_;
  Buffer<Index, Backend> starts_;
  Buffer<Link, Backend> links_;
  /// The status of the set that the graph was made on, in the back end's memory. Null without one.
  std::shared_ptr<const LifeStatus> set_;
};

}  // namespace detail
}  // namespace mortree
