#include "ranks.hpp"

namespace mortree::test {
namespace {

using Tag = Array<char, 5>;

Schema tagged_schema() {
  Schema schema;
  schema.attribute<float>("cost", 1.0F).attribute<Tag>("tag").attribute<double>("heat");
  return schema.constant<float>("gravity", 9.8F).state("cold").state("hot");
}

/// Particle i of the whole input has the id `first_id` + i, and values that follow from i.
template <class Backend>
struct Swarm {
  static constexpr ParticleId first_id = ParticleId{1} << 40;

  Backend backend;
  mpi::Communicator ranks = all_ranks();
  std::vector<Vec3f> all = rounded<float, 3>(uniform_cloud(600).points);
  Cell3f cell = rounded<float, 3>(triclinic);
  std::vector<Index> own = dealt(ranks, all.size(), Deal::odd_ranks_empty);
  ParticleSet<Vec3f, Backend> set{
      backend, tagged_schema(), own.size(), {0, first_id + (own.empty() ? 0 : own[0])}};

  static float cost_of(Index i) { return i < 100 ? 8 : 1; }
  static Tag tag_of(Index i) {
    return {{static_cast<char>(i % 100), 1, 2, 3, static_cast<char>(i / 100)}};
  }
  static std::uint8_t state_of(Index i) { return i % 3 == 0 ? 1 : 0; }

  template <class Value>
  static std::vector<Value> values(const std::vector<Index>& rows, Value (*value_of)(Index)) {
    std::vector<Value> result(rows.size());
    std::transform(rows.begin(), rows.end(), result.begin(), value_of);
    return result;
  }

  Swarm() {
    set.set_cell(backend, cell);
    set.append(backend, points(to_backend(backend, rows_of(all, own))));
    set.write(backend, "cost", values(own, cost_of));
    set.write(backend, "tag", values(own, tag_of));
    set.write(backend, "state", values(own, state_of));
    set.update(backend);
  }

