#pragma once

#include <mortree/traverse.hpp>

#include "rays/parts.hpp"

// The quality pass, after Benthin et al. 2024, "H-PLOC: Hierarchical Parallel Locally-Ordered
// Clustering for Bounding Volume Hierarchy Construction". Each node of the radix tree joins its
// children's lists of clusters, and merges mutual nearest neighbours until the list is short again.
// A merge also works out how its subtree is best cut into wide nodes (Ylitie et al. 2017).
namespace mortree::detail {

/// The longest list that a node hands up, and so the radix tree's leaf size.
inline constexpr int most_clusters = 16;

/// How far along its list a cluster looks. Looking farther gives no better trees.
inline constexpr int cluster_reach = 6;

/// A subtree of a binary tree: an index, and in two bits its size, with 3 for three and more.
/// Zero is none.
struct Subtree {
  std::uint32_t bits;

  MORTREE_HOST_DEVICE static Subtree of(Index index, Index size) {
    return {static_cast<std::uint32_t>(index) << 2 | static_cast<std::uint32_t>(lesser(size, 3))};
  }
  MORTREE_HOST_DEVICE Index index() const { return static_cast<Index>(bits >> 2); }
  MORTREE_HOST_DEVICE int size() const { return static_cast<int>(bits & 3); }
};

/// [i] is the least cost of a subtree as i + 1 children of a wide node, or infinity if it has too
/// few references. A node and a primitive cost the same to test, and what a box for each
/// reference would cost anyway is left out.
struct Costs {
  float as_children[wide_children - 1];
};

template <class T>
struct alignas(16) BinaryNode {
  Subtree left, right;
  /// Bits 3i to 3i + 2: of i children, those that go to the left. Bits 0 to 3: how many it has as
  /// a wide node.
  std::uint32_t shares;
  Costs costs;
  Box<T, 3> box;
};

/// A cluster is known by its first reference. A merge puts its node at the one that this frees,
/// so nodes are numbered without atomics.
struct alignas(8) ClusterName {
  Subtree subtree;
  Index first;
};

template <class T>
struct Cluster {
  Box<T, 3> box;
  Costs costs;
  Subtree subtree;
  Index first;
};

/// Orders the pairs that a cluster is in: by area, then by gap, then so that equal boxes pair off.
template <class T>
MORTREE_HOST_DEVICE BitsOf<T> pair_key(T area, int lower, int gap) {
  const auto tie_break = static_cast<BitsOf<T>>((gap - 1) << 1 | (lower / gap & 1));
  return (same_bits<BitsOf<T>>(std::fabs(area)) & ~BitsOf<T>{63}) | tie_break;
}

template <class Key>
MORTREE_HOST_DEVICE int partner_in(Key key, int own) {
  const int gap = static_cast<int>(key >> 1 & 31) + 1;
  return (own / gap & 1) == static_cast<int>(key & 1) ? own + gap : own - gap;
}

template <class T>
struct ClusterJob {
  BvhView<Box<T, 3>> radix;
  BinaryNode<T>* nodes;
  ClusterName* lists;  ///< A radix node's list starts at its first slot, and the root's has one.
  Index* parents;
  Index* arrivals;  ///< By radix node: the length of the list of the child that came first.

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

  /// Makes areas small enough to be added up as floats.
  MORTREE_HOST_DEVICE T area_scale() const {
    return 1 / greater(half_area(radix.nodes[0].box), T(sizeof(T) == 4 ? 1e-30 : 1e-300));
  }

  MORTREE_HOST_DEVICE Cluster<T> merge(const Cluster<T>& left, const Cluster<T>& right,
                                       T scale) const {
    BinaryNode<T> node{left.subtree, right.subtree, 0, {}, merged(left.box, right.box)};
    std::uint32_t most_children = 2;
    float below = 0;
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
    node.costs.as_children[0] =
        size == 2 ? 2 * area(node.box) - area(left.box) - area(right.box) : area(node.box) + below;
    nodes[right.first] = node;
    return {node.box, node.costs, Subtree::of(right.first, size), left.first};
  }
};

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
