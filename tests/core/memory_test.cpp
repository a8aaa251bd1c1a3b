#include <future>

#include "support/answers.hpp"
#include "support/trees.hpp"
#include "support/watched_memory.hpp"

namespace mortree::test {
namespace {

template <class Shape, class Backend>
void check_budget(std::size_t tree_bytes_each, std::size_t scratch_bytes_each) {
  constexpr std::size_t count = 1'000'000;
  const Scene scene(Backend{}, shapes_of<Shape>(uniform_cloud(count)));
  WatchedMemory<Backend> memory;
  const Backend backend = memory.backend();
  const Bvh tree(backend, scene.input());
  CHECK(tree.memory_bytes() <= tree_bytes_each * count);
  CHECK(memory.peak_bytes - tree.memory_bytes() <= scratch_bytes_each * count);
  CHECK(memory.bytes == tree.memory_bytes() + backend.scratch_bytes());
}

BACKEND_TEST("a tree of a million points or triangles keeps to its memory budget") {
  check_budget<Vec3f, Backend>(32, 24);
  check_budget<Triangle3f, Backend>(96, 64);
}

BACKEND_TEST("after reserve, rebuilds, refits and queries into spans don't allocate") {
  constexpr std::size_t capacity = 60'000;
  const auto cloud = shapes_of<Vec3f>(with_outliers(uniform_cloud(capacity - 2), 2));
  WatchedMemory<Backend> memory;
  const Backend backend = memory.backend();
  const auto buffer = to_backend(backend, cloud);
  KnnOutput<float, Backend> rows(backend, capacity, 1);
  ListOutput<float, Backend> list(backend, capacity, 10);
  Bvh<Vec3f, Backend> tree(backend);
  tree.reserve(backend, capacity);

  for (const std::size_t count : {100U, 60'000U, 4000U, 0U, 59'999U, 60'000U, 60'000U}) {
    INFO(count, " points");
    const int before = memory.allocations;
    tree.rebuild(backend, points(front(buffer, count)));
    tree.refit(backend, points(front(buffer, count)));
    knn(backend, tree, 1, front(rows.ids, count), front(rows.distances, count));
    neighbors(backend, tree, 0, {front(list.offsets, count + 1), list.ids}).check(backend);
    CHECK(memory.allocations == before);
  }
  CHECK_FRESH(backend, tree, cloud);
}

BACKEND_TEST("a Csr reuses its memory for a list that fits") {
  WatchedMemory<Backend> memory;
  const Backend backend = memory.backend();
  const auto tree = tree_of(backend, unit_steps(100));
  Csr<float, Backend> list(Store::distances);
  neighbors(backend, tree, 2, list);
  const int before = memory.allocations;
  neighbors(backend, tree, 1, list);
  CHECK(list.size() == 198);
  CHECK(memory.allocations == before);
}

BACKEND_TEST("scratch grows on demand, is reused, and is shared only by copies") {
  WatchedMemory<Backend> memory;
  const Backend backend = memory.backend();
  const std::vector<Backend> copies{backend};
  const Backend other;
  const auto flags = filled<Index>(other, 2'000'000, 1);
  const auto values = filled<double>(other, flags.size());
  Buffer<double, Backend> output(other, flags.size());
  const auto use_scratch = [&](std::size_t count) {
    CHECK(compact(backend, front(values, count), front(flags, count), output) ==
          static_cast<Offset>(count));
    validate(backend, tree_of(backend, unit_steps(count / 100)));
    return backend.scratch_bytes();
  };

  CHECK(backend.scratch_bytes() == 0);
  const std::size_t small = use_scratch(1000);
  const std::size_t large = use_scratch(flags.size());
  CHECK(small < large);
  CHECK(use_scratch(1000) == large);
  CHECK(use_scratch(flags.size()) == large);
  CHECK(copies[0].scratch_bytes() == large);
  CHECK(other.scratch_bytes() == 0);
  copies[0].release_scratch();
  CHECK(memory.bytes == 0);
}

BACKEND_TEST("each allocation of a build and query may fail") {
  const auto cloud = unit_steps(3000);
  const auto build_and_query = [&](const Backend& backend) {
    auto tree = tree_of(backend, cloud);
    tree.reserve(backend, 5000);
    return own_within(backend, tree, 1).distances.size();
  };
  WatchedMemory<Backend> unfailing;
  build_and_query(unfailing.backend());
  REQUIRE(unfailing.allocations > 5);

  for (int failing = 0; failing < unfailing.allocations; ++failing) {
    INFO("allocation ", failing);
    WatchedMemory<Backend> memory;
    memory.failing_allocation = failing;
    const Backend backend = memory.backend();
    CHECK_FAILS(OutOfMemory, "out of memory", build_and_query(backend));
    CHECK(memory.bytes == backend.scratch_bytes());
    CHECK(build_and_query(backend) == 5998);
  }
}

BACKEND_TEST("a rebuild or list that runs out of memory keeps the old tree") {
  const auto cloud = unit_steps(100);
  const auto larger = to_backend(Backend{}, unit_steps(50'000));
  for (const int later : {0, 1}) {
    WatchedMemory<Backend> memory;
    const Backend backend = memory.backend();
    auto tree = tree_of(backend, cloud);
    Csr<float, Backend> list;
    neighbors(backend, tree, 1, list);

    memory.failing_allocation = memory.allocations + later;
    CHECK_FAILS(OutOfMemory, "out of memory", tree.rebuild(backend, points(larger)));
    memory.failing_allocation = memory.allocations;
    CHECK_FAILS(OutOfMemory, "out of memory", neighbors(backend, tree, 50, list));
    CHECK(list.size() == 0);
    CHECK(tree.size() == cloud.size());
    CHECK_FRESH(backend, tree, cloud);
  }
}

BACKEND_TEST("a buffer whose size would overflow is out of memory") {
  CHECK_FAILS(OutOfMemory, "out of memory",
              static_cast<void>(Buffer<Vec3f, Backend>(Backend{}, SIZE_MAX / 4)));
}

BACKEND_TEST("host threads may share a back end") {
  const Backend backend;
  const auto build_repeatedly = [&](const std::vector<Vec3f>& cloud) {
    const auto stored = to_backend(backend, cloud);
    Bvh<Vec3f, Backend> tree(backend);
    std::string faults;
    for (int round = 0; round < 10; ++round) {
      tree.rebuild(backend, points(stored));
      faults += fault_in(host_copy(backend, tree), cloud);
    }
    return faults;
  };
  auto other_thread = std::async(std::launch::async, build_repeatedly, unit_steps(30'000));
  CHECK(build_repeatedly(shapes_of<Vec3f>(uniform_cloud(20'000))) == "");
  CHECK(other_thread.get() == "");
}

}  // namespace
}  // namespace mortree::test
