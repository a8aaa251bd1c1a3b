#include "support/trees.hpp"

namespace mortree::test {
namespace {

BACKEND_TEST("the arrays of a small tree are as view.hpp describes them") {
  using NodeType = Node<float, 3>;
  const Backend backend;
  const auto tree = tree_of(backend, on_x_axis({8, 1, 0}), 1);
  const auto nodes = to_host(backend, tree.nodes(backend));
  CHECK_SAME(each(nodes, &NodeType::skip), {5, 4, 3, 4, 5, 5});
  CHECK_SAME(each(nodes, &NodeType::first), {0, 0, 0, 1, 2, 3});
  CHECK_SAME(to_host(backend, tree.leaf_offsets(backend)), {0, 1, 2, 3});
  CHECK_SAME(to_host(backend, tree.permutation(backend)), {2, 1, 0});
  CHECK_SAME(to_host(backend, tree.primitives(backend)), on_x_axis({0, 1, 8}));
}

BACKEND_TEST("stats describe a known tree") {
  const Backend backend;
  const Box3f near{{0, 0, 0}, {1, 1, 1}};
  const Box3f far{{3, 0, 0}, {4, 1, 1}};
  const auto measured = stats(backend, tree_of<Box3f>(backend, {near, far, near}, 2));
  CHECK(measured.count == 3);
  CHECK(measured.nodes == 3);
  CHECK(measured.leaves == 2);
  CHECK(measured.depth == 1);
  CHECK(measured.bounds == merged(near, far));
  CHECK(measured.sah_cost == doctest::Approx(1 + 3 * 6.0 / 18));

  CHECK(stats(backend, tree_of(backend, {})).nodes == 0);
  CHECK(stats(backend, tree_of(backend, {{1, 2, 3}})).sah_cost == 1);
  CHECK(stats(backend, tree_of(backend, unit_steps(4), 2)).sah_cost ==
        doctest::Approx(1 + 4 * 1.0 / 3));
}

CPU_TEST("validate names the damage in a tree") {
  const Cpu cpu;
  const auto whole = host_copy(cpu, tree_of(cpu, unit_steps(16), 4));
  REQUIRE(whole.nodes.size() == 8);
  CHECK_NOTHROW(detail::validate_arrays(whole));

  const auto check_damage = [&](const char* text, void (*damage)(HostTree<Vec3f>&)) {
    INFO(std::string(text));
    auto tree = whole;
    damage(tree);
    CHECK_FAILS(Error, text, detail::validate_arrays(tree));
  };
  check_damage("slot 5 has a repeated", [](auto& tree) { tree.permutation[5] = 0; });
  check_damage("slot 5 has a repeated or unknown", [](auto& tree) { tree.permutation[5] = -1; });
  check_damage("does not span", [](auto& tree) { tree.nodes[0].skip = 6; });
  check_damage("does not close the tree", [](auto& tree) { tree.nodes[7].first = 15; });
  check_damage("node 2 has a skip link", [](auto& tree) { tree.nodes[2].skip = 2; });
  check_damage("node 2 has a skip link", [](auto& tree) { tree.nodes[2].skip = 99; });
  check_damage("starts after", [](auto& tree) { tree.nodes[3].first = 99; });
  check_damage("node 1 is not covered", [](auto& tree) { tree.nodes[3].skip = 5; });
  check_damage("wrong size", [](auto& tree) { tree.leaf_size = 3; });
  check_damage("wrong size", [](auto& tree) { tree.leaf_size = 32; });
  check_damage("leaf 1 has the wrong offset", [](auto& tree) { ++tree.leaf_offsets[1]; });
  check_damage("leaf offsets", [](auto& tree) { tree.leaf_offsets.push_back(16); });
  check_damage("node 0 has the wrong least id", [](auto& tree) { tree.least_ids[0] = 1; });
  check_damage("node 0 has a box", [](auto& tree) { tree.nodes[0].box.max.y = 1; });
  check_damage("node 0 has a box", [](auto& tree) { tree.nodes[0].box.max.x = 14; });
  check_damage("node 2 has a box", [](auto& tree) { tree.primitives[1].z = 1; });
}

}  // namespace
}  // namespace mortree::test
