#include <cstdint>

#include "support/trees.hpp"

namespace mortree::test {
namespace {

/// A run of ids, hashed so that the result depends on their order but not on their grouping.
struct RunHash {
  std::uint64_t hash;
  std::uint64_t shift;

  MORTREE_HOST_DEVICE static RunHash of(Index id) {
    return {static_cast<std::uint64_t>(id) + 1, 1'000'003};
  }
};

struct Append {
  MORTREE_HOST_DEVICE RunHash operator()(const RunHash& a, const RunHash& b) const {
    return {a.hash * b.shift + b.hash, a.shift * b.shift};
  }
};

/// Checks the first values of `values` against each node's run of `ids`.
template <class NodeType, class Backend>
void check_hashes(const Backend& backend, const std::vector<NodeType>& nodes,
                  const std::vector<Index>& ids, const Buffer<RunHash, Backend>& values) {
  std::vector<std::uint64_t> expected(nodes.size() - 1);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    RunHash run{0, 1};
    const Index end = nodes[static_cast<std::size_t>(nodes[i].skip)].first;
    for (Index slot = nodes[i].first; slot < end; ++slot) {
      run = Append{}(run, RunHash::of(ids[static_cast<std::size_t>(slot)]));
    }
    expected[i] = run.hash;
  }
  CHECK_SAME(each(to_host(backend, front(values, expected.size())), &RunHash::hash), expected);
}

template <class Backend>
void check_reductions(const Backend& backend, const Cloud& cloud, int leaf_size) {
  using NodeType = Node<float, 3>;
  INFO(cloud.name, " (", cloud.points.size(), "); leaves of ", leaf_size);
  const auto tree = tree_of(backend, shapes_of<Sphere3f>(cloud), leaf_size);
  auto hashes = filled<RunHash>(backend, tree.max_nodes());
  auto node_boxes = filled<Box3f>(backend, tree.max_nodes());
  reduce(
      backend, tree, hashes,
      [] MORTREE_HOST_DEVICE(Index id, const Sphere3f&) { return RunHash::of(id); }, Append{});
  reduce(
      backend, tree, node_boxes,
      [] MORTREE_HOST_DEVICE(Index, const Sphere3f& sphere) { return bounds(sphere); },
      [] MORTREE_HOST_DEVICE(const Box3f& a, const Box3f& b) { return merged(a, b); });

  auto nodes = to_host(backend, tree.nodes(backend));
  check_hashes(backend, nodes, to_host(backend, tree.permutation(backend)), hashes);
  nodes.pop_back();
  CHECK_SAME(to_host(backend, front(node_boxes, nodes.size())), each(nodes, &NodeType::box));
}

struct RunHashOfSlot {
  MORTREE_HOST_DEVICE RunHash operator()(Index slot) const { return RunHash::of(slot); }
};

BACKEND_TEST("reduce folds each node's primitives in order") {
  const Backend backend;
  for (const Cloud& cloud : awkward_clouds(1000)) {
    for (const int leaf_size : {1, 7}) check_reductions(backend, cloud, leaf_size);
  }
  check_reductions(backend, uniform_cloud(300'000), 2);
}

SMALL_BACKEND_TEST("reduce runs on both kinds of tree") {
  const Backend backend;
  check_reductions(backend, uniform_cloud(500), 4);

  std::vector<std::uint64_t> keys(1000);
  for (std::size_t i = 0; i < keys.size(); ++i) keys[i] = i * i / 50;
  const RadixTree tree(backend, to_backend(backend, keys), 3);
  auto hashes = filled<RunHash>(backend, tree.max_nodes());
  reduce(backend, tree, hashes, RunHashOfSlot{}, Append{});
  check_hashes(backend, to_host(backend, tree.nodes(backend)), first_ids(keys.size()), hashes);
  CHECK_REFUSED("max_nodes", reduce(backend, tree, front(hashes, 9), RunHashOfSlot{}, Append{}));
}

}  // namespace
}  // namespace mortree::test
