#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "support/check.hpp"
#include "support/clouds.hpp"

#ifdef MORTREE_HAS_CUDA
#include "support/graph.hpp"
#endif

namespace mortree::test {
namespace {

template <class Backend>
using Set = ParticleSet<Vec3f, Backend>;
using Work = std::function<void()>;

/// A back end whose stream can be captured, and a way to record work on it.
template <class Backend>
struct Recorder {
  Cpu backend;
  static Work record(const Work& work) { return work; }
};

#ifdef MORTREE_HAS_CUDA
template <>
struct Recorder<Cuda> {
  Stream stream{cudaStreamDefault};
  Cuda backend{stream.get()};
  Work record(const Work& work) const {
    return [graph = std::make_shared<Graph>(backend, work)] { graph->replay(); };
  }
};
#endif

template <class Backend>
Set<Backend> set_of(const Backend& backend, const Schema& schema, std::size_t capacity,
                    const std::vector<Vec3f>& positions, const ParticleOptions& options = {}) {
  Set<Backend> set(backend, schema, capacity, options);
  set.append(backend, points(to_backend(backend, positions)));
  set.update(backend);
  return set;
}

template <class Owner, class Backend>
std::vector<ParticleId> ids_of(const Backend& backend, const Owner& set) {
  return set.template read<ParticleId>(backend, "id");
}

// Attributes of every width that is moved in its own way.
using Trail = Array<float, 8>;
using Tag = Array<std::uint8_t, 3>;

struct Creature {
  Vec3f position;
  ParticleId parent = -1;
  Index age = 0;
  Trail trail{{7}};
  Tag tag{};
  bool is_awake = false;
};

/// What becomes of a creature in one step.
struct Fate {
  bool dies, changes_state;
  int children;
  Vec3f move;

  /// The population grows and shrinks in turn, and now and then rests.
  MORTREE_HOST_DEVICE Fate(ParticleId id, Index step) {
    std::uint64_t bits = static_cast<std::uint64_t>(id * 1009 + step + 1) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9;
    bits ^= bits >> 29;
    const bool is_boom = step / 125 % 2 == 0;
    dies = step % 7 > 1 && id > 0 && bits % 256 < (is_boom ? 8U : 20U);
    children = step % 7 % 2 == 1 && (bits >> 8) % 256 < 14 ? 1 + static_cast<int>(id % 3) : 0;
    changes_state = (bits >> 16) % 4 == 0;
    for (int axis = 0; axis < 3; ++axis) {
      move[axis] = static_cast<float>(static_cast<int>((bits >> (24 + 8 * axis)) % 9) - 4) / 64;
    }
  }
};

template <class Backend>
void live_one_step(const Backend& backend, Set<Backend>& set) {
  const auto p = set.template view<Checks::on>();
  for_each(backend, set, "awake", [=] MORTREE_HOST_DEVICE(Index i) {
    const Fate fate(p.id(i), p.template array<Index>("step")[0]);
    p.positions()[i] = p.positions()[i] + fate.move;
  });
  for_each(backend, set, [=] MORTREE_HOST_DEVICE(Index i) {
    const Index step = p.template array<Index>("step")[0];
    const Fate fate(p.id(i), step);
    p.template attribute<Trail>("trail")(i, step % 8) += p.positions()[i].x;
    ++p.template attribute<Index>("age")[i];
    if (fate.changes_state) p.set_state(i, p.is_in(i, "awake") ? Name("asleep") : Name("awake"));
    if (fate.dies) p.kill(i);
    for (int k = 0; k < fate.children; ++k) {
      const Index child = p.emit(i, p.positions()[i]);
      p.template attribute<ParticleId>("parent")[child] = p.id(i);
      p.template attribute<Tag>("tag")(child, k) = static_cast<std::uint8_t>(step);
    }
  });
  for_each(backend, 1, [=] MORTREE_HOST_DEVICE(Index) { ++p.template array<Index>("step")[0]; });
  set.update(backend);
}

/// The same, on a plain vector that is indexed by id.
struct World {
  std::vector<Creature> ever;
  std::vector<ParticleId> living;
  std::vector<Creature> waiting;
  std::size_t rows = 0;  ///< Up to the last that waits.

