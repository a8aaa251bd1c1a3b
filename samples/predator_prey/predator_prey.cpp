// Foxes hunt rabbits on a torus. A rabbit that sees a fox calls out, and those that hear it run
// too. Both kinds are born and die in kernels, and on the GPU a whole step is one CUDA graph. Every
// run on one back end gives the same numbers.
//
//   predator_prey [SIDE [STEPS]]    on a square of that side
//
// Compile this file as CUDA if mortree has its CUDA back end, and as C++ otherwise.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <vector>

#include <mortree/mortree.hpp>

#include "../sample.hpp"

namespace {

using mortree::Index;
using mortree::Vec2f;
using View = mortree::ParticleView<Vec2f>;
using Neighbor = mortree::PlacedNeighbor<float, 2>;

constexpr float sight = 2, earshot = 2, bite = 0.4F, elbow_room = 1.5F;
constexpr float rabbit_speed = 0.15F, fox_speed = 0.22F;
constexpr Index most_crowd = 6, digestion = 12, starvation = 45;

enum Tally { steps_taken, born, died, tallies };

/// Numbers that depend on who draws them and when, and not on the order of threads.
class Dice {
 public:
  MORTREE_HOST_DEVICE Dice(mortree::ParticleId id, Index step)
      : state_(static_cast<std::uint64_t>(id) << 32 | static_cast<std::uint32_t>(step)) {}

  /// In [0, 1), by splitmix64.
  MORTREE_HOST_DEVICE float roll() {
    std::uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return static_cast<float>(z >> 40) * 0x1p-24F;
  }
  MORTREE_HOST_DEVICE Vec2f jitter() { return {roll() - 0.5F, roll() - 0.5F}; }

 private:
  std::uint64_t state_;
};

/// One animal, within a kernel.
struct Animal {
  const View& kind;
  Index i;
  Vec2f position = kind.positions()[i];
  Dice dice{kind.id(i), kind.array<Index>("tallies")[steps_taken]};

  /// The nearest of the others within `radius` that `is_wanted`, where they were at their update.
  template <class IsWanted>
  MORTREE_HOST_DEVICE Neighbor nearest(const View& others, float radius, IsWanted is_wanted) const {
    Neighbor best{{mortree::no_id, 2 * radius * radius}, {}, {}};
    mortree::for_each_within(others.tree(), position, radius, [&](Neighbor other) {
      if (other.distance_squared < best.distance_squared && is_wanted(other.id)) best = other;
    });
    return best;
  }

  /// Turns toward `wish`, and wanders a little.
  MORTREE_HOST_DEVICE void steer(Vec2f wish) {
    Vec2f& heading = kind.attribute<Vec2f>("heading")[i];
    heading = normalized(heading + wish + dice.jitter());
  }

  MORTREE_HOST_DEVICE void breed() {
    kind.emit(i, position + dice.jitter());
    mortree::fetch_add(kind.array<Index>("tallies")[born], 1);
  }
  MORTREE_HOST_DEVICE void die() const {
    kind.kill(i);
    mortree::fetch_add(kind.array<Index>("tallies")[died], 1);
  }
};

struct Graze {
  View rabbits, foxes, calls;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    Animal rabbit{rabbits, i};
    Vec2f away{};
    const Neighbor fox =
        rabbit.nearest(foxes, sight, [&](Index j) { return foxes.is_in(j, "hungry"); });
    if (fox.id != mortree::no_id) {
      if (fox.distance() <= bite) {
        mortree::fetch_add(foxes.attribute<Index>("catch")[fox.id], 1);
        return rabbit.die();
      }
      away = -fox.displacement;
      calls.attribute<Vec2f>("danger")[calls.emit(i, rabbit.position)] = fox.displacement;
    }
    const auto dangers = calls.attribute<Vec2f>("danger");  // As the callers see them.
    mortree::for_each_within(calls.tree(), rabbit.position, earshot, [&](Neighbor call) {
      away -= 0.1F * (call.displacement + dangers[call.id]);
    });
    rabbit.steer(away);

    if (rabbit.dice.roll() >= 0.03F) return;
    Index crowd = 0;
    mortree::for_each_within(rabbits.tree(), rabbit.position, elbow_room,
                             [&](Neighbor) { ++crowd; });
    if (crowd < most_crowd) rabbit.breed();
  }
};

struct Hunt {
  View foxes, rabbits;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    Animal fox{foxes, i};
    Index& caught = foxes.attribute<Index>("catch")[i];
    if (caught > 0) {
      caught = foxes.attribute<Index>("hunger")[i] = 0;
      foxes.set_state(i, "sated");
      if (fox.dice.roll() < 0.12F) fox.breed();
    } else if (++foxes.attribute<Index>("hunger")[i] >= starvation) {
      fox.die();
    }
    fox.steer(4 * fox.nearest(rabbits, sight, [](Index) { return true; }).displacement);
  }
};

