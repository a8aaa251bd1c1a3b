#pragma once

#include <vector>

#include "mpi/frame.hpp"

// A small tree over boxes of other ranks.
//
// Unlike a Bvh, it keeps each rank's boxes in one subtree, so a walk names each rank once without
// keeping a set: when it is done with a rank, it skips the rest of that subtree. The host builds it
// from the top down. The boxes keep the order that they come in, and each run of them is split
// where the surface area heuristic costs least, between two ranks for as long as it has several.
namespace mortree::mpi::detail {

/// A box around some points of one rank, in the frame's coordinates.
struct Patch {
  Box3d box;
  Offset rank;
};

/// Nodes lie in preorder, as a Bvh's do. A leaf is one patch.
struct RankNode {
  Box3d box;
  Index skip;  ///< The first node after this one's subtree.
  Index rank;
  Index rank_end;  ///< For a leaf, the first node after its rank's subtree.
};

struct RankTreeView {
  const RankNode* nodes;
  Index size;
  Frame frame;

  /// Calls `visit(leaf)` for the leaves that are within a widened `reach` of `box`, rank by rank.
  /// `visit` returns whether it is done with that leaf's rank.
  MORTREE_ANY_CALLBACK
  template <class Visit>
  MORTREE_HOST_DEVICE void for_each_near(const Box3d& box, double reach, const Visit& visit) const {
    for (Index index = 0; index < size;) {
      const RankNode& node = nodes[index];
      if (!frame.may_reach(box, node.box, reach)) {
        index = node.skip;
      } else if (++index == node.skip && visit(node)) {
        index = node.rank_end;
      }
    }
  }
};

/// The patches come rank by rank, each rank's in the order of its curve.
std::vector<RankNode> build_rank_tree(const std::vector<Patch>& patches);

/// At most `count` boxes that cover one rank's patches.
std::vector<Box3d> cover(const std::vector<Patch>& patches, std::size_t count);

}  // namespace mortree::mpi::detail
