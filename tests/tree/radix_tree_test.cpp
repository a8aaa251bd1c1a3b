#include <cstdint>

#include "support/check.hpp"
#include "support/clouds.hpp"

namespace mortree::test {
namespace {

/// The tree as radix_tree.hpp describes it, by recursion and linear search.
template <class Key>
class ReferenceTree {
 public:
  ReferenceTree(const std::vector<Key>& keys, int leaf_size)
      : keys_(keys.data()), rule_(detail::LeafRule::of_size(leaf_size)) {
    const auto count = static_cast<Index>(keys.size());
    if (count > 0) add_subtree(0, count);
    nodes.push_back({static_cast<Index>(nodes.size()), count});
    leaf_offsets.push_back(count);
  }

  std::vector<RadixNode> nodes;
  std::vector<Index> leaf_offsets;

 private:
  void add_subtree(Index begin, Index end) {
    const std::size_t node = nodes.size();
    nodes.push_back({0, begin});
    if (end - begin <= rule_.most) {
      leaf_offsets.push_back(begin);
    } else {
      const Index middle = middle_of(begin, end);
      add_subtree(begin, middle);
      add_subtree(middle, end);
    }
    nodes[node].skip = static_cast<Index>(nodes.size());
  }

  Index middle_of(Index begin, Index end) const {
    if (keys_[begin] == keys_[end - 1]) return begin + (end - begin) / 2;
    int bit = 8 * sizeof(Key) - 1;
    while (keys_[begin] >> bit == keys_[end - 1] >> bit) --bit;
    Index middle = begin;
    while (keys_[middle] >> bit == keys_[begin] >> bit) ++middle;
    return std::clamp(middle, begin + rule_.fewest, end - rule_.fewest);
  }

  const Key* keys_;
  detail::LeafRule rule_;
};

template <class Key, class MakeKey>
std::vector<Key> sorted_keys(std::size_t count, const MakeKey& make_key) {
  Random random(count);
  std::vector<Key> keys(count);
  for (Key& key : keys) key = static_cast<Key>(make_key(random));
  std::sort(keys.begin(), keys.end());
  return keys;
}

template <class Key>
std::vector<Key> random_keys(std::size_t count) {
  return sorted_keys<Key>(count, [](Random& random) { return random.bits(); });
}

/// Each bit peels off a few keys, down to a pile of zeros.
template <class Key>
std::vector<Key> lopsided_keys(std::size_t count) {
  return sorted_keys<Key>(count, [](Random& random) {
    return random.below(10) == 0 ? Key{1} << random.below(8 * sizeof(Key)) : 0;
  });
}

template <class Key, class Backend>
void check_tree(const Backend& backend, const RadixTree<Backend>& tree,
                const std::vector<Key>& keys) {
  INFO(keys.size(), " keys of ", sizeof(Key), " bytes, leaves of ", tree.leaf_size());
  const ReferenceTree<Key> expected(keys, tree.leaf_size());
  const auto nodes = to_host(backend, tree.nodes(backend));
  CHECK_SAME(each(nodes, &RadixNode::skip), each(expected.nodes, &RadixNode::skip));
  CHECK_SAME(each(nodes, &RadixNode::first), each(expected.nodes, &RadixNode::first));
  CHECK_SAME(to_host(backend, tree.leaf_offsets(backend)), expected.leaf_offsets);
  CHECK(nodes.size() - 1 <= tree.max_nodes());
}

template <class Key, class Backend>
void check_build(const Backend& backend, const std::vector<Key>& keys, int leaf_size) {
  const auto stored = to_backend(backend, keys);
  check_tree(backend, RadixTree(backend, stored, leaf_size), keys);
  CHECK_SAME(to_host(backend, stored), keys);
}

template <class Key, class Backend>
void check_awkward_keys(const Backend& backend) {
  for (const std::size_t count : {0U, 1U, 2U, 33U, 2048U, 2049U, 40'000U}) {
    const auto few_values = sorted_keys<Key>(count, [](Random& random) { return random.below(9); });
    for (const auto& keys : {random_keys<Key>(count), lopsided_keys<Key>(count), few_values,
                             std::vector<Key>(count, ~Key{0})}) {
      for (const int leaf_size : {1, 2, 3, 7, 32, 256}) check_build(backend, keys, leaf_size);
    }
  }
}

BACKEND_TEST("a radix tree matches a recursive reference") {
  const Backend backend;
  check_awkward_keys<std::uint32_t>(backend);
  check_awkward_keys<std::uint64_t>(backend);
  check_build(backend, random_keys<std::uint64_t>(500'009), 1);
}

SMALL_BACKEND_TEST("a radix tree takes 32- and 64-bit keys") {
  const Backend backend;
  check_build(backend, lopsided_keys<std::uint32_t>(3000), 4);
  check_build(backend, random_keys<std::uint64_t>(5000), 1);
}

BACKEND_TEST("a system id in the high bits gives each system its own subtree") {
  constexpr std::uint64_t systems = 37;
  const Backend backend;
  const auto keys = sorted_keys<std::uint64_t>(10'000, [](Random& random) {
    const std::uint64_t system = random.below(systems);
    return system << 48 | random.bits() >> 16;
  });
  const RadixTree tree(backend, to_backend(backend, keys));
  const auto nodes = to_host(backend, tree.nodes(backend));

  const auto system_at = [&](Index slot) { return keys[static_cast<std::size_t>(slot)] >> 48; };
  std::vector<std::uint64_t> largest_pure_subtrees;
  for (std::size_t i = 0; i + 1 < nodes.size();) {
    const auto skip = static_cast<std::size_t>(nodes[i].skip);
    const bool is_pure = system_at(nodes[i].first) == system_at(nodes[skip].first - 1);
    if (is_pure) largest_pure_subtrees.push_back(system_at(nodes[i].first));
    i = is_pure ? skip : i + 1;
  }
  CHECK(largest_pure_subtrees.size() == systems);
}

BACKEND_TEST("a radix tree is rebuilt from more keys, fewer, and keys of another width") {
  const Backend backend;
  RadixTree tree(backend, to_backend(backend, random_keys<std::uint32_t>(100)), 4);
  const auto more = random_keys<std::uint64_t>(9000);
  const auto fewer = lopsided_keys<std::uint32_t>(700);
  const auto stored_more = to_backend(backend, more);
  const auto stored_fewer = to_backend(backend, fewer);
  tree.rebuild(backend, stored_more);
  check_tree(backend, tree, more);

  const RadixNode* view = tree.view();
  tree.rebuild(backend, stored_fewer);
  check_tree(backend, tree, fewer);
  CHECK(tree.nodes(backend).data() == view);
}

SMALL_BACKEND_TEST("a radix tree names the first unsorted key, and recovers") {
  const Backend backend;
  const auto keys = random_keys<std::uint32_t>(3000);
  auto unsorted = keys;
  unsorted[1234] = unsorted[2900] = 0;
  const auto good = to_backend(backend, keys);
  const auto bad = to_backend(backend, unsorted);
  CHECK_REFUSED("key 1234 is less", static_cast<void>(RadixTree(backend, bad)));
  CHECK_REFUSED("leaf size", static_cast<void>(RadixTree(backend, good, 0)));

  RadixTree tree(backend, good, 8);
  CHECK_REFUSED("key 1234 is less", tree.rebuild(backend, bad); tree.check(backend));
  CHECK(tree.nodes(backend).size() == 1);
  tree.rebuild(backend, good);
  check_tree(backend, tree, keys);
}

}  // namespace
}  // namespace mortree::test
