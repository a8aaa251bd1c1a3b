#include <map>

#include "sets/support.hpp"

namespace mortree::test {
namespace {

/// What a graph says of one pair of vertices: the edge that `find_edge` gives, and where the
/// out-edges and the in-edges have one between them.
struct Sighting {
  Index found, out_position, in_position, out_edges, in_edges;

  bool operator==(const Sighting& other) const {
    return std::memcmp(this, &other, sizeof(Sighting)) == 0;
  }
};

struct Sight {
  GraphView<Checks::on> graph;
  Sighting* sightings;

  MORTREE_HOST_DEVICE static void search(Links links, Index other, Index& position, Index& edges) {
    for (const Link& link : links) {
      position += link.vertex < other ? 1 : 0;
      if (link.vertex == other) edges = edges * 3 + link.edge + 1;
    }
  }

  MORTREE_HOST_DEVICE void operator()(Index pair) const {
    const Index source = pair / graph.vertices.size(), target = pair % graph.vertices.size();
    Sighting seen{graph.find_edge(source, target), 0, 0, 0, 0};
    search(graph.out_edges(source), target, seen.out_position, seen.out_edges);
    search(graph.in_edges(target), source, seen.in_position, seen.in_edges);
    sightings[pair] = seen;
  }
};

template <class Backend>
void check_graph(const Backend& backend, const DirectedGraph<Backend>& graph,
                 const std::vector<Edge>& edges) {
  const auto count = static_cast<Index>(graph.vertex_count());
  std::vector<Sighting> expected;
  for (Index pair = 0; pair < count * count; ++pair) {
    const Index source = pair / count, target = pair % count;
    Sighting seen{no_id, 0, 0, 0, 0};
    for (Index e = 0; e < static_cast<Index>(edges.size()); ++e) {
      const Edge edge = Span(edges)[e];
      seen.out_position += edge.source == source && edge.target < target ? 1 : 0;
      seen.in_position += edge.target == target && edge.source < source ? 1 : 0;
      if (edge.source != source || edge.target != target) continue;
      if (seen.found == no_id) seen.found = e;
      seen.in_edges = seen.out_edges = seen.out_edges * 3 + e + 1;
    }
    expected.push_back(seen);
  }
  Buffer<Sighting, Backend> found(backend, expected.size());
  for_each(backend, found.size(), Sight{graph.template view<Checks::on>(), found.data()});
  graph.check(backend);
  CHECK_SAME(to_host(backend, found), expected);
  CHECK(same_bytes(graph.edges().template read<Edge>(backend, "ends"), edges));
}

SMALL_BACKEND_TEST("a graph's edges agree with brute force, from either end") {
  const Backend backend;
  Random random(3);
  const std::pair<unsigned, int> sizes[] = {{0, 0}, {1, 2}, {5, 0}, {32, 500}, {70, 300}};
  for (const auto& [vertices, count] : sizes) {
    std::vector<Edge> edges;
    edges.reserve(static_cast<std::size_t>(count));
    const auto vertex = [&, limit = vertices] { return static_cast<Index>(random.below(limit)); };
    for (int e = 0; e < count; ++e) {
      edges.push_back(e % 50 == 49 ? Edge{no_id, no_id} : Edge{vertex(), vertex()});
    }
    check_graph(backend, DirectedGraph(backend, vertices, to_backend(backend, edges)), edges);
  }
}

BACKEND_TEST("a neighbour list becomes a graph with named values") {
  const Backend backend;
  const auto positions = to_backend(backend, on_x_axis({9, 0, 1, 20, 2.5}));
  Csr<float, Backend> list(Store::distances);
  neighbors(backend, points(positions), 1.5, list, {/*half=*/true});
  DirectedGraph graph(backend, 5, list, Schema{}.attribute<float>("load"),
                      Schema{}.attribute<float>("length").constant<float>("stiffness", 2.0F));
  check_graph(backend, graph, {{1, 2}, {2, 4}});

  graph.edges().write(backend, "length", to_host(backend, list.distances()));
  const auto g = graph.template view<Checks::on>();
  const auto add_loads = [=] MORTREE_HOST_DEVICE(Index v) {
    for (const Link link : g.in_edges(v)) {
      g.vertices.template attribute<float>("load")[v] +=
          g.edges.template attribute<float>("length")[link.edge] *
          g.edges.template constant<float>("stiffness");
    }
  };
  for_each(backend, 6, add_loads);
  CHECK_REFUSED("index 5 is out of range for \"vertex\"", graph.check(backend));
  CHECK_SAME(graph.vertices().template read<float>(backend, "load"), {0, 0, 2, 0, 3});

  CHECK_REFUSED("edge 1 joins 2 to 4, but there are 4 vertices", DirectedGraph(backend, 4, list));
  const auto set = row_of(backend, {}, 2);
  CHECK_REFUSED("edge 0 joins 1 to 2, but there are 2", DirectedGraph(backend, set, list));
  CHECK_REFUSED("made on", graph.follow(backend, set));
  auto offsets = to_backend(backend, std::vector<Offset>{0, 3});
  const CsrSpans<float, typename Backend::Memory> short_list{offsets};
  CHECK_FAILS(BufferTooSmall, "room for 3", DirectedGraph(backend, 4, short_list));
}

template <class Backend>
void mirror(const Backend& backend, Set<Backend>& set) {
  const auto p = set.view();
  for_each(backend, set, [=] MORTREE_HOST_DEVICE(Index i) { p.positions()[i].x *= -1; });
}

/// Each particle is bonded to the one with the next id, and its vertex holds its own.
template <class Backend>
void follow_a_chain(Index count) {
  const Recorder<Backend> recorder;
  const Backend& backend = recorder.backend;
  const auto size = static_cast<std::size_t>(count);
  auto set = set_of(backend, {}, size + 2, unit_steps(size));
  std::vector<Edge> bonds;
  for (Index i = 0; i + 1 < count; ++i) bonds.push_back({i, i + 1});
  DirectedGraph graph(backend, set, to_backend(backend, bonds),
                      Schema{}.attribute<ParticleId>("own", -1));
  graph.vertices().write(backend, "own", ids_of(backend, set));

  const Work update = [&] {
    mirror(backend, set);
    set.update(backend);
    graph.follow(backend, set);
  };
  kill_first(backend, set, 2);
  emit_from(backend, set, 2);
  recorder.record(update)();
  set.reserve(backend, 2 * size);
  kill_first(backend, set, 5);
  update();
  graph.follow(backend, set);
  graph.check(backend);

  const auto ids = ids_of(backend, set);
  const auto own = graph.vertices().template read<ParticleId>(backend, "own");
  REQUIRE(own.size() == 2 * size);
  std::map<ParticleId, Index> index_of;
  for (std::size_t i = 0; i < own.size(); ++i) {
    CHECK(own[i] == (i < ids.size() && ids[i] < count ? ids[i] : -1));
    if (i < ids.size()) index_of[ids[i]] = static_cast<Index>(i);
  }
  Buffer<Index, Backend> found(backend, bonds.size());
  const auto g = graph.view();
  const auto out = found.span();
  for_each(backend, bonds.size(), [=] MORTREE_HOST_DEVICE(Index e) {
    const Edge ends = g.ends(e);
    out[e] = ends.source == no_id ? no_id : g.find_edge(ends.source, ends.target);
  });
  const auto ends = graph.edges().template read<Edge>(backend, "ends");
  const auto looked_up = to_host(backend, found);
  for (Index e = 0; e + 1 < count; ++e) {
    const bool is_whole = index_of.count(e) > 0 && index_of.count(e + 1) > 0;
    CHECK(Span(ends)[e].source == (is_whole ? index_of[e] : no_id));
    CHECK(Span(ends)[e].target == (is_whole ? index_of[e + 1] : no_id));
    CHECK(Span(looked_up)[e] == (is_whole ? e : no_id));
  }

  const auto ask_for_edges = [=] MORTREE_HOST_DEVICE(Index v) { out[v] = g.out_edges(v).size(); };
  set.update(backend);
  CHECK_REFUSED("follow it before", for_each(backend, 2, ask_for_edges); backend.synchronize());
  graph.follow(backend, set);
  for_each(backend, 2, ask_for_edges);
  backend.synchronize();

  CHECK_REFUSED("made on", graph.follow(backend, set_of(backend, {}, 2 * size, {})));
  set.update(backend);
  CHECK_REFUSED("missed an update", update(); graph.check(backend));
}

BACKEND_TEST("a graph's bonds follow their particles through sorts, deaths and growth") {
  follow_a_chain<Backend>(40);
}

}  // namespace
}  // namespace mortree::test
