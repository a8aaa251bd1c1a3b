#pragma once

#include <mortree/traverse.hpp>

#include "rays/parts.hpp"

// The stage that Quality::high adds: a better binary tree, clustered from the bottom up (after
// Benthin et al. 2024, "H-PLOC: Hierarchical Parallel Locally-Ordered Clustering for Bounding
// Volume Hierarchy Construction").
//
// A *cluster* is a finished subtree. Each leaf of the radix tree starts with a list of one for each
// reference. Each node joins its children's lists, and merges mutual nearest neighbours, by the
// area of their union, until the list is short again. The root goes on until one is left. The least
// pair in a list is always mutual, so each round merges some.
//
// A merge also works out the cheapest way to cut its subtree into wide nodes (Ylitie, Karras and
// Laine 2017). A list depends only on the two below it, so the tree is the same on every run. The
// back ends climb the radix tree in pipeline.cpp and clusters.cuh.
namespace mortree::detail {

/// The longest list that a node hands up, and so the radix tree's leaf size.
inline constexpr int most_clusters = 16;

/// How far along its list a cluster looks. Looking farther gives no better trees.
inline constexpr int cluster_reach = 6;

/// A subtree of a binary tree: an index, and in the low two bits its number of references, with 3
/// for three and more. As a child of a wide node, size 3 is a node, size 1 or 2 is that many slots,
/// and size 0 is no child.
struct Subtree {
  std::uint32_t bits;

  MORTREE_HOST_DEVICE static Subtree of(Index index, Index size) {
    return {static_cast<std::uint32_t>(index) << 2 | static_cast<std::uint32_t>(lesser(size, 3))};
  }
  MORTREE_HOST_DEVICE Index index() const { return static_cast<Index>(bits >> 2); }
  MORTREE_HOST_DEVICE int size() const { return static_cast<int>(bits & 3); }
};

/// `as_children[i]` is the least cost of a subtree as i + 1 children of a wide node, or infinity if
/// it has too few references. A cost is a sum of the areas of what a ray would test, nodes and
/// primitives alike. The area of each reference's own box, which any tree pays, is left out.
struct Costs {
  float as_children[wide_children - 1];
};

/// A node of the tree of clusters.
template <class T>
struct alignas(16) BinaryNode {
  Subtree left, right;
  /// Bits 3i to 3i + 2, for i from 2 to 8: how many children come from `left` when this subtree is
  /// cut into i. Bits 0 to 3: how many children it has as a wide node, which is as many as it can.
  std::uint32_t shares;
  Costs costs;
  Box<T, 3> box;
};

/// What a list in memory keeps of a cluster. `first` is the radix slot of its first reference. A
/// merge keeps the left cluster's, and uses the right one's as the index of the new node, so nodes
/// are numbered without atomics.
struct alignas(8) ClusterName {
  Subtree subtree;
  Index first;
};

/// A cluster in a list that is being merged.
template <class T>
struct Cluster {
  Box<T, 3> box;
  Costs costs;
  Subtree subtree;
  Index first;
};

/// The key of the clusters at `lower` and `lower + gap` in a list, where a lesser key is nearer. It
/// is their union's area, with the gap and one more bit in place of the last six. That bit
/// alternates along the list, so that a run of equal boxes pairs off, and it tells a cluster's two
/// pairs of one gap apart.
template <class T>
MORTREE_HOST_DEVICE BitsOf<T> pair_key(T area, int lower, int gap) {
  const auto tie_break = static_cast<BitsOf<T>>((gap - 1) << 1 | (lower / gap & 1));
  return (same_bits<BitsOf<T>>(std::fabs(area)) & ~BitsOf<T>{63}) | tie_break;
}

/// The position of the other cluster in the pair that has this key.
template <class Key>
MORTREE_HOST_DEVICE int partner_in(Key key, int own) {
  const int gap = static_cast<int>(key >> 1 & 31) + 1;
  return (own / gap & 1) == static_cast<int>(key & 1) ? own + gap : own - gap;
}

template <class T>
struct ClusterJob {
  BvhView<Box<T, 3>> radix;
  BinaryNode<T>* nodes;
  ClusterName* lists;  ///< A radix node's list starts at its first slot. The root's has length one.
  Index* parents;      ///< By radix node.
  Index* arrivals;     ///< By radix node: the length of the list of the child that came first.

  /// The cluster of one reference.
  MORTREE_HOST_DEVICE Cluster<T> single(Index slot) const {
    Cluster<T> cluster{radix.primitives[slot], {}, Subtree::of(slot, 1), slot};
    MORTREE_UNROLL
    for (int i = 1; i < wide_children - 1; ++i) cluster.costs.as_children[i] = infinity<float>();
    return cluster;
  }

  MORTREE_HOST_DEVICE Cluster<T> named(const ClusterName& name) const {
    if (name.subtree.size() == 1) return single(name.first);
    const BinaryNode<T> node = nodes[name.subtree.index()];
    return {node.box, node.costs, name.subtree, name.first};
  }

  /// The factor that makes areas shares of the root's, so that they can be added up as floats.
  MORTREE_HOST_DEVICE T area_scale() const {
    return 1 / greater(half_area(radix.nodes[0].box), T(sizeof(T) == 4 ? 1e-30 : 1e-300));
  }

  /// Writes the node over two clusters, with the best share for each number of children.
  MORTREE_HOST_DEVICE Cluster<T> merge(const Cluster<T>& left, const Cluster<T>& right,
                                       T scale) const {
    BinaryNode<T> node{left.subtree, right.subtree, 0, {}, merged(left.box, right.box)};
    std::uint32_t most_children = 2;
    float below = 0;  // The cost of `most_children` children.
    MORTREE_UNROLL
    for (int children = 2; children <= wide_children; ++children) {
      float least = infinity<float>();
      int best = 1;
      MORTREE_UNROLL
      for (int share = 1; share < children; ++share) {
        const float cost =
            left.costs.as_children[share - 1] + right.costs.as_children[children - share - 1];
        best = cost < least ? share : best;
        least = lesser(least, cost);
      }
      node.shares |= static_cast<std::uint32_t>(best) << 3 * children;
      if (children < wide_children) node.costs.as_children[children - 1] = least;
      most_children =
          least < infinity<float>() ? static_cast<std::uint32_t>(children) : most_children;
      below = least < infinity<float>() ? least : below;
    }
    node.shares |= most_children;

    const auto area = [&](const Box<T, 3>& box) {
      return static_cast<float>(half_area(box) * scale);
    };
    const int size = left.subtree.size() + right.subtree.size();
    // As one child, a pair is two slots behind one box, and anything larger is a wide node.
    node.costs.as_children[0] =
        size == 2 ? 2 * area(node.box) - area(left.box) - area(right.box) : area(node.box) + below;
    nodes[right.first] = node;
    return {node.box, node.costs, Subtree::of(right.first, size), left.first};
  }
};

/// Gives the radix tree the parent links that the climb needs, and clears its arrivals.
template <class T>
struct LinkRadixNodes {
  ClusterJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index node) const {
    const auto* nodes = job.radix.nodes;
    if (node >= nodes[0].skip || nodes[node].skip == node + 1) return;
    job.arrivals[node] = 0;
    job.parents[node + 1] = job.parents[nodes[node + 1].skip] = node;
  }
};

}  // namespace mortree::detail
