#include "ranks.hpp"
#include "support/ranges.hpp"

namespace mortree::test {
namespace {

PROFILE_TEST("each collective call has one range") {
  const Cpu cpu;
  new_ranges();
  const auto ranks = all_ranks();
  CHECK(new_ranges() == "mpi::Communicator()");

  const auto own = rows_of(unit_steps(60), dealt(ranks, 60, Deal::shuffled));
  std::vector<Vec3f> back(own.size());
  const auto exchange = mpi::decompose(cpu, ranks, points(own));
  exchange.backward(cpu, exchange.forward(cpu, own), back);
  mpi::halo(cpu, ranks, points(own), 1);
  CHECK(new_ranges() ==
        "mpi::decompose()mpi::Exchange::forward()mpi::Exchange::backward()mpi::halo()");

  std::vector<GlobalId> ids(own.size());
  std::vector<float> distances(own.size());
  mpi::Csr<float, Cpu> list;
  const mpi::Tree tree(cpu, ranks, points(own));
  mpi::knn(cpu, tree, 1, ids, distances);
  mpi::neighbors(cpu, tree, 1, list);
  mpi::cluster(cpu, tree, 1, ids);
  CHECK(new_ranges() == "mpi::Tree()mpi::knn()mpi::neighbors()mpi::cluster()");

  ParticleSet<Vec3f, Cpu> set(cpu, {}, 60, {0, ranks.rank(), ranks.size()}), ghosts(cpu, {}, 0);
  set.append(cpu, points(own));
  new_ranges();
  mpi::migrate(cpu, ranks, set);
  mpi::ParticleHalo(cpu, ranks, set, 1, ghosts).refresh(cpu, set, ghosts, {"position"});
  CHECK(new_ranges() == "mpi::migrate()mpi::ParticleHalo()mpi::ParticleHalo::refresh()");
}

}  // namespace
}  // namespace mortree::test
