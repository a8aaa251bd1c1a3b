#include <array>
#include <cmath>
#include <set>

#include "ranks.hpp"

namespace mortree::test {
namespace {

struct Questions {
  int k;
  double radius;
  KnnOptions knn = {};
  NeighborOptions list = {};
};

/// Shuffled points bring ids of their own, in the order of the input and far past 32 bits.
GlobalId global_id(Index position, Deal deal) {
  if (deal != Deal::shuffled || position == no_id) return position;
  return (GlobalId{1} << 33) + position * GlobalId{0x7654321987};
}

/// All that three queries say of a rank's points.
struct Answers {
  using Entry = std::array<double, 9>;  ///< Row, id, distance, shift, displacement.

  std::vector<GlobalId> nearest;
  std::vector<double> distances;
  std::vector<Entry> entries;
  std::vector<Offset> counts;
  std::vector<GlobalId> labels;
  GlobalId groups = 0;

  /// `name` turns a list's id into a global one.
  template <class Backend, class List, class Name>
  void read_rows(const Backend& backend, const List& list, const std::vector<Index>& rows,
                 const Name& name) {
    const auto offsets = to_host(backend, list.offsets());
    const auto ids = to_host(backend, list.ids());
    const auto lengths = to_host(backend, list.distances());
    const auto shifts = to_host(backend, list.shifts());
    const auto ways = to_host(backend, list.displacements());
    counts = rows_of(to_host(backend, list.counts()), rows);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto row = static_cast<std::size_t>(rows[i]);
      const auto end = static_cast<std::size_t>(offsets[row + 1]);
      for (auto at = static_cast<std::size_t>(offsets[row]); at < end; ++at) {
        const Vec3i shift = detail::in_3d(shifts[at]);
        const auto way = detail::in_3d(ways[at]);
        entries.push_back({static_cast<double>(i), static_cast<double>(name(ids[at])), lengths[at],
                           1.0 * shift.x, 1.0 * shift.y, 1.0 * shift.z, way.x, way.y, way.z});
      }
    }
  }
};

constexpr Store everything =
    Store::distances | Store::displacements | Store::shifts | Store::counts;

template <class T, int D>
Answers in_one_process(const std::vector<Vec<T, D>>& all, const Cell<T, D>& cell,
                       const Questions& ask, const std::vector<Index>& own, Deal deal) {
  const Cpu cpu(1);
  const Bvh tree(cpu, periodic(points(all), cell));
  Answers answers;
  std::vector<Index> ids(all.size() * static_cast<std::size_t>(ask.k));
  std::vector<T> distances(ids.size());
  knn(cpu, tree, ask.k, ids, distances, ask.knn);
  for (const Index id : rows_of(ids, own, ask.k)) answers.nearest.push_back(global_id(id, deal));
  for (const T distance : rows_of(distances, own, ask.k)) answers.distances.push_back(distance);

  Csr<T, Cpu, D> list(everything);
  neighbors(cpu, tree, static_cast<T>(ask.radius), list, ask.list);
  answers.read_rows(cpu, list, own, [&](Index id) { return global_id(id, deal); });

  std::vector<Index> labels(all.size());
  answers.groups = cluster(cpu, tree, static_cast<T>(ask.radius), labels);
  for (const Index label : rows_of(labels, own)) answers.labels.push_back(label);
  return answers;
}

template <class T, int D, class Backend>
Answers on_all_ranks(const Backend& backend, const mpi::Communicator& ranks,
                     const std::vector<Vec<T, D>>& all, const Cell<T, D>& cell,
                     const Questions& ask, const std::vector<Index>& own, Deal deal) {
  std::vector<GlobalId> names;
  for (std::size_t i = 0; deal == Deal::shuffled && i < own.size(); ++i) {
    names.push_back(global_id(own[i], deal));
  }
  const mpi::Tree tree(backend, ranks,
                       periodic(points(to_backend(backend, rows_of(all, own))), cell),
                       to_backend(backend, names));
  Answers answers;
  Buffer<GlobalId, Backend> ids(backend, own.size() * static_cast<std::size_t>(ask.k));
  Buffer<T, Backend> distances(backend, ids.size());
  mpi::knn(backend, tree, ask.k, ids, distances, ask.knn);
  answers.nearest = to_host(backend, ids);
  for (const T distance : to_host(backend, distances)) answers.distances.push_back(distance);

  mpi::Csr<T, Backend, D> list(everything);
  mpi::neighbors(backend, tree, static_cast<T>(ask.radius), list, ask.list);
  CHECK(list.offsets().size() == own.size() + 1);
  answers.read_rows(backend, list, first_ids(own.size()), [](GlobalId id) { return id; });

  Buffer<GlobalId, Backend> labels(backend, own.size());
  answers.groups = mpi::cluster(backend, tree, static_cast<T>(ask.radius), labels);
  answers.labels = to_host(backend, labels);
  return answers;
}

/// Returns the answers, once they have been compared with those of one process.
template <class T = float, int D = 3, class Backend>
Answers compare_answers(const Backend& backend, const mpi::Communicator& ranks, const Cloud& cloud,
                        const Cell3d& cell, Deal deal, const Questions& ask) {
  INFO(cloud.name, ", deal ", static_cast<int>(deal), ", k = ", ask.k, ", radius ", ask.radius,
       ", ", sizeof(T), " bytes in ", D, "D");
  const auto all = rounded<T, D>(cloud.points);
  const std::vector<Index> own = dealt(ranks, all.size(), deal);
  Answers expected = in_one_process(all, rounded<T, D>(cell), ask, own, deal);
  Answers found = on_all_ranks(backend, ranks, all, rounded<T, D>(cell), ask, own, deal);
  if (!ask.list.max_neighbors) {
    std::sort(expected.entries.begin(), expected.entries.end());
    std::sort(found.entries.begin(), found.entries.end());
  }
  CHECK_SAME(found.nearest, expected.nearest);
  CHECK_SAME(found.distances, expected.distances);
  CHECK(found.entries.size() == expected.entries.size());
  CHECK(same_bytes(found.entries, expected.entries));
  CHECK_SAME(found.counts, expected.counts);
  CHECK_SAME(found.labels, expected.labels);
  CHECK(found.groups == expected.groups);
  return found;
}

/// Moves each point by up to so many whole cells.
Cloud unwrapped(Cloud cloud, const Cell3d& cell, double cells) {
  Random random(5);
  for (Vec3d& point : cloud.points) {
    for (const Vec3d& vector : cell.vectors) {
      point = point + vector * std::round(random.between(-cells, cells));
    }
  }
  return cloud;
}

constexpr Deal every_deal[] = {Deal::evenly, Deal::all_on_last_rank, Deal::odd_ranks_empty,
                               Deal::shuffled};

BACKEND_TEST("queries match one process wherever the points start") {
  const Backend backend;
  const auto ranks = all_ranks();
  for (const Deal deal : every_deal) {
    compare_answers(backend, ranks, uniform_cloud(2000), open_space, deal, {8, 0.06});
    compare_answers(backend, ranks, uniform_cloud(3), unit_cube, deal, {2, 0.6});
  }
}

BACKEND_TEST("queries match one process on awkward clouds") {
  const Backend backend;
  const auto ranks = all_ranks();
  std::size_t turn = 0;
  for (const Cloud& cloud : awkward_clouds(150)) {
    compare_answers(backend, ranks, cloud, open_space, every_deal[turn++ % 4],
                    {5, 3 * cloud.reach});
  }
}

BACKEND_TEST("queries match brute force") {
  const auto ranks = all_ranks();
  // On a lattice the distances are exact, and most of them tie.
  Cloud cloud = shuffled_lattice(7, 0.25);
  cloud.points.resize(100);
  const Answers found =
      compare_answers(Backend{}, ranks, cloud, open_space, Deal::evenly, {9, 0.25});

  const std::size_t count = cloud.points.size();
  const auto square = [&](std::size_t i, std::size_t j) {
    return detail::length_squared(cloud.points[i] - cloud.points[j]);
  };
  std::vector<Index> lowest = first_ids(count);
  for (std::size_t pair = 0; pair < 20 * count * count; ++pair) {
    const std::size_t i = pair % count, j = pair / count % count;
    if (square(i, j) <= 0.0625) lowest[i] = std::min(lowest[i], lowest[j]);
  }
  const std::set<Index> groups(lowest.begin(), lowest.end());

  std::vector<GlobalId> nearest, labels, near, listed;
  for (const Index id : dealt(ranks, count, Deal::evenly)) {
    const auto i = static_cast<std::size_t>(id);
    std::set<std::pair<double, std::size_t>> others;
    for (std::size_t j = 0; j < count; ++j) {
      others.emplace(square(i, j), j);
      if (j != i && square(i, j) <= 0.0625) near.push_back(static_cast<GlobalId>(j));
    }
    auto other = others.begin();
    for (int j = 0; j < 9; ++j) nearest.push_back(static_cast<GlobalId>(other++->second));
    labels.push_back(std::distance(groups.begin(), groups.find(lowest[i])));
  }
  listed.reserve(near.size());
  for (const auto& entry : found.entries) listed.push_back(static_cast<GlobalId>(entry[1]));
  CHECK_SAME(found.nearest, nearest);
  CHECK_SAME(listed, near);
  CHECK_SAME(found.labels, labels);
}

BACKEND_TEST("k may be larger than a rank's share, and than all the points") {
  const Backend backend;
  const auto ranks = all_ranks();
  compare_answers(backend, ranks, uniform_cloud(400), unit_cube, Deal::shuffled, {250, 0});
  compare_answers(backend, ranks, uniform_cloud(20), open_space, Deal::evenly, {25, inf});
  compare_answers(backend, ranks, uniform_cloud(20), open_space, Deal::evenly, {0, 0});
}

BACKEND_TEST("ties go to the lowest global id, and options work as in one process") {
  const Backend backend;
  const auto ranks = all_ranks();
  const Cloud lattice = shuffled_lattice(8, 0.125);
  compare_answers(backend, ranks, lattice, unit_cube, Deal::shuffled, {4, 0.125, {true}, {true}});
  compare_answers(backend, ranks, lattice, open_space, Deal::evenly,
                  {10, 0.18, {false, 0.125}, {false, false, 9}});
  compare_answers(backend, ranks, copies_of({1, 2, 3}, 900), open_space, Deal::shuffled,
                  {3, 0, {true}, {true, false, 2}});
}

BACKEND_TEST("periodic queries match one process in any cell") {
  const Backend backend;
  const auto ranks = all_ranks();
  const Cell3d slanted_slab{{{1, 0, 0.5}, {}, {0.2, 1, 0.3}}, {true, false, true}};
  const Cell3d wire{{{}, {0.5, 0.5, 0}, {}}, {false, true, false}};
  const Cell3d skewed{{{4, 0, 0}, {11, 1, 0}, {0, 0, 4}}};
  std::size_t turn = 0;
  for (const Cell3d& cell : {unit_cube, triclinic, slanted_slab, wire, skewed}) {
    INFO("cell ", turn);
    const Deal deal = every_deal[turn++ % 4];
    compare_answers(backend, ranks, unwrapped(uniform_cloud(500), cell, 3), cell, deal, {6, 0.1});
  }
  // Past half the cell, a pair has several images.
  compare_answers(backend, ranks, uniform_cloud(20), triclinic, Deal::shuffled,
                  {19, 1.3, {}, {true}});
  // So far out, rounding decides which pairs of the lattice are in range.
  const Cell3d cell = orthogonal_cell(Vec3d{0.7, 0.7, 0.7});
  compare_answers(backend, ranks, unwrapped(shuffled_lattice(7, 0.1), cell, 3000), cell,
                  Deal::evenly, {4, 0.1});
}

BACKEND_TEST("one cluster spans every rank, and winds between them") {
  const Backend backend;
  const auto ranks = all_ranks();
  Cloud snake{"snake", {}};
  for (int row = 0; row < 41; ++row) {
    for (int step = 0; step < 40; ++step) {
      if (row % 2 == 1 && step != (row % 4 == 1 ? 39 : 0)) continue;
      snake.points.push_back({1.0 * step, 1.0 * row, 0});
    }
  }
  // The ids rise along it, and then they do not.
  CHECK(compare_answers(backend, ranks, snake, open_space, Deal::evenly, {1, 1}).groups == 1);
  Random random(3);
  for (Vec3d& point : snake.points)
    std::swap(point, snake.points[random.below(snake.points.size())]);
  snake.points.push_back({-2, 0, 0});
  CHECK(compare_answers(backend, ranks, snake, open_space, Deal::shuffled, {1, 1}).groups == 2);
}

SMALL_BACKEND_TEST("queries match one process in every type, with messages in pieces") {
  const Backend backend;
  const auto ranks = all_ranks(1000);
  const Cloud cloud = unwrapped(uniform_cloud(300), triclinic, 1);
  compare_answers<float, 3>(backend, ranks, cloud, triclinic, Deal::shuffled, {7, 0.14});
  compare_answers<double, 3>(backend, ranks, cloud, triclinic, Deal::odd_ranks_empty, {7, 0.14});
  compare_answers<float, 2>(backend, ranks, cloud, open_space, Deal::evenly, {7, 0.14});
  compare_answers<double, 2>(backend, ranks, cloud, triclinic, Deal::shuffled, {7, 0.06});
}

}  // namespace
}  // namespace mortree::test