struct Digest {
  View foxes;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    if (++foxes.attribute<Index>("hunger")[i] >= digestion) foxes.set_state(i, "hungry");
  }
};

struct Move {
  View kind;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const float side = kind.constant<float>("side");
    Vec2f& x = kind.positions()[i];
    x += kind.attribute<Vec2f>("heading")[i] * kind.constant<float>("speed");
    x -= Vec2f{floorf(x.x / side), floorf(x.y / side)} * side;
    if (i == 0) ++kind.array<Index>("tallies")[steps_taken];
  }
};

template <class Backend>
struct Species {
  mortree::ParticleSet<Vec2f, Backend> set;
  Index founders;

  /// The two kinds take turns at the ids, so that they never roll the same dice.
  Species(const Backend& backend, mortree::Schema schema, int side, float speed, Index count,
          std::size_t capacity, mortree::ParticleId first_id)
      : set(backend,
            schema.attribute<Vec2f>("heading")
                .constant<float>("side", static_cast<float>(side))
                .constant<float>("speed", speed)
                .array<Index>("tallies", tallies),
            capacity, {0, first_id, 2}),
        founders(count) {
    const auto length = static_cast<float>(side);
    Dice dice(first_id, -1);
    std::vector<Vec2f> positions(static_cast<std::size_t>(count));
    for (Vec2f& position : positions) position = Vec2f{dice.roll(), dice.roll()} * length;
    set.append(backend, mortree::points(mortree::to_backend(backend, positions)));
    set.set_cell(backend, mortree::orthogonal_cell(Vec2f{length, length}));
    set.update(backend);
  }

  /// A graph cannot throw, so this is where a lack of room would be reported.
  void report(const Backend& backend) const {
    const auto size = static_cast<Index>(set.size(backend));
    const auto counts = set.template read<Index>(backend, "tallies");
    std::printf(" %8d %8d %8d", size, counts[born], counts[died]);
    if (size != founders + counts[born] - counts[died])
      throw std::runtime_error("the count is off");
  }
};

template <class Backend>
void simulate(const Backend& backend, int side, int steps) {
  const Index area = side * side;
  const auto room = static_cast<std::size_t>(area);
  Species<Backend> rabbits(backend, {}, side, rabbit_speed, area / 2, 2 * room, 0);
  mortree::Schema fox;
  fox.state("sated").state("hungry").attribute<Index>("hunger").attribute<Index>("catch");
  Species<Backend> foxes(backend, fox, side, fox_speed, area / 100, room, 1);
  mortree::MessageList<Vec2f, Backend> calls(backend, mortree::Schema{}.attribute<Vec2f>("danger"),
                                             rabbits.set.capacity());
  calls.set_cell(backend, mortree::to_host(backend, rabbits.set.cell())[0]);

  const sample::Work step = sample::record(backend, [&] {
    const View r = rabbits.set.view(), f = foxes.set.view();
    mortree::for_each(backend, rabbits.set, Graze{r, f, calls.view()});
    mortree::for_each(backend, foxes.set, "hungry", Hunt{f, r});
    mortree::for_each(backend, foxes.set, "sated", Digest{f});
    mortree::for_each(backend, rabbits.set, Move{r});
    mortree::for_each(backend, foxes.set, Move{f});
    rabbits.set.update(backend);
    foxes.set.update(backend);
    calls.update(backend);
  });

  std::printf("on %s\n%6s %8s %8s %8s %8s %8s %8s %8s\n", backend.name().c_str(), "step", "rabbits",
              "born", "eaten", "foxes", "born", "starved", "calls");
  for (int done = 1; done <= steps; ++done) {
    step();
    if (done % std::max(steps / 20, 1) != 0 && done != steps) continue;
    std::printf("%6d", done);
    rabbits.report(backend);
    foxes.report(backend);
    std::printf(" %8zu\n", calls.size(backend));
  }
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc > 3) throw std::runtime_error("usage: predator_prey [SIDE [STEPS]]");
    const int side = argc > 1 ? sample::parse("SIDE", argv[1], 10, 10000) : 100;
    const int steps = argc > 2 ? sample::parse("STEPS", argv[2], 1, 1000000000) : 1500;
    sample::on_best_backend([&](const auto& backend) { simulate(backend, side, steps); });
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "predator_prey: %s\n", error.what());
    return 1;
  }
}
