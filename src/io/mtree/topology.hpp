#pragma once

#include "io/mtree/contents.hpp"

// The shape of a Bvh, whatever it holds. A file has one number for each node, in preorder: the size
// of a leaf, or zero. No such list can make a cycle, or lead out of the tree.
namespace mortree::io::detail {

struct Topology {
  std::vector<RadixNode> links;  ///< The nodes in preorder, and then the closing one.
  std::vector<Index> permutation;
};

/// Blocks, and throws any fault that the tree or the back end has pending.
template <class Backend>
Topology download_topology(const Backend& backend, const core::TreeStorage<Backend>& tree);

void encode_topology(const Topology& topology, Sections& sections);

/// Fails unless the nodes make one tree with leaves of lawful sizes, and each id has one slot.
Topology decode_topology(Contents& file);

/// Leaves a tree that lacks only its boxes and primitives, which a refit then gives it.
template <class Backend>
void upload_topology(const Backend& backend, core::TreeStorage<Backend>& tree,
                     const Topology& topology, Index subtree_size);

}  // namespace mortree::io::detail
