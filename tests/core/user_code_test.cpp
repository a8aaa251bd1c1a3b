#include <cstdint>

#include "support/trees.hpp"

// The calls that run the caller's functions: for_each, reduce and bounded.
namespace mortree::test {
namespace {

/// A run of ids, hashed so that the result depends on their order but not on their grouping.
struct Digest {
  std::uint64_t hash;
  std::uint64_t shift;

  MORTREE_HOST_DEVICE static Digest of(Index id) {
    return {static_cast<std::uint64_t>(id) + 1, 1'000'003};
  }
};

struct Append {
  MORTREE_HOST_DEVICE Digest operator()(const Digest& a, const Digest& b) const {
    return {a.hash * b.shift + b.hash, a.shift * b.shift};
  }
};

/// Checks the first values of `values` against each node's run of `ids`.
template <class NodeType, class Backend>
void check_digests(const Backend& backend, const std::vector<NodeType>& nodes,
                   const std::vector<Index>& ids, const Buffer<Digest, Backend>& values) {
  std::vector<std::uint64_t> expected(nodes.size() - 1);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    Digest digest{0, 1};
    const Index end = nodes[static_cast<std::size_t>(nodes[i].skip)].first;
    for (Index slot = nodes[i].first; slot < end; ++slot) {
      digest = Append{}(digest, Digest::of(ids[static_cast<std::size_t>(slot)]));
    }
    expected[i] = digest.hash;
  }
  CHECK_SAME(each(to_host(backend, front(values, expected.size())), &Digest::hash), expected);
}

template <class Backend>
void check_reductions(const Backend& backend, const Cloud& cloud, int leaf_size) {
  using NodeType = Node<float, 3>;
  INFO(cloud.name, " (", cloud.points.size(), "); leaves of ", leaf_size);
  const auto tree = tree_of(backend, shapes_of<Sphere3f>(cloud), leaf_size);
  auto digests = filled<Digest>(backend, tree.max_nodes());
  auto node_boxes = filled<Box3f>(backend, tree.max_nodes());
  reduce(
      backend, tree, digests,
      [] MORTREE_HOST_DEVICE(Index id, const Sphere3f&) { return Digest::of(id); }, Append{});
  reduce(
      backend, tree, node_boxes,
      [] MORTREE_HOST_DEVICE(Index, const Sphere3f& sphere) { return bounds(sphere); },
      [] MORTREE_HOST_DEVICE(const Box3f& a, const Box3f& b) { return merged(a, b); });

  auto nodes = to_host(backend, tree.nodes(backend));
  check_digests(backend, nodes, to_host(backend, tree.permutation(backend)), digests);
  nodes.pop_back();
  CHECK_SAME(to_host(backend, front(node_boxes, nodes.size())), each(nodes, &NodeType::box));
}

struct DigestOfSlot {
  MORTREE_HOST_DEVICE Digest operator()(Index slot) const { return Digest::of(slot); }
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
  auto digests = filled<Digest>(backend, tree.max_nodes());
  reduce(backend, tree, digests, DigestOfSlot{}, Append{});
  check_digests(backend, to_host(backend, tree.nodes(backend)), first_ids(keys.size()), digests);
  CHECK_REFUSED("max_nodes", reduce(backend, tree, front(digests, 9), DigestOfSlot{}, Append{}));
}

struct Segment {
  Vec3f from, to;
};

SMALL_BACKEND_TEST("the caller's own primitives are indexed by their bounds") {
  const Backend backend;
  Buffer<Segment, Backend> stored(backend, 600);
  const auto input = bounded(stored, [] MORTREE_HOST_DEVICE(const Segment& segment) {
    return merged(bounds(segment.from), bounds(segment.to));
  });
  std::vector<Segment> segments(stored.size());
  const auto move_segments = [&](std::uint64_t seed) {
    auto extents = shapes_of<Box3f>(uniform_cloud(segments.size(), seed));
    for (std::size_t i = 0; i < segments.size(); ++i)
      segments[i] = {extents[i].max, extents[i].min};
    overwrite(backend, stored, segments);
    return extents;
  };

  auto extents = move_segments(0);
  Bvh tree(backend, input);
  CHECK_FRESH(backend, tree, extents);
  for (std::uint64_t step = 1; step < 3; ++step) {
    extents = move_segments(step);
    tree.refit(backend, input);
    CHECK_HOLDS(backend, tree, extents);
    tree.rebuild(backend, input);
    CHECK_FRESH(backend, tree, extents);
  }

  segments[17].to.y = inf;
  overwrite(backend, stored, segments);
  CHECK_REFUSED("box 17 ", tree.rebuild(backend, input); tree.check(backend));
}

struct CountCalls {
  int* calls;

  MORTREE_HOST_DEVICE void operator()(Index i) const { ++calls[i]; }
};

BACKEND_TEST("for_each calls its function once for each index") {
  const Backend backend;
  for (const std::size_t count : {0U, 1U, 127U, 128U, 129U, 100'003U}) {
    auto calls = filled<int>(backend, count + 1);
    for_each(backend, count, CountCalls{calls.data()});
    std::vector<int> expected(count, 1);
    expected.push_back(0);
    CHECK_SAME(to_host(backend, calls), expected);
  }
  CHECK_REFUSED("past the limit", for_each(backend, std::size_t{1} << 31, CountCalls{}));
}

CPU_TEST("an exception from a parallel loop reaches the caller") {
  CHECK_REFUSED("thread count", static_cast<void>(Cpu(-1)));
  CHECK_REFUSED("from the loop", for_each(Cpu(3), 10'000, [](Index i) {
                  if (i == 7777) throw InputError("from the loop");
                }));
}

}  // namespace
}  // namespace mortree::test
