#pragma once

#include <mortree/bvh.hpp>

#include "mpi/plan.hpp"
#include "mpi/rank_tree.hpp"

// Finding the ranks that are near each point.
//
// A rank cuts its own tree into a few thousand *patches*, and covers those with a few boxes. Every
// rank gets the boxes of all, and builds a tree over them. A *route* is a point and a rank that has
// a box within the point's reach. Routes may be more than are needed, but none is missed.
//
// The questions of kNN are routed by those boxes. For a halo, the boxes only say which rank is
// shown which patches, and the points are routed by the patches, which fit more tightly.
namespace mortree::mpi::detail {

/// The leaf size of the trees that are routed, so that a leaf's slots fit a 32-bit mask.
inline constexpr int routed_leaf_size = 32;

/// A rank's own Bvh, whatever its type, with leaves of at most that size.
struct AnyTree {
  AnyPoints points;  ///< The wrapped point in each slot.
  const Index* permutation;
  const Index* leaf_offsets;
  std::size_t leaf_count;
  Column<Index> skips, firsts;  ///< Those members of each node.

  template <class T, int D, class Backend>
  static AnyTree of(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree) {
    using NodeType = Node<T, D>;
    const auto view = tree.view();
    return {AnyPoints::of(mortree::points(tree.primitives(backend))),
            view.permutation,
            view.leaf_offsets,
            tree.leaf_offsets(backend).size() - 1,
            column<Index>(view.nodes, offsetof(NodeType, skip), sizeof(NodeType)),
            column<Index>(view.nodes, offsetof(NodeType, first), sizeof(NodeType))};
  }

  MORTREE_HOST_DEVICE Index size_of(Index node) const { return firsts[skips[node]] - firsts[node]; }
};

/// Flags the slot where each leaf's patch ends.
///
/// A patch is a subtree of at most `most` points. But a small subtree beside a far larger one may
/// hold an outlier, or scraps from both sides of a jump in the curve, and its box would cover other
/// ranks whole. So a node counts as at least a quarter of its parent, and a leaf that still counts
/// as too many falls apart into its points.
struct FlagPatches {
  AnyTree tree;
  Index most;
  std::uint8_t* flags;

  MORTREE_HOST_DEVICE void operator()(Index leaf) const {
    const Index first = tree.leaf_offsets[leaf];
    if (leaf == 0) flags[0] = 1;
    Index node = 0;
    Index weight = tree.size_of(0);
    while (weight > most && tree.skips[node] != node + 1) {
      const Index right = tree.skips[node + 1];
      node = tree.firsts[right] <= first ? right : node + 1;
      weight = greater(tree.size_of(node), weight / 4);
    }
    const Index end = tree.firsts[tree.skips[node]];
    for (Index slot = weight > most ? first + 1 : end; slot <= end; ++slot) flags[slot] = 1;
  }
};

struct BoundPatches {
  AnyTree tree;
  Frame frame;
  const Index* borders;
  Index rank;
  Patch* patches;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    Box3d box = Box3d::empty();
    for (Index slot = borders[i]; slot < borders[i + 1]; ++slot) {
      box = merged(box, bounds(frame.place(tree.points[slot])));
    }
    patches[i] = {box, rank};
  }
};

/// The points, how far each reaches, and the boxes that they may reach.
struct Routing {
  AnyTree tree;
  RankTreeView others;
  double radius;
  AnyColumn radii = {};  ///< If given, a point reaches the lesser of `radius` and `radii[id]`.

  /// Calls `emit(slot, rank)` once for each rank that may have a point near a slot's. The slots,
  /// which are of one leaf, share a walk; for most leaves it meets nothing.
  MORTREE_ANY_CALLBACK
  template <class Emit>
  MORTREE_HOST_DEVICE void for_each_route(Index begin, Index end, const Emit& emit) const {
    const Frame& frame = others.frame;
    Vec3d places[routed_leaf_size];
    double reaches[routed_leaf_size];
    Box3d box = Box3d::empty();
    double widest = 0;
    for (Index i = 0; i < end - begin; ++i) {
      places[i] = frame.place(tree.points[begin + i]);
      reaches[i] = frame.widened(
          radii.data != nullptr ? lesser(radius, radii[tree.permutation[begin + i]]) : radius);
      box = merged(box, bounds(places[i]));
      widest = greater(widest, reaches[i]);
    }

    Index rank = no_id;
    std::uint32_t waiting = 0;
    others.for_each_near(box, widest, [&](const RankNode& leaf) {
      if (leaf.rank != rank) waiting = ~0U >> (32 - (end - begin));
      rank = leaf.rank;
      for (std::uint32_t rest = waiting; rest != 0; rest &= rest - 1) {
        const int i = lowest_bit(rest);
        if (!frame.may_reach(bounds(places[i]), leaf.box, reaches[i])) continue;
        waiting &= ~(1U << i);
        emit(begin + i, rank);
      }
      return waiting == 0;
    });
  }
};

struct CountRoutes {
  Routing routing;
  Offset* counts;  ///< The routes of each slot. They must start as zero.

  MORTREE_HOST_DEVICE void operator()(Index leaf) const {
    routing.for_each_route(routing.tree.leaf_offsets[leaf], routing.tree.leaf_offsets[leaf + 1],
                           [&](Index slot, Index /*rank*/) { ++counts[slot]; });
  }
};

/// Writes the routes of the slots from `first` up to `last`.
struct ListRoutes {
  Routing routing;
  const Offset* offsets;
  Index first, last;
  Index* ranks;
  Index* sources;

  MORTREE_HOST_DEVICE void operator()(Index leaf) const {
    const Index begin = greater(first, routing.tree.leaf_offsets[leaf]);
    const Index end = lesser(last, routing.tree.leaf_offsets[leaf + 1]);
    if (begin >= end || offsets[begin] == offsets[end]) return;
    Index written[routed_leaf_size] = {};
    routing.for_each_route(begin, end, [&](Index slot, Index rank) {
      const Offset route = offsets[slot] - offsets[first] + written[slot - begin]++;
      ranks[route] = rank;
      sources[route] = routing.tree.permutation[slot];
    });
  }
};

/// What a rank knows of where the points are.
struct Atlas {
  AnyTree tree;
  Frame frame;
  std::vector<Patch> patches;    ///< This rank's own patches.
  std::vector<RankNode> others;  ///< The tree over the boxes of the other ranks.
};

template <class Backend>
Atlas make_atlas(const Backend& backend, Channel& channel, const AnyTree& tree, const Frame& frame);

/// Where each slot's routes start, and then their number.
template <class Backend>
Buffer<Offset, Backend> count_routes(const Backend& backend, const Routing& routing);

template <class Backend>
struct Routes {
  Buffer<Index, Backend> ranks, sources;
};

/// The `count` routes of the slots from `begin` up to `end`.
template <class Backend>
Routes<Backend> list_routes(const Backend& backend, const Routing& routing, const Offset* offsets,
                            std::size_t begin, std::size_t end, std::size_t count);

/// The plan that takes each point to the ranks that may have one within `radius` of it.
template <class Backend>
Plan<Backend> plan_halo(const Backend& backend, const std::shared_ptr<Channel>& channel,
                        const Atlas& atlas, double radius);

}  // namespace mortree::mpi::detail
