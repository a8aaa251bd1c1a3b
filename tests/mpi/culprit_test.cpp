#include <optional>

#include "ranks.hpp"

namespace mortree::test {
namespace {

BACKEND_TEST("the culprit of one rank's InputError reaches every rank") {
  const Backend backend;
  const mpi::Communicator ranks = all_ranks();
  std::vector<Vec3f> own{{0, 0, 0}, {1, 0, 0}, {0, 1, 0}};
  if (ranks.rank() + 1 == ranks.size()) own[2].x = not_a_number;
  const auto given = to_backend(backend, own);

  std::optional<Culprit> culprit;
  try {
    static_cast<void>(mpi::decompose(backend, ranks, points(given)));
  } catch (const InputError& error) {
    culprit = error.culprit();
  }
  CHECK((culprit && culprit->kind == Culprit::Kind::primitive && culprit->id == 2));
}

}  // namespace
}  // namespace mortree::test