  /// Returns the particles' places in the whole input.
  std::vector<Index> check_attributes(const ParticleSet<Vec3f, Backend>& some) const {
    std::vector<Index> rows;
    for (const ParticleId id : some.template read<ParticleId>(backend, "id")) {
      rows.push_back(static_cast<Index>(id - first_id));
    }
    CHECK(same_bytes(some.template read<Vec3f>(backend, "position"), rows_of(all, rows)));
    CHECK(same_bytes(some.template read<Tag>(backend, "tag"), values(rows, tag_of)));
    CHECK(same_bytes(some.template read<std::uint8_t>(backend, "state"), values(rows, state_of)));
    CHECK(some.tree().permutation(backend).size() == rows.size());
    return rows;
  }
};

SMALL_BACKEND_TEST("a particle set migrates with all its attributes") {
  Swarm<Backend> swarm;
  const auto size = static_cast<std::size_t>(swarm.ranks.size());
  mpi::migrate(swarm.backend, swarm.ranks, swarm.set, "cost");
  double cost = 0;
  for (const Index i : swarm.check_attributes(swarm.set)) cost += swarm.cost_of(i);
  CHECK(std::abs(cost - 1300.0 / swarm.ranks.size()) <= 8);

  mpi::migrate(swarm.backend, swarm.ranks, swarm.set);
  CHECK(mpi::migrate(swarm.backend, swarm.ranks, swarm.set) == 0);
  const std::vector<Index> rows = swarm.check_attributes(swarm.set);
  CHECK(rows.size() >= 600 / size);
  check_one_owner_each(rows, 600);
}

SMALL_BACKEND_TEST("ghosts have a set's neighbours, and follow its attributes") {
  Swarm<Backend> swarm;
  const Backend& backend = swarm.backend;
  mpi::migrate(backend, swarm.ranks, swarm.set);
  ParticleSet<Vec3f, Backend> ghosts(backend, tagged_schema(), 0);
  const mpi::ParticleHalo replaced(backend, swarm.ranks, swarm.set, 0.3F, ghosts);
  const mpi::ParticleHalo halo(backend, swarm.ranks, swarm.set, 0.12F, ghosts);
  const std::vector<Index> own = swarm.check_attributes(swarm.set);
  const std::vector<Index> copies = swarm.check_attributes(ghosts);

  const auto queries = to_backend(backend, rows_of(swarm.all, own));
  const auto count_pairs = [&](const Bvh<Vec3f, Backend>& tree) {
    Csr<float, Backend> list;
    neighbors(backend, tree, points(queries), 0.12F, list);
    return list.size();
  };
  const Bvh whole(backend, periodic(points(to_backend(backend, swarm.all)), swarm.cell));
  CHECK(count_pairs(swarm.set.tree()) + count_pairs(ghosts.tree()) == count_pairs(whole));

  const auto heat_of = +[](Index i) { return 0.5 * i; };
  swarm.set.write(backend, "heat", swarm.values(own, heat_of));
  swarm.set.write(backend, "cost", std::vector<float>(own.size(), -1));
  halo.refresh(backend, swarm.set, ghosts, {"heat", "position"});
  CHECK_SAME(ghosts.template read<double>(backend, "heat"), swarm.values(copies, heat_of));
  CHECK_SAME(ghosts.template read<float>(backend, "cost"), swarm.values(copies, swarm.cost_of));
  swarm.check_attributes(ghosts);

  CHECK_REFUSED("haet", halo.refresh(backend, swarm.set, ghosts, {"haet"}));
  CHECK_REFUSED("gravity", halo.refresh(backend, swarm.set, ghosts, {"gravity"}));
}

SEVERAL_RANKS_TEST("a halo refuses to refresh once its ghosts are replaced or its set is sorted") {
  Swarm<Backend> swarm;
  const Backend& backend = swarm.backend;
  mpi::migrate(backend, swarm.ranks, swarm.set);
  ParticleSet<Vec3f, Backend> ghosts(backend, tagged_schema(), 0);
  const mpi::ParticleHalo wide(backend, swarm.ranks, swarm.set, 0.3F, ghosts);
  const mpi::ParticleHalo halo(backend, swarm.ranks, swarm.set, 0.12F, ghosts);
  const std::vector<Index> own = swarm.check_attributes(swarm.set);
  CHECK_REFUSED("make a new one", wide.refresh(backend, swarm.set, ghosts, {"heat"}));
  if (swarm.ranks.rank() == 1) {
    swarm.set.write(backend, "position", rows_of(swarm.all, first_ids(own.size())));
    swarm.set.update(backend);
  }
  CHECK_REFUSED("rank 1: the set or its ghosts",
                halo.refresh(backend, swarm.set, ghosts, {"heat"}));
}

BACKEND_TEST("a migration that is refused leaves the sets as they were") {
  Swarm<Backend> swarm;
  const Backend& backend = swarm.backend;
  const std::vector<Index> before = swarm.check_attributes(swarm.set);
  CHECK_REFUSED("heat", mpi::migrate(backend, swarm.ranks, swarm.set, "heat"));
  if (swarm.ranks.rank() == 0) swarm.set.write(backend, "cost", std::vector<float>{-1});
  CHECK_REFUSED("rank 0: weight 0", mpi::migrate(backend, swarm.ranks, swarm.set, "cost"));

  ParticleSet<Vec3f, Backend> other(backend, tagged_schema().state("warm"), 0);
  other.set_cell(backend, swarm.cell);
  CHECK_REFUSED("the ghosts need the attributes",
                mpi::ParticleHalo(backend, swarm.ranks, swarm.set, 0.1F, other));
  CHECK_REFUSED("its own ghosts", mpi::ParticleHalo(backend, swarm.ranks, other, 0.1F, other));
  CHECK_SAME(swarm.check_attributes(swarm.set), before);
}

SEVERAL_RANKS_TEST("sets with different states on different ranks cannot migrate") {
  Swarm<Backend> swarm;
  const Backend& backend = swarm.backend;
  const std::vector<Index> before = swarm.check_attributes(swarm.set);
  ParticleSet<Vec3f, Backend> other(backend, tagged_schema().state("warm"), 0);
  other.set_cell(backend, swarm.cell);
  CHECK_REFUSED("the same attributes and states",
                mpi::migrate(backend, swarm.ranks, swarm.ranks.rank() == 1 ? other : swarm.set));
  CHECK_SAME(swarm.check_attributes(swarm.set), before);
}

}  // namespace
}  // namespace mortree::test
