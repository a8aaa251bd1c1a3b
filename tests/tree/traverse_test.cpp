#include "support/shapes.hpp"

namespace mortree::test {
namespace {

using PointView = BvhView<Vec3f>;

template <class Walker>
struct RunOnce {
  Walker walk;
  PointView tree;
  Index* log;

  MORTREE_HOST_DEVICE void operator()(Index /*only*/) const { log[0] = walk(tree, log + 1); }
};

/// Runs `walk(tree, log)` once where the tree is. It returns how many entries it wrote.
template <class Backend, class Walker>
std::vector<Index> logged(const Backend& backend, const Bvh<Vec3f, Backend>& tree,
                          const Walker& walk) {
  auto log = filled<Index>(backend, 4 * tree.capacity() + 10);
  for_each(backend, 1, RunOnce<Walker>{walk, tree.view(), log.data()});
  const auto entries = to_host(backend, log);
  return {entries.begin() + 1, entries.begin() + 1 + entries[0]};
}

/// Opens the nodes that reach below x = `bound`, and logs them or their ids.
struct Preorder {
  float bound;
  bool logs_nodes;

  MORTREE_HOST_DEVICE Index operator()(const PointView& tree, Index* log) const {
    Index size = 0;
    traverse(
        tree,
        [&](Index node, const Box3f& box) {
          if (logs_nodes) log[size++] = node;
          return box.min.x < bound;
        },
        [&](Index id, const Vec3f&) {
          if (!logs_nodes) log[size++] = id;
        });
    return size;
  }
};

/// Logs ids outwards from a point. `limit` is a squared distance.
struct Outwards {
  Vec3f from;
  float limit = inf;
  bool lowers_limit = false;
  Index stop_after = max_count;

  MORTREE_HOST_DEVICE Index operator()(const PointView& tree, Index* log) const {
    Index size = 0;
    float best = limit;
    traverse_nearest_first(
        tree, best, [&](Index, const Box3f& box) { return distance_squared(from, box); },
        [&](Index id, const Vec3f& point) {
          log[size++] = id;
          if (lowers_limit) best = distance_squared(from, point);
          return size < stop_after ? Walk::proceed : Walk::stop;
        });
    return size;
  }
};

/// Logs how many calls each kind of walk makes, when the third says stop.
struct StopAtThree {
  MORTREE_HOST_DEVICE Index operator()(const PointView& tree, Index* calls) const {
    const auto count = [&](int walk) { return ++calls[walk] < 3 ? Walk::proceed : Walk::stop; };
    const Vec3f origin{};
    traverse(
        tree, [](Index, const Box3f&) { return true; },
        [&](Index, const Vec3f&) { return count(0); });
    for_each_within(tree, origin, 50.0F, [&](const Neighbor<float>&) { return count(1); });
    for_each_overlap(tree, Box3f{origin, {50, 0, 0}}, [&](Index) { return count(2); });
    for_each_nearest<8>(tree, origin, [&](const Neighbor<float>&) { return count(3); });
    return 4;
  }
};

/// Logs the counts that a view gives, whichever view it is run with.
struct CountsOf {
  PointView kept;

  MORTREE_HOST_DEVICE Index operator()(const PointView& /*tree*/, Index* log) const {
    log[0] = kept.size();
    log[1] = kept.leaf_count();
    log[2] = kept.node_count();
    return 3;
  }
};

std::vector<Index> sorted(std::vector<Index> ids) {
  std::sort(ids.begin(), ids.end());
  return ids;
}

BACKEND_TEST("traverse goes in preorder, and skips the subtrees that it does not enter") {
  const Backend backend;
  const auto cloud = tree_of(backend, shapes_of<Vec3f>(uniform_cloud(500)), 4);
  CHECK_SAME(logged(backend, cloud, Preorder{inf, false}),
             to_host(backend, cloud.permutation(backend)));
  CHECK_SAME(logged(backend, cloud, Preorder{inf, true}),
             first_ids(cloud.nodes(backend).size() - 1));

  const auto line = tree_of(backend, unit_steps(8), 2);
  CHECK_SAME(logged(backend, line, Preorder{1, true}), {0, 1, 2, 3, 4});
  CHECK_SAME(logged(backend, line, Preorder{1, false}), {0, 1});
  CHECK(logged(backend, tree_of(backend, {}), Preorder{inf, true}).empty());
}

BACKEND_TEST("traverse_nearest_first takes the nearer child first, within its limit") {
  const Backend backend;
  const auto line = tree_of(backend, unit_steps(8), 1);
  CHECK_SAME(logged(backend, line, Outwards{{9, 0, 0}}), {7, 6, 5, 4, 3, 2, 1, 0});
  CHECK_SAME(logged(backend, line, Outwards{{9, 0, 0}, 16}), {7, 6, 5});
  CHECK_SAME(logged(backend, line, Outwards{{4.9F, 0, 0}, inf, true}), {5});
  CHECK_SAME(logged(backend, line, Outwards{{9, 0, 0}, inf, false, 2}), {7, 6});
  CHECK(logged(backend, tree_of(backend, {}), Outwards{}).empty());
}

SMALL_BACKEND_TEST("traverse_nearest_first loses nothing when its stack is full") {
  const Backend backend;
  auto cloud = shapes_of<Vec3f>(powers_of_two(-20, 20, 50));
  // The deep side of every split is the left one, and then the right.
  for (int mirror = 0; mirror < 2; ++mirror) {
    const auto tree = tree_of(backend, cloud, 1);
    REQUIRE(stats(backend, tree).depth > 64);
    CHECK_SAME(sorted(logged(backend, tree, Outwards{})), first_ids(cloud.size()));

    for (const float limit : {0x1p-20F, 0x1p30F}) {
      std::vector<Index> expected;
      for (std::size_t id = 0; id < cloud.size(); ++id) {
        if (dot(cloud[id], cloud[id]) <= limit) expected.push_back(static_cast<Index>(id));
      }
      CHECK_SAME(sorted(logged(backend, tree, Outwards{{}, limit})), expected);
    }
    CHECK(logged(backend, tree, Outwards{{}, inf, false, 20}).size() == 20);
    for (Vec3f& point : cloud) point = point * -1;
  }
}

BACKEND_TEST("a callback can stop every walk") {
  const Backend backend;
  CHECK_SAME(logged(backend, tree_of(backend, unit_steps(100), 2), StopAtThree{}), {3, 3, 3, 3});
}

BACKEND_TEST("a view that was taken before a rebuild reads the new counts") {
  const Backend backend;
  const auto stored = to_backend(backend, unit_steps(64));
  Bvh<Vec3f, Backend> tree(backend, {8});
  tree.reserve(backend, 64);
  const CountsOf counts{tree.view()};
  CHECK_SAME(logged(backend, tree, counts), {0, 0, 0});
  tree.rebuild(backend, points(stored));
  CHECK_SAME(logged(backend, tree, counts), {64, 8, 15});
}

}  // namespace
}  // namespace mortree::test