  /// Takes the parents in the order of `living`. Returns the capacity that the step needs.
  std::size_t step(Index step, std::size_t capacity) {
    std::vector<Creature> newborn = std::exchange(waiting, {});
    const std::size_t rows_before = newborn.empty() ? living.size() : rows - newborn.size();
    std::vector<ParticleId> survivors;
    for (const ParticleId id : living) {
      Creature& creature = Span(ever)[id];
      const Fate fate(id, step);
      if (creature.is_awake) creature.position = creature.position + fate.move;
      creature.trail[step % 8] += creature.position.x;
      ++creature.age;
      creature.is_awake ^= fate.changes_state;
      if (!fate.dies) survivors.push_back(id);
      for (int k = 0; k < fate.children; ++k) {
        newborn.push_back({creature.position, id});
        newborn.back().tag[k] = static_cast<std::uint8_t>(step);
      }
    }
    const std::size_t needed = rows = rows_before + newborn.size();
    living = survivors;
    if (needed > capacity) waiting = std::exchange(newborn, {});
    for (const Creature& creature : newborn) {
      living.push_back(static_cast<ParticleId>(ever.size()));
      ever.push_back(creature);
    }
    return needed;
  }

  template <class T, class Backend>
  bool agrees(const Backend& backend, const Set<Backend>& set, const char* name,
              T Creature::*member) const {
    std::vector<T> expected;
    expected.reserve(living.size());
    for (const ParticleId id : living) expected.push_back(Span(ever)[id].*member);
    return same_bytes(set.template read<T>(backend, name), expected);
  }
};

template <class T>
std::vector<T> sorted(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  return values;
}

template <class Backend>
void compare_with_model(std::size_t count, Index steps, bool is_periodic) {
  const Recorder<Backend> recorder;
  const Backend& backend = recorder.backend;
  World world;
  Random random(5);
  for (std::size_t id = 0; id < count; ++id) {
    const auto coordinate = [&] { return static_cast<float>(random.below(64)) / 64; };
    world.ever.push_back({{coordinate(), coordinate(), coordinate()}});
  }
  Schema schema;
  schema.state("asleep").state("awake").array<Index>("step", 1);
  schema.attribute<ParticleId>("parent", -1).attribute<Index>("age");
  schema.attribute<Trail>("trail", Trail{{7}}).attribute<Tag>("tag");
  auto set = set_of(backend, schema, count + count / 8, each(world.ever, &Creature::position));
  if (is_periodic) set.set_cell(backend, orthogonal_cell(Vec3f{1, 1, 0.5}));
  world.living = ids_of(backend, set);

  Work take_step = recorder.record([&] { live_one_step(backend, set); });
  int overflows = 0;
  for (Index step = 0; step < steps; ++step) {
    INFO("step ", step);
    const std::vector<ParticleId> before = world.living;
    const std::size_t capacity = set.capacity(), needed = world.step(step, capacity);
    Offset reported = 0;
    try {
      take_step();
      set.check(backend);
    } catch (const BufferTooSmall& error) {
      reported = error.needed();
    }
    REQUIRE(reported == static_cast<Offset>(needed > capacity ? needed : 0));
    const std::vector<ParticleId> ids = ids_of(backend, set);
    REQUIRE(sorted(ids) == sorted(world.living));
    world.living = ids;

    const auto origins = to_host(backend, set.origins().subspan(0, ids.size()));
    const auto states = set.template read<std::uint8_t>(backend, "state");
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const Creature& creature = Span(world.ever)[ids[i]];
      const auto origin = static_cast<std::size_t>(origins[i]);
      wrong += (creature.age == 0 ? origin < before.size() : before.at(origin) != ids[i]) ||
               states[i] != (creature.is_awake ? 1 : 0);
    }
    REQUIRE(wrong == 0);
    REQUIRE(world.agrees(backend, set, "position", &Creature::position));
    REQUIRE(world.agrees(backend, set, "parent", &Creature::parent));
    REQUIRE(world.agrees(backend, set, "age", &Creature::age));
    REQUIRE(world.agrees(backend, set, "trail", &Creature::trail));
    REQUIRE(world.agrees(backend, set, "tag", &Creature::tag));
    REQUIRE(to_host(backend, set.tree().permutation(backend)) == first_ids(ids.size()));
    if (!is_periodic) {
      REQUIRE(same_bytes(to_host(backend, set.tree().primitives(backend)),
                         set.template read<Vec3f>(backend, "position")));
    }
    if (step % 50 == 0) validate(backend, set.tree());
    if (reported > 0) {
      // Every other time, a second step's births wait too.
      if (++overflows % 2 == 1) continue;
      set.reserve(backend, needed + needed / 4);
      take_step = recorder.record([&] { live_one_step(backend, set); });
    }
  }
  CHECK(overflows > 0);
  CHECK(world.ever.size() > 2 * count);
}

BACKEND_TEST("a thousand steps of births and deaths agree with a plain vector") {
  compare_with_model<Backend>(150, 1000, false);
}

BACKEND_TEST("births and deaths agree with a plain vector in a large periodic set") {
  compare_with_model<Backend>(9000, 30, true);
}

template <class Backend>
void emit_from(const Backend& backend, Set<Backend>& set, std::size_t sources, Index first = 0) {
  const auto p = set.view();
  for_each(backend, sources, [=] MORTREE_HOST_DEVICE(Index k) {
    p.emit(first + k, {static_cast<float>(100 + first + k), 0, 0});
  });
}

template <class Backend>
void kill_first(const Backend& backend, Set<Backend>& set, std::size_t count) {
  const auto p = set.view();
  for_each(backend, 2 * count, [=] MORTREE_HOST_DEVICE(Index k) { p.kill(k / 2); });
}

template <class Backend>
void update_and_check(const Backend& backend, Set<Backend>& set) {
  set.update(backend);
  set.check(backend);
}

template <class Backend>
void split_all(const Backend& backend, Set<Backend>& set) {
  const auto p = set.view();
  for_each(backend, set, [=] MORTREE_HOST_DEVICE(Index i) {
    const auto mass = p.template attribute<float>("mass");
    mass[p.emit(i, p.positions()[i])] = mass[i] /= 2;
  });
}

SMALL_BACKEND_TEST("births that do not fit wait, one for each particle, and join after a reserve") {
  const Backend backend;
  for (const std::size_t capacity : {3U, 5U}) {
    auto set = set_of(backend, Schema{}.attribute<float>("mass", 1.0F), capacity, unit_steps(3));
    split_all(backend, set);
    CHECK_FAILS(BufferTooSmall, "room for 6 entries", set.update(backend); backend.synchronize());
    CHECK(set.size(backend) == 3);
    CHECK_FAILS(BufferTooSmall, "the newborn wait", update_and_check(backend, set));
    set.reserve(backend, 6);
    set.update(backend);
    CHECK_SAME(set.template read<float>(backend, "mass"), std::vector<float>(6, 0.5F));
    CHECK_SAME(ids_of(backend, set), {0, 3, 1, 4, 2, 5});
  }
}

SMALL_BACKEND_TEST("new ids come after those that were written back") {
  const Backend backend;
  const auto restored = [&] {
    auto set = set_of(backend, {}, 8, unit_steps(3));
    set.write(backend, "id", std::vector<ParticleId>{3, 0, 2});
    return set;
  };
  auto set = restored();
  emit_from(backend, set, 1);
  update_and_check(backend, set);
  CHECK_SAME(ids_of(backend, set), {3, 0, 2, 4});

  set = restored();
  set.append(backend, points(to_backend(backend, unit_steps(1))));
  CHECK_SAME(ids_of(backend, set), {3, 0, 2, 4});

  set = restored();
  kill_first(backend, set, 1);
  update_and_check(backend, set);
  emit_from(backend, set, 1);
  update_and_check(backend, set);
  CHECK_SAME(ids_of(backend, set), {0, 2, 4});

  auto odd = set_of(backend, {}, 8, unit_steps(2), {0, 1, 2});
  odd.write(backend, "id", std::vector<ParticleId>{100, 7});
  emit_from(backend, odd, 1);
  update_and_check(backend, odd);
  CHECK_SAME(ids_of(backend, odd), {100, 7, 9});
}

SMALL_BACKEND_TEST("births that cannot even wait are dropped and counted, and the living stay") {
  const Backend backend;
  auto set = set_of(backend, {}, 6, unit_steps(4), {/*sources=*/50, 1LL << 40, 3});
  constexpr ParticleId id = 1LL << 40;
  kill_first(backend, set, 1);
  emit_from(backend, set, 40);
  emit_from(backend, set, 40);
  CHECK_FAILS(BufferTooSmall, "room for 84 entries, but has 6: more were born than can wait",
              update_and_check(backend, set));
  CHECK_SAME(ids_of(backend, set), {id + 3, id + 6, id + 9});

  emit_from(backend, set, 1, 49);
  emit_from(backend, set, 2);
  set.reserve(backend, 9);
  update_and_check(backend, set);
  CHECK_SAME(ids_of(backend, set), {id + 3, id + 6, id + 9, id + 12, id + 15, id + 18});
  CHECK(set.template read<Vec3f>(backend, "position").back().x == 149);

  emit_from(backend, set, 2, 49);
  CHECK_REFUSED("source 50, but there are 50", update_and_check(backend, set));
  CHECK(set.size(backend) == 6);

  // Growing cannot bring back what found no row.
  emit_from(backend, set, 50);
  emit_from(backend, set, 10);
  set.reserve(backend, 100);
  CHECK_FAILS(BufferTooSmall, "room for 66", update_and_check(backend, set));

  kill_first(backend, set, 6);
  update_and_check(backend, set);
  CHECK(set.size(backend) == 0);
  CHECK(set.tree().permutation(backend).empty());
}

BACKEND_TEST("append refuses what does not fit, or would overwrite a pending birth") {
  const Backend backend;
  const auto three = to_backend(backend, unit_steps(3));
  Set<Backend> none(backend, {}, 0);
  CHECK_FAILS(BufferTooSmall, "room for 3", none.append(backend, points(three)));
  update_and_check(backend, none);

  auto set = set_of(backend, Schema{}.attribute<double>("mass", 2.0), 10, unit_steps(2));
  CHECK(set.append(backend, points(three)) == 2);
  set.write(backend, "mass", std::vector{5.0, 6.0}, 3);
  CHECK_SAME(set.template read<double>(backend, "mass"), {2, 2, 2, 5, 6});
  CHECK_SAME(ids_of(backend, set), {0, 1, 2, 3, 4});
  emit_from(backend, set, 1);
  CHECK_REFUSED("pending", set.append(backend, points(three)));

  const auto taken = std::move(set);
  // NOLINTNEXTLINE(bugprone-use-after-move)
  CHECK_REFUSED("moved from", set.update(backend));
  CHECK_REFUSED("limit", Set<Backend>(backend, {}, std::size_t{1} << 31));
  CHECK_REFUSED("step between ids", Set<Backend>(backend, {}, 1, {0, 0, 0}));
}

BACKEND_TEST("a bad position is named, and loses no particle") {
  const Backend backend;
  auto set = set_of(backend, {}, 8, unit_steps(5));
  set.write(backend, "position", std::vector<Vec3f>{{not_a_number, 0, 0}, {-1, 0, 0}}, 3);
  kill_first(backend, set, 1);
  emit_from(backend, set, 1);
  CHECK_REFUSED("point 2 has a coordinate that is not finite", update_and_check(backend, set));
  CHECK_SAME(ids_of(backend, set), {1, 2, 3, 4, 5});

  set.write(backend, "position", std::vector<Vec3f>{{50, 0, 0}}, 2);
  update_and_check(backend, set);
  CHECK_SAME(ids_of(backend, set), {4, 1, 2, 3, 5});
  CHECK_REFUSED("singular", set.set_cell(backend, orthogonal_cell(Vec3f{1, 0, 1})));
}

BACKEND_TEST("queries on a set's tree give indices into its attributes") {
  const Backend backend;
  std::vector<Vec2d> positions;
  positions.reserve(100);
  for (int i = 0; i < 100; ++i) positions.push_back({i * 37 % 100 - 200.0, 0.5});
  ParticleSet<Vec2d, Backend> set(backend, {}, 130);
  set.append(backend, points(to_backend(backend, positions)));
  set.set_cell(backend, orthogonal_cell(Vec2d{50, 9}));
  set.set_cell(backend, orthogonal_cell(Vec2d{100, 9}));
  set.update(backend);

  Csr<double, Backend, 2> own, given;
  neighbors(backend, set.tree(), 1, own);
  neighbors(backend, set.tree(), points(set.positions()), 1, given);
  CHECK(own.size() == 200);
  CHECK(given.size() == 300);
  const auto now = set.template read<Vec2d>(backend, "position");
  const auto ids = to_host(backend, own.ids());
  for (std::size_t entry = 0; entry < ids.size(); ++entry) {
    const double apart = std::abs(Span(now)[ids[entry]].x - now[entry / 2].x);
    CHECK((apart == 1 || apart == 99));
  }
  CHECK(now[0].x == -200);
  Buffer<Index, Backend> labels(backend, set.capacity());
  CHECK(cluster(backend, set.tree(), 1, labels) == 1);
}

/// Each listener adds up what it hears, and every third one calls.
template <class Backend>
void call_and_listen(const Backend& backend, Set<Backend>& set,
                     MessageList<Vec3f, Backend>& calls) {
  const auto p = set.view();
  const auto c = calls.view();
  for_each(backend, set, [=] MORTREE_HOST_DEVICE(Index i) {
    const auto words = c.template attribute<Index>("word");
    Index& heard = p.template attribute<Index>("heard")[i];
    const Index before = heard;
    for_each_within(c.tree(), p.positions()[i], 2,
                    [&](Neighbor<float> call) { heard += words[call.id]; });
    if ((p.id(i) + before) % 3 == 0) words[c.emit(i, p.positions()[i])] = 1 + before % 5;
  });
  calls.update(backend);
}

BACKEND_TEST("messages are heard for one step, within their radius") {
  constexpr Index count = 1500;
  const Recorder<Backend> recorder;
  const Backend& backend = recorder.backend;
  auto set = set_of(backend, Schema{}.attribute<Index>("heard"), count, unit_steps(count));
  MessageList<Vec3f, Backend> calls(backend, Schema{}.attribute<Index>("word"), 1100, {count});
  const Work take_step = recorder.record([&] { call_and_listen(backend, set, calls); });

  std::vector<Index> heard(count);
  std::map<Index, Index> words;
  for (int step = 0; step < 6; ++step) {
    std::map<Index, Index> next;
    for (Index i = 0; i < count; ++i) {
      Index& sum = Span(heard)[i];
      if ((i + sum) % 3 == 0) next[i] = 1 + sum % 5;
      for (Index j = i - 2; j <= i + 2; ++j) sum += words.count(j) > 0 ? words[j] : 0;
    }
    words = next;
    take_step();
    CHECK(calls.size(backend) == words.size());
    CHECK_SAME(set.template read<Index>(backend, "heard"), heard);
  }
  calls.update(backend);
  CHECK(calls.size(backend) == 0);

  MessageList<Vec3f, Backend> few(backend, Schema{}.attribute<Index>("word"), 300, {count});
  set.reset(backend, "heard");
  CHECK_FAILS(BufferTooSmall, "message list needs room for 500", call_and_listen(backend, set, few);
              few.check(backend));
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
