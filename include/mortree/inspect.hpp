#pragma once

#include <vector>

#include <mortree/buffer.hpp>
#include <mortree/bvh.hpp>

// Both functions block, and copy what they read to the host.
namespace mortree {

template <class T, int D>
struct TreeStats {
  Index count = 0;
  Index nodes = 0;
  Index leaves = 0;
  Index depth = 0;  ///< Edges from the root to the deepest leaf.
  Box<T, D> bounds = Box<T, D>::empty();

  /// Inner nodes plus primitives that a random line through the root's box is expected to meet.
  double sah_cost = 0;
};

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
};

template <class Primitive, class Backend>
HostTree<Primitive> host_copy(const Backend& backend, const Bvh<Primitive, Backend>& tree) {
  return {to_host(backend, tree.nodes(backend)), to_host(backend, tree.leaf_offsets(backend)),
          to_host(backend, tree.permutation(backend)), to_host(backend, tree.primitives(backend)),
          tree.leaf_size()};
}

template <class Primitive>
void validate_arrays(const HostTree<Primitive>& tree);

}  // namespace detail

template <class Primitive, class Backend>
auto stats(const Backend& backend, const Bvh<Primitive, Backend>& tree) {
  return detail::measure_nodes(to_host(backend, tree.nodes(backend)));
}

/// Throws Error, naming the first broken invariant: links, leaf ranges and sizes, the permutation,
/// and that each box is exactly the union of what it holds.
template <class Primitive, class Backend>
void validate(const Backend& backend, const Bvh<Primitive, Backend>& tree) {
  detail::validate_arrays(detail::host_copy(backend, tree));
}

}  // namespace mortree
