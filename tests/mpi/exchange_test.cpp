#include <array>
#include <cstdlib>

#include "ranks.hpp"

namespace mortree::test {
namespace {

/// A rank's points once they have gone to their owners, and their positions in the whole input.
template <class Backend>
struct Owned {
  Buffer<Vec3f, Backend> points;
  Buffer<Index, Backend> ids;
};

template <class Backend>
Owned<Backend> decomposed(const Backend& backend, const mpi::Communicator& ranks,
                          const std::vector<Vec3f>& all, const Cell3f& cell,
                          Deal deal = Deal::shuffled, const std::vector<float>& weights = {}) {
  const std::vector<Index> own = dealt(ranks, all.size(), deal);
  const auto given = to_backend(backend, rows_of(all, own));
  const auto exchange =
      mpi::decompose(backend, ranks, periodic(points(given), cell),
                     to_backend(backend, rows_of(weights, own, !weights.empty())));
  return {exchange.forward(backend, given), exchange.forward(backend, to_backend(backend, own))};
}

const Cell3f no_cell = rounded<float, 3>(open_space);

BACKEND_TEST("a decomposition gives every point one owner, and all ranks equal shares") {
  const Backend backend;
  const auto ranks = all_ranks();
  const auto size = static_cast<std::size_t>(ranks.size());
  int turn = 0;
  for (const Cloud& cloud : awkward_clouds(500)) {
    INFO(cloud.name);
    const auto all = rounded<float, 3>(cloud.points);
    const auto owned = decomposed(backend, ranks, all, no_cell, static_cast<Deal>(turn++ % 4));
    const std::vector<Index> ids = to_host(backend, owned.ids);
    CHECK(ids.size() == (all.size() + size - 1 - static_cast<std::size_t>(ranks.rank())) / size);
    CHECK(same_bytes(to_host(backend, owned.points), rows_of(all, ids)));
    check_one_owner_each(ids, all.size());
    CHECK(mpi::decompose(backend, ranks, points(owned.points)).sent() == 0);
  }
}

CPU_TEST("the ranks own ranges of the Morton curve") {
  const auto ranks = all_ranks();
  const auto all = rounded<float, 3>(uniform_cloud(1001).points);
  const auto owned = decomposed(Cpu{}, ranks, all, rounded<float, 3>(unit_cube));
  std::vector<Index> curve = first_ids(all.size());
  const auto key = [&](Index id) { return morton_encode(Span(all)[id], Box3f{{}, {1, 1, 1}}); };
  std::sort(curve.begin(), curve.end(), [&](Index a, Index b) { return key(a) < key(b); });
  const std::vector<Offset> sizes = from_each_rank(owned.ids.size());
  auto first = curve.begin();
  for (int rank = 0; rank < ranks.rank(); ++rank) first += Span(sizes)[rank];
  CHECK(std::is_permutation(owned.ids.span().begin(), owned.ids.span().end(), first));
}

SMALL_BACKEND_TEST("weights are shared out to within the heaviest") {
  const Backend backend;
  const auto ranks = all_ranks();
  for (const Cloud& cloud : {uniform_cloud(1000), copies_of({1, 2, 3}, 1000)}) {
    const auto all = rounded<float, 3>(cloud.points);
    std::vector<float> weights(all.size());
    double total = 0;
    for (std::size_t i = 0; i < all.size(); ++i) {
      total += weights[i] = i % 3 == 0 ? 0 : all[i].x < 0.3F || i < 100 ? 10 : 0.25F;
    }
    const auto owned = decomposed(backend, ranks, all, no_cell, Deal::odd_ranks_empty, weights);
    double own = 0;
    for (const float weight : rows_of(weights, to_host(backend, owned.ids))) own += weight;
    CHECK(std::abs(own - total / ranks.size()) <= 10);
    CHECK(sum_over_ranks(owned.ids.size()) == all.size());

    // With no weight at all, the count decides.
    weights.assign(all.size(), 0);
    const auto counted = decomposed(backend, ranks, all, no_cell, Deal::evenly, weights);
    CHECK(counted.ids.size() >= all.size() / static_cast<std::size_t>(ranks.size()));
  }
}

BACKEND_TEST("after small motion, rebalancing moves few particles") {
  const Backend backend;
  const auto ranks = all_ranks();
  auto all = rounded<float, 3>(uniform_cloud(20000).points);
  for (const bool is_periodic : {true, false}) {
    const Cell3f cell = is_periodic ? rounded<float, 3>(unit_cube) : no_cell;
    if (!is_periodic) all[7] = {1e9, 2e9, 1e9};
    std::vector<Vec3f> own = to_host(backend, decomposed(backend, ranks, all, cell).points);
    Random random(static_cast<std::uint64_t>(ranks.rank()));
    for (Vec3f& point : own) point = point + resized<Vec3f>(random.in_cube(-1e-3, 1e-3));
    const auto again =
        mpi::decompose(backend, ranks, periodic(points(to_backend(backend, own)), cell));
    CHECK(sum_over_ranks(again.sent()) < all.size() / 100);
  }
}

SMALL_BACKEND_TEST("any array goes forward and back, in messages of any size") {
  using Odd = std::array<char, 7>;
  const Backend backend;
  const auto all = rounded<float, 3>(uniform_cloud(300).points);
  std::vector<Odd> tags(3 * all.size());
  Random random(1);
  for (Odd& tag : tags) std::generate(tag.begin(), tag.end(), [&] { return random.below(128); });

  for (const std::size_t most : {1U << 30, 50U}) {
    const auto ranks = all_ranks(most);
    const std::vector<Index> own = dealt(ranks, all.size(), Deal::evenly);
    const auto exchange =
        mpi::decompose(backend, ranks, points(to_backend(backend, rows_of(all, own))));
    const auto ids = to_host(backend, exchange.forward(backend, to_backend(backend, own)));
    CHECK(std::is_sorted(ids.begin(), ids.end()));

    const mpi::Traffic before = ranks.traffic();
    const auto moved = exchange.forward(backend, to_backend(backend, rows_of(tags, own, 3)), 3);
    CHECK(same_bytes(to_host(backend, moved), rows_of(tags, ids, 3)));
    const std::size_t bytes = ranks.traffic().bytes - before.bytes;
    CHECK(bytes == exchange.sent() * 3 * sizeof(Odd));
    CHECK((ranks.traffic().messages - before.messages) * most >= bytes);

    Buffer<Odd, Backend> back(backend, 3 * own.size());
    exchange.backward(backend, moved, back, 3);
    CHECK(same_bytes(to_host(backend, back), rows_of(tags, own, 3)));
  }
}

/// Checks that the halo has each foreign neighbour once, and returns its size over theirs.
template <class Backend>
double check_halo(const Backend& backend, const mpi::Communicator& ranks,
                  const std::vector<Vec3f>& all, const Cell3f& cell, const Owned<Backend>& owned,
                  float radius) {
  const auto halo = mpi::halo(backend, ranks, periodic(points(owned.points), cell), radius);
  const std::vector<Index> ghosts = to_host(backend, halo.forward(backend, owned.ids));
  CHECK(same_bytes(to_host(backend, halo.forward(backend, owned.points)), rows_of(all, ghosts)));

  std::vector<int> copies(all.size());
  for (const Index id : ghosts) ++copies[static_cast<std::size_t>(id)];
  for (const Index id : to_host(backend, owned.ids)) ++copies[static_cast<std::size_t>(id)];
  CHECK(*std::max_element(copies.begin(), copies.end()) <= 1);

  const Cpu cpu(1);
  Csr<float, Cpu> list;
  neighbors(cpu, Bvh(cpu, periodic(points(all), cell)), points(to_host(backend, owned.points)),
            radius, list);
  std::vector<int> needed(all.size());
  for (const Index id : list.ids()) needed[static_cast<std::size_t>(id)] = 1;
  CHECK(std::equal(needed.begin(), needed.end(), copies.begin(), std::less_equal<>()));
  const auto foreign =
      static_cast<std::size_t>(std::count(needed.begin(), needed.end(), 1)) - owned.ids.size();
  return static_cast<double>(ghosts.size()) /
         static_cast<double>(std::max<std::size_t>(foreign, 1));
}

BACKEND_TEST("a halo has every neighbour, and not many more") {
  const Backend backend;
  const auto ranks = all_ranks();
  auto all = rounded<float, 3>(uniform_cloud(20000).points);
  for (const Cell3d& exact : {unit_cube, open_space}) {
    const Cell3f cell = rounded<float, 3>(exact);
    if (!cell.periodic.x) all[7] = {1e9, -1e9, 1e9};
    CHECK(check_halo(backend, ranks, all, cell, decomposed(backend, ranks, all, cell), 0.07F) <
          1.6);
  }
}

SEVERAL_RANKS_TEST("stray points on both sides of another rank do not draw it into the halo") {
  const Backend backend;
  const auto ranks = all_ranks();
  std::vector<Vec3f> own;
  if (ranks.rank() < 2) own = rounded<float, 3>(uniform_cloud(1000).points);
  for (std::size_t i = 0; i < own.size(); ++i) {
    // So few of them that they share a leaf.
    if (ranks.rank() == 0 && i < 20) own[i] = own[i] + (i < 10 ? Vec3f{10, 0, 0} : Vec3f{14, 4, 4});
    if (ranks.rank() == 1) own[i] = own[i] + Vec3f{12, 2, 2};
  }
  CHECK(mpi::halo(backend, ranks, points(to_backend(backend, own)), 0.5F).size() == 0);
}

SMALL_BACKEND_TEST("a halo is right for the caller's own decomposition") {
  const Backend backend;
  const auto ranks = all_ranks();
  const auto all = rounded<float, 3>(uniform_cloud(400).points);
  for (const Deal deal : {Deal::odd_ranks_empty, Deal::all_on_last_rank}) {
    const std::vector<Index> own = dealt(ranks, all.size(), deal);
    const Owned<Backend> owned{to_backend(backend, rows_of(all, own)), to_backend(backend, own)};
    check_halo(backend, ranks, all, rounded<float, 3>(triclinic), owned, 0.1F);
  }
}

BACKEND_TEST("a halo talks only to the ranks that are near, and a refresh does not search") {
  const Backend backend;
  const auto ranks = all_ranks();
  const auto owned = decomposed(backend, ranks, unit_steps(700), no_cell);
  const auto halo = mpi::halo(backend, ranks, points(owned.points), 2);
  const std::size_t sides =
      (ranks.rank() > 0 ? 1U : 0U) + (ranks.rank() + 1 < ranks.size() ? 1U : 0U);
  CHECK(halo.size() == 2 * sides);

  // The ghosts follow the rank's own values in one array.
  const std::size_t count = halo.source_size();
  std::vector<Index> expected = to_host(backend, halo.forward(backend, owned.ids));
  std::vector<Index> values = to_host(backend, owned.ids);
  for (Index& value : values) value = -value;
  for (Index& value : expected) value = -value;
  expected.insert(expected.begin(), values.begin(), values.end());
  values.resize(expected.size());
  auto both = to_backend(backend, values);
  const mpi::Traffic before = ranks.traffic();
  halo.forward(backend, front(both, count), both.span().subspan(count, halo.size()));
  CHECK_SAME(to_host(backend, both), expected);
  CHECK(ranks.traffic().messages - before.messages == sides);
  CHECK(ranks.traffic().bytes - before.bytes == 2 * sides * sizeof(Index));
}

CPU_TEST("a part of the ranks works alone, and leaves the caller's messages be") {
  const auto world = all_ranks();
  MPI_Comm half = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, world.rank() % 2, 0, &half);
  const mpi::Communicator ranks(half);
  int received = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&received, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, half, &request);

