#include <string>
#include <tuple>

#include "support/check.hpp"
#include "support/clouds.hpp"

namespace mortree::test {
namespace {

using Four = Array<float, 4>;
using CheckedView = ParticleView<Vec3f, Checks::on>;

static_assert(std::is_trivially_copyable_v<CheckedView>);
static_assert(Name("a").hash() == 0xE40C292C, "FNV-1a, at compile time");

template <class Backend>
ParticleSet<Vec3f, Backend> row_of(const Backend& backend, const Schema& schema,
                                   std::size_t count) {
  ParticleSet<Vec3f, Backend> set(backend, schema, count + 10);
  set.append(backend, points(to_backend(backend, unit_steps(count))));
  set.update(backend);
  return set;
}

Schema usual_schema() {
  Schema schema;
  schema.attribute<float>("mass", 2.0F).attribute<Four>("history").attribute<bool>("is_wet", true);
  schema.constant<float>("dt", 0.5F).constant<Four>("weights", Four{{1, 2, 3, 4}});
  return schema.array<Index>("histogram", 4).state("calm");
}

CPU_TEST("a name is refused if it is taken, shares a hash, or is too long") {
  CHECK_REFUSED("\"dt\" is a constant already", usual_schema().attribute<float>("dt"));
  CHECK_REFUSED("\"liquid\" has the same hash as \"costarring\"",
                Schema{}.attribute<float>("costarring").state("liquid"));
  CHECK_REFUSED("from 1 to 59 bytes", Schema{}.state(std::string(60, 'x')));
  CHECK_REFUSED("from 1 to 59 bytes", Schema{}.state(""));
  CHECK_REFUSED("limit", Schema{}.array<char>("vast", std::size_t{1} << 31));
  CHECK_REFUSED("\"id\" is an attribute already", row_of(Cpu{}, Schema{}.attribute<int>("id"), 1));
  const char padded[20] = "mass";
  CHECK(Name(padded).hash() == Name(std::string("mass")).hash());
}

BACKEND_TEST("the host refuses an unknown name, a wrong type and a write past the end") {
  const Backend backend;
  auto set = row_of(backend, usual_schema(), 3);
  CHECK_REFUSED("\"mas\" is not declared", set.template span<float>("mas"));
  CHECK_REFUSED("has the type float, not double", set.set_constant(backend, "dt", 0.1));
  CHECK_REFUSED("is an attribute, not a constant", set.set_constant(backend, "mass", 0.1F));
  CHECK_REFUSED("is a state, not", set.reset(backend, "calm"));
  CHECK_REFUSED("has the type Vec<float, 3>, not Array<float, 3>",
                set.template span<Array<float, 3>>("position"));
  CHECK_REFUSED("do not fit \"mass\", which has 3",
                set.write(backend, "mass", std::vector<float>(2), 2));
  CHECK(set.template read<bool>(backend, "is_wet") == std::vector<bool>(3, true));
  CHECK(set.template span<float>("mass").size() == 13);
}

template <class View>
struct Weigh {
  View p;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const float weight = p.template constant<Four>("weights", i % 4);
    p.template attribute<Four>("history")(i, 3) =
        p.template attribute<float>("mass")[i] * p.template constant<float>("dt") * weight;
    fetch_add(p.template array<Index>("histogram")[i % 3], 1);
  }
};

template <class Backend>
void check_weighed(const Backend& backend, ParticleSet<Vec3f, Backend>& set, float dt) {
  const auto history = set.template read<Four>(backend, "history");
  REQUIRE(history.size() == 301);
  for (std::size_t i = 0; i < history.size(); ++i) {
    CHECK(history[i][3] == 2 * dt * static_cast<float>(1 + i % 4));
  }
  CHECK_SAME(set.template read<Index>(backend, "histogram"), {101, 100, 100, 0});
  set.reset(backend, "histogram");
}

SMALL_BACKEND_TEST("kernels reach attributes, constants and arrays by name, checked or not") {
  const Backend backend;
  auto set = row_of(backend, usual_schema(), 301);
  for_each(backend, set, Weigh<ParticleView<Vec3f, Checks::off>>{set.template view<Checks::off>()});
  check_weighed(backend, set, 0.5F);
  set.set_constant(backend, "dt", 4.0F);
  set.reserve(backend, 2000);
  const Weigh<CheckedView> weigh{set.template view<Checks::on>()};
  for_each(backend, set, "calm", weigh);
  check_weighed(backend, set, 4);
  CHECK_REFUSED("\"wild\" is not declared", for_each(backend, set, "wild", weigh));
}

BACKEND_TEST("the most names that a set can have are all told apart") {
  const Backend backend;
  Schema schema;
  std::vector<Name> names;
  for (Index k = 0; k < 126; ++k) {
    names.emplace_back("value " + std::to_string(k));
    schema.constant<Index>(names.back().text(), k);
  }
  const auto p = row_of(backend, schema, 0);
  const auto sent = to_backend(backend, names);
  Buffer<Index, Backend> found(backend, names.size());
  const auto view = p.view();
  const auto in = sent.span();
  const auto out = found.span();
  for_each(backend, names.size(),
           [=] MORTREE_HOST_DEVICE(Index k) { out[k] = view.template constant<Index>(in[k]); });
  CHECK_SAME(to_host(backend, found), first_ids(126));
  CHECK_REFUSED("limit of 128 names", row_of(backend, schema.constant<int>("more", 1), 0));
}

template <class View>
struct Blunder {
  View p;
  int which;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (i != 133) return;
    if (which == 0) p.template attribute<float>("masss")[i] = 9;
    if (which == 1) p.template attribute<double>("mass")[i] = 9;
    if (which == 2) p.template attribute<Array<float, 5>>("history")(i, 4) = 9;
    if (which == 3) p.template attribute<float>("mass")[p.size()] = 9;
    if (which == 4) p.template attribute<float>("mass")[-(Offset{1} << 40)] = 9;
    if (which == 5) p.template attribute<Four>("history")(i, 4) = 9;
    if (which == 6) fetch_add(p.template array<Index>("histogram")[4], 1);
    if (which == 7) p.template attribute<float>("dt")[i] = 9;
    if (which == 8) p.set_state(i, "wild");
    if (which == 9) p.kill(p.size());
    if (which == 10)
      p.template attribute<float>("mass")[i] += p.template constant<Four>("weights", -1);
  }
};

