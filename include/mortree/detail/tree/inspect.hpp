#pragma once

#include <vector>

#include <mortree/buffer.hpp>
#include <mortree/traverse.hpp>

// Measuring and validating a tree, on a copy in host memory.
namespace mortree {

template <class Primitive, class Backend>
class Bvh;

template <class T, int D>
struct TreeStats;

namespace detail {

template <class T, int D>
TreeStats<T, D> measure_nodes(const std::vector<Node<T, D>>& nodes);

template <class Primitive>
struct HostTree {
  std::vector<Node<typename Primitive::Scalar, Primitive::dimensions>> nodes;
  std::vector<Index> leaf_offsets;
  std::vector<Index> permutation;
  std::vector<Primitive> primitives;
  int leaf_size;
  std::vector<Index> least_ids;
};

template <class Primitive, class Backend>
HostTree<Primitive> host_copy(const Backend& backend, const Bvh<Primitive, Backend>& tree) {
  const auto nodes = tree.nodes(backend);
  const SpanOn<const Index, Backend> least_ids(tree.view().least_ids, nodes.size() - 1);
  return {to_host(backend, nodes),
          to_host(backend, tree.leaf_offsets(backend)),
          to_host(backend, tree.permutation(backend)),
          to_host(backend, tree.primitives(backend)),
          tree.leaf_size(),
          to_host(backend, least_ids)};
}

template <class Primitive>
void validate_arrays(const HostTree<Primitive>& tree);

}  // namespace detail
}  // namespace mortree