  const auto size = static_cast<std::size_t>(ranks.size());
  CHECK(decomposed(Cpu{}, ranks, unit_steps(50 * size), no_cell).ids.size() == 50);
  const int sent = 12345;
  MPI_Send(&sent, 1, MPI_INT, ranks.rank(), 0, half);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK(received == sent);
  MPI_Comm_free(&half);
}

// It takes 9 GB on two ranks, so it runs only if it is asked for.
BACKEND_TEST("a message past 2^31 bytes arrives" *
             NEEDS("large", std::getenv("MORTREE_LARGE_TESTS"))) {
  const Backend backend;
  const auto ranks = all_ranks();
  constexpr std::size_t count = 1100, width = 1 << 18;
  const std::vector<Vec3f> given(ranks.rank() == 0 ? count : 0, Vec3f{});
  const auto halo = mpi::halo(
      backend, ranks, points(to_backend(backend, ranks.rank() == 1 ? unit_steps(1) : given)), 1);
  Buffer<Offset, Backend> moved;
  {
    std::vector<Offset> values(halo.source_size() * width);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<Offset>(i);
    const auto sent = to_backend(backend, values);
    values = std::vector<Offset>();
    moved = halo.forward(backend, sent, width);
  }
  if (ranks.rank() == 0) CHECK(ranks.traffic().bytes > std::size_t{1} << 31);
  if (ranks.rank() != 1) return;
  CHECK(moved.size() == count * width);
  std::size_t wrong = 0;
  for (std::size_t row = 0; row < halo.size(); ++row) {
    auto expected = static_cast<Offset>(row * width);
    for (const Offset value : to_host(backend, moved.span().subspan(row * width, width))) {
      wrong += value != expected++ ? 1 : 0;
    }
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace mortree::test