SMALL_BACKEND_TEST("checked mode names the blunder and the thread, and the set stays usable") {
  const Backend backend;
  auto set = row_of(backend, usual_schema(), 200);
  const char* const causes[] = {"the name \"masss\" is not declared",
                                "\"mass\" has the type float, not double",
                                "\"history\" has the length 4, not 5",
                                "index 200 is out of range for \"mass\", which has 200",
                                "index -1099511627776 is out of range for \"mass\"",
                                "array element 4 is out of range for \"history\", which has 4",
                                "index 4 is out of range for \"histogram\"",
                                "\"dt\" is a constant, not an attribute",
                                "the name \"wild\" is not declared",
                                "index 200 is out of range for \"kill\"",
                                "array element -1 is out of range for \"weights\""};
  const auto blunder = [&](int which) {
    for_each(backend, set, Blunder<CheckedView>{set.template view<Checks::on>(), which});
    set.check(backend);
  };
  for (int which = 0; which < 11; ++which) CHECK_REFUSED(causes[which], blunder(which));
  CHECK_REFUSED((std::is_same_v<Backend, Cpu> ? "in thread " : "in thread 133, in block 1"),
                blunder(0));

  set.update(backend);
  CHECK_SAME(set.template read<float>(backend, "mass"), std::vector<float>(200, 2));
  CHECK(same_bytes(set.template read<Four>(backend, "history"), std::vector<Four>(200)));
  CHECK_SAME(set.template read<float>(backend, "dt"), {0.5F});
}

SMALL_BACKEND_TEST("a wrong name or type is thrown with checks off too, and touches nothing") {
  const Backend backend;
  auto set = row_of(backend, usual_schema(), 200);
  using View = ParticleView<Vec3f, Checks::off>;
  const auto blunder = [&](int which) {
    for_each(backend, 200, Blunder<View>{set.template view<Checks::off>(), which});
    backend.synchronize();
  };
  CHECK_REFUSED("the name \"masss\" is not declared", blunder(0));
  CHECK_REFUSED("\"mass\" has the type float, not double", blunder(1));
  CHECK_REFUSED("\"history\" has the length 4, not 5", blunder(2));
  CHECK_REFUSED("\"dt\" is a constant, not an attribute", blunder(7));
  CHECK_REFUSED("the name \"wild\" is not declared", blunder(8));
  CHECK_SAME(set.template read<float>(backend, "mass"), std::vector<float>(200, 2));
  CHECK_SAME(set.template read<std::uint8_t>(backend, "state"), std::vector<std::uint8_t>(200));
  CHECK(same_bytes(set.template read<Four>(backend, "history"), std::vector<Four>(200)));
}

template <class T>
struct Contend {
  T* values;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const T value = static_cast<T>(std::is_signed_v<T> ? i - 500 : i + 1);
    fetch_add(values[0], 2);
    fetch_min(values[1], value);
    fetch_max(values[2], value);
    if (compare_exchange(values[3], 7, 8) == 7) fetch_add(values[4], 1);
  }
};

template <class T, class Backend>
void check_atomics(const Backend& backend, T least, T most) {
  auto values = filled<T>(backend, 5, 7);
  for_each(backend, 1000, Contend<T>{values.data()});
  CHECK_SAME(to_host(backend, values), {2007, least, most, 8, 8});
}

SMALL_BACKEND_TEST("atomics lose no update") {
  const Backend backend;
  check_atomics<Index>(backend, -500, 499);
  check_atomics<std::int64_t>(backend, -500, 499);
  check_atomics<std::uint32_t>(backend, 1, 1000);
  check_atomics<float>(backend, -500, 499);
  check_atomics<double>(backend, -500, 499);
}

#ifdef __CUDACC__
template <class View>
__global__ void weigh_with_shared_names(View given) {
  __shared__ SharedNames names;
  View p = given;
  p.load_names(names);
  const auto i = static_cast<Index>(blockIdx.x * 32 + threadIdx.y * 2 + threadIdx.x);
  if (i < p.size()) Weigh<View>{p}(i);
}

SMALL_GPU_TEST("a block can keep the names in shared memory") {
  const Cuda gpu;
  auto set = row_of(gpu, usual_schema(), 301);
  weigh_with_shared_names<<<10, dim3(2, 16)>>>(set.view<Checks::off>());
  check_weighed(gpu, set, 0.5F);
}
#endif

/// Of every pair of vertices: the edge that `find_edge` gives, and where the out-edges and the
/// in-edges have one between them.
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

}  // namespace
}  // namespace mortree::test
