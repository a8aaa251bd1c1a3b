#include <utility>

#include "sets/support.hpp"

// A particle set over many steps of births, deaths and moves, against a plain vector.
namespace mortree::test {
namespace {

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
struct PlainSet {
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
  PlainSet model;
  Random random(5);
  for (std::size_t id = 0; id < count; ++id) {
    const auto coordinate = [&] { return static_cast<float>(random.below(64)) / 64; };
    model.ever.push_back({{coordinate(), coordinate(), coordinate()}});
  }
  Schema schema;
  schema.state("asleep").state("awake").array<Index>("step", 1);
  schema.attribute<ParticleId>("parent", -1).attribute<Index>("age");
  schema.attribute<Trail>("trail", Trail{{7}}).attribute<Tag>("tag");
  auto set = set_of(backend, schema, count + count / 8, each(model.ever, &Creature::position));
  if (is_periodic) set.set_cell(backend, orthogonal_cell(Vec3f{1, 1, 0.5}));
  model.living = ids_of(backend, set);

  Work take_step = recorder.record([&] { live_one_step(backend, set); });
  int overflows = 0;
  for (Index step = 0; step < steps; ++step) {
    INFO("step ", step);
    const std::vector<ParticleId> before = model.living;
    const std::size_t capacity = set.capacity(), needed = model.step(step, capacity);
    Offset reported = 0;
    try {
      take_step();
      set.check(backend);
    } catch (const BufferTooSmall& error) {
      reported = error.needed();
    }
    REQUIRE(reported == static_cast<Offset>(needed > capacity ? needed : 0));
    const std::vector<ParticleId> ids = ids_of(backend, set);
    REQUIRE(sorted(ids) == sorted(model.living));
    model.living = ids;

    const auto origins = to_host(backend, set.origins().subspan(0, ids.size()));
    const auto states = set.template read<std::uint8_t>(backend, "state");
    std::size_t wrong = 0;
    for (std::size_t i = 0; i < ids.size(); ++i) {
      const Creature& creature = Span(model.ever)[ids[i]];
      const auto origin = static_cast<std::size_t>(origins[i]);
      wrong += (creature.age == 0 ? origin < before.size() : before.at(origin) != ids[i]) ||
               states[i] != (creature.is_awake ? 1 : 0);
    }
    REQUIRE(wrong == 0);
    REQUIRE(model.agrees(backend, set, "position", &Creature::position));
    REQUIRE(model.agrees(backend, set, "parent", &Creature::parent));
    REQUIRE(model.agrees(backend, set, "age", &Creature::age));
    REQUIRE(model.agrees(backend, set, "trail", &Creature::trail));
    REQUIRE(model.agrees(backend, set, "tag", &Creature::tag));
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
  CHECK(model.ever.size() > 2 * count);
}

BACKEND_TEST("a thousand steps of births and deaths agree with a plain vector") {
  compare_with_model<Backend>(150, 1000, false);
}

BACKEND_TEST("births and deaths agree with a plain vector in a large periodic set") {
  compare_with_model<Backend>(9000, 30, true);
}

}  // namespace
}  // namespace mortree::test
