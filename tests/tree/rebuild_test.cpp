#include <utility>

#include "support/answers.hpp"
#include "support/trees.hpp"

namespace mortree::test {
namespace {

static_assert(!std::is_copy_constructible_v<Bvh<Vec3f, Cpu>>);
static_assert(std::is_nothrow_move_constructible_v<Bvh<Vec3f, Cpu>>);
static_assert(std::is_nothrow_move_assignable_v<Bvh<Vec3f, Cpu>>);
static_assert(std::is_trivially_copyable_v<BvhView<Vec3f>>);

/// Odd seeds give crowded points, so that one step's work differs from the last.
std::vector<Vec3f> step_points(std::size_t count, std::uint64_t seed) {
  auto cloud = shapes_of<Vec3f>(uniform_cloud(count, seed));
  if (seed % 2 == 1 && count > 0) cloud[count / 3] = {1e6F, 0, 0};
  return cloud;
}

/// The GPU launches the first rebuild from a buffer, records the second and replays the others.
template <class Backend>
void check_rebuilds(const Backend& backend, Bvh<Vec3f, Backend>& tree,
                    Buffer<Vec3f, Backend>& buffer, std::size_t count, std::uint64_t steps = 3) {
  for (std::uint64_t step = 0; step < steps; ++step) {
    INFO(count, " points, step ", step);
    const auto cloud = step_points(count, step);
    overwrite(backend, buffer, cloud);
    tree.rebuild(backend, points(front(buffer, count)));
    CHECK_FRESH(backend, tree, cloud);
  }
}

template <class Shape>
bool same_pointers(const BvhView<Shape>& a, const BvhView<Shape>& b) {
  return a.nodes == b.nodes && a.leaf_offsets == b.leaf_offsets && a.permutation == b.permutation &&
         a.primitives == b.primitives && a.header == b.header;
}

BACKEND_TEST("repeated rebuilds follow their input as it changes, grows and shrinks") {
  const Backend backend;
  Buffer<Vec3f, Backend> buffer(backend, 50'000);
  Bvh<Vec3f, Backend> tree(backend);
  for (const std::size_t count : {0U, 3000U, 3100U, 50'000U, 3000U, 1U, 0U, 50'000U}) {
    check_rebuilds(backend, tree, buffer, count, 4);
    CHECK(tree.size() == count);
    CHECK(tree.capacity() >= count);
  }
}

BACKEND_TEST("rebuilds alternate between buffers") {
  const Backend backend;
  Bvh<Vec3f, Backend> tree(backend);
  for (const std::size_t buffer_count : {2U, 6U}) {
    std::vector<Buffer<Vec3f, Backend>> buffers(buffer_count);
    for (auto& buffer : buffers) buffer = {backend, 5000};
    for (std::size_t step = 0; step < 4 * buffer_count; ++step) {
      INFO(buffer_count, " buffers, step ", step);
      const auto cloud = step_points(5000, step);
      overwrite(backend, buffers[step % buffer_count], cloud);
      tree.rebuild(backend, points(buffers[step % buffer_count]));
      CHECK_FRESH(backend, tree, cloud);
    }
  }
}

BACKEND_TEST("rebuilds go on after the scratch is released, outgrown or replaced") {
  const Backend backend;
  Buffer<Vec3f, Backend> buffer(backend, 5000);
  Bvh<Vec3f, Backend> tree(backend);
  check_rebuilds(backend, tree, buffer, 5000);

  backend.release_scratch();
  CHECK(backend.scratch_bytes() == 0);
  check_rebuilds(backend, tree, buffer, 5000);

  validate(backend, tree_of(backend, step_points(100'000, 0)));
  check_rebuilds(backend, tree, buffer, 5000);

  for (int other = 0; other < 2; ++other) check_rebuilds(Backend{}, tree, buffer, 5000);
  check_rebuilds(backend, tree, buffer, 5000);
}

SMALL_BACKEND_TEST("reserve keeps the tree, and views stay valid within the capacity") {
  const Backend backend;
  const auto cloud = step_points(2500, 0);
  auto buffer = filled<Vec3f>(backend, 4000);
  overwrite(backend, buffer, cloud);
  Bvh tree(backend, points(front(buffer, 2500)));
  tree.reserve(backend, 4000);
  CHECK(tree.capacity() == 4000);
  CHECK_FRESH(backend, tree, cloud);

  const auto view = tree.view();
  const auto moved = step_points(2500, 2);
  overwrite(backend, buffer, moved);
  tree.refit(backend, points(front(buffer, 2500)));
  CHECK_HOLDS(backend, tree, moved);
  tree.reserve(backend, 10);
  check_rebuilds(backend, tree, buffer, 4000);
  CHECK(same_pointers(tree.view(), view));
}

BACKEND_TEST("a moved tree keeps its views, and its source says that it is gone") {
  const Backend backend;
  Buffer<Vec3f, Backend> buffer(backend, 3000);
  std::vector<Bvh<Vec3f, Backend>> trees;
  trees.push_back(tree_of(backend, unit_steps(5)));
  check_rebuilds(backend, trees[0], buffer, 3000);
  const auto view = trees[0].view();

  auto moved = std::move(trees[0]);
  CHECK(same_pointers(moved.view(), view));
  check_rebuilds(backend, moved, buffer, 3000);
  CHECK(trees[0].size() == 0);
  CHECK(trees[0].memory_bytes() == 0);
  CHECK_REFUSED("moved from", trees[0].view());
  CHECK_REFUSED("moved from", trees[0].rebuild(backend, points(buffer)));

  trees[0] = std::move(moved);
  CHECK(same_pointers(trees[0].view(), view));
  check_rebuilds(backend, trees[0], buffer, 3000);
}

SMALL_BACKEND_TEST("a live count in the back end's memory limits a rebuild") {
  const Backend backend;
  const auto cloud = step_points(3000, 1);
  Buffer<Vec3f, Backend> buffer(backend, cloud.size());
  Buffer<Index, Backend> count(backend, 1);
  Bvh<Vec3f, Backend> tree(backend);
  for (const Index live : {3000, 700, 0, 2500}) {
    INFO(live, " live points");
    const std::vector<Vec3f> living(cloud.begin(), cloud.begin() + live);
    auto with_dead = living;
    with_dead.resize(cloud.size(), {not_a_number, inf, 0});
    overwrite(backend, buffer, with_dead);
    overwrite(backend, count, {live});
    tree.rebuild(backend, points(buffer), {count});
    CHECK_FRESH(backend, tree, living);
    tree.refit(backend, points(buffer));
    CHECK_FRESH(backend, tree, living);

    auto own_ids = first_ids(living.size());
    own_ids.resize(cloud.size(), no_id);
    CHECK_SAME(own_nearest(backend, tree, 1).ids, own_ids);
  }
}

BACKEND_TEST("dead primitives stay out of the tree with 32-bit keys too") {
  const Backend backend;
  // The last cell has the highest key, and so ties with the dead ones.
  auto cloud = shapes_of<Vec3f>(uniform_cloud(2'000'001));
  cloud[5] = {1, 1, 1};
  const auto stored = to_backend(backend, cloud);
  const auto count = filled<Index>(backend, 1, 10'000);
  Bvh<Vec3f, Backend> tree(backend);
  tree.rebuild(backend, points(stored), {count});
  cloud.resize(10'000);
  CHECK_HOLDS(backend, tree, cloud);
}

SMALL_BACKEND_TEST("a skip flag in the back end's memory leaves the tree as it is") {
  const Backend backend;
  auto built_from = step_points(2500, 0);
  auto buffer = to_backend(backend, built_from);
  Buffer<Index, Backend> skip(backend, 1);
  Bvh tree(backend, points(buffer));
  std::uint64_t seed = 0;
  for (const Index skipped : {1, 0, 7}) {
    INFO("skip = ", skipped);
    auto cloud = step_points(2500, seed += 2);
    if (skipped == 0) built_from = cloud;
    if (skipped == 7) cloud[9].x = not_a_number;
    overwrite(backend, buffer, cloud);
    overwrite(backend, skip, {skipped});
    tree.rebuild(backend, points(buffer), {{}, skip});
    CHECK_FRESH(backend, tree, built_from);
  }

  const auto moved = step_points(2500, 8);
  overwrite(backend, buffer, moved);
  tree.refit(backend, points(buffer));
  CHECK_HOLDS(backend, tree, moved);

  tree.rebuild(backend, points(front(buffer, 100)), {{}, skip});
  CHECK_FRESH(backend, tree, std::vector<Vec3f>(moved.begin(), moved.begin() + 100));
}

BACKEND_TEST("a bad live count or skip flag is refused") {
  const Backend backend;
  const auto buffer = to_backend(backend, unit_steps(10));
  auto numbers = filled<Index>(backend, 2);
  Bvh tree(backend, points(buffer));
  CHECK_REFUSED("live count has 2", tree.rebuild(backend, points(buffer), {numbers}));
  CHECK_REFUSED("skip flag has 2", tree.rebuild(backend, points(buffer), {{}, numbers}));
  for (const Index live : {-1, 11}) {
    overwrite(backend, numbers, {live});
    CHECK_REFUSED("live count", tree.rebuild(backend, points(buffer), {front(numbers, 1)});
                  tree.check(backend));
    CHECK(stats(backend, tree).count == 0);
  }
}

BACKEND_TEST("a failed rebuild is reported once, leaves an empty tree, and can be followed") {
  const Backend backend;
  Buffer<Vec3f, Backend> buffer(backend, 5000);
  Bvh<Vec3f, Backend> tree(backend);
  auto spoilt = step_points(5000, 0);
  spoilt[4321].y = not_a_number;
  for (int round = 0; round < 2; ++round) {
    overwrite(backend, buffer, spoilt);
    CHECK_REFUSED("point 4321 ", tree.rebuild(backend, points(buffer)); tree.check(backend));
    CHECK_HOLDS(backend, tree, std::vector<Vec3f>{});
    CHECK(pair_count(backend, tree, 1) == 0);
    CHECK_REFUSED("cannot refit", tree.refit(backend, points(buffer)); tree.check(backend));
    check_rebuilds(backend, tree, buffer, 5000);
  }
}

BACKEND_TEST("a rebuild from bare points does not drop a cell or a batch") {
  const Backend backend;
  const auto positions = to_backend(backend, on_x_axis({0.5F, 9.5F}));
  const auto starts = to_backend(backend, std::vector<Index>{0, 1, 2});
  Bvh in_cell(backend, periodic(points(positions), orthogonal_cell({10.0F, 10.0F, 10.0F})));
  Bvh apart(backend, batch(points(positions), starts));
  CHECK_REFUSED("rebuild it from periodic(...)", in_cell.rebuild(backend, points(positions)));
  CHECK_REFUSED("or batch(...)", apart.rebuild(backend, points(positions)));
  CHECK(pair_count(backend, in_cell, 1) == 2);
  CHECK(pair_count(backend, apart, 10) == 0);
}

#ifdef MORTREE_HAS_CUDA
GPU_TEST("a fault on the device waits for a blocking call, through later rebuilds") {
  const Cuda gpu;
  const auto bad = to_backend(gpu, on_x_axis({0, inf}));
  const auto cloud = unit_steps(100);
  const auto good = to_backend(gpu, cloud);
  Bvh<Vec3f, Cuda> tree(gpu);
  CHECK_NOTHROW(tree.rebuild(gpu, points(bad)));
  CHECK_NOTHROW(tree.rebuild(gpu, points(good)));
  CHECK_REFUSED("point 1 ", own_within(gpu, tree, 1));
  CHECK_FRESH(gpu, tree, cloud);
}
#endif

}  // namespace
}  // namespace mortree::test
