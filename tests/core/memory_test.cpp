#include "support/answers.hpp"
#include "support/trees.hpp"
#include "support/watched_memory.hpp"

namespace mortree::test {
namespace {

// A view of a temporary would outlive its memory.
template <class Owner, class = void>
constexpr bool has_view = false;
template <class Owner>
constexpr bool has_view<Owner, std::void_t<decltype(std::declval<Owner>().view())>> = true;

template <class... Owners>
constexpr bool have_no_dangling_views = ((has_view<Owners&> && !has_view<Owners>)&&...);
static_assert(
    have_no_dangling_views<Bvh<Vec3f, Cpu>, RayBvh<Triangle3f, Cpu>, mortree::Scene<float, Cpu>,
                           Solid<float, Cpu>, VerletList<float, Cpu>>);
static_assert(!std::is_constructible_v<Solid<float, Cpu>, Cpu, Bvh<Triangle3f, Cpu>>);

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

}  // namespace
}  // namespace mortree::test
