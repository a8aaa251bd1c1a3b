#pragma once

#include <mortree/bvh.hpp>

#include "mpi/plan.hpp"
#include "mpi/rank_tree.hpp"

// Finding the ranks that are near each point.
//
// A rank cuts its own tree into a few thousand patches, and covers those with a few boxes. The
// boxes of all ranks make a replicated tree. For a halo, that only says who is shown which patches,
// and the patches say who gets which points.
namespace mortree::mpi::detail {

/// A rank's own Bvh, whatever its type.
struct AnyTree {
  AnyPoints points;  ///< Wrapped, and by slot.
  const Index* permutation;
  const Index* leaf_offsets;
  std::size_t leaf_count;
  Column<Index> skips, firsts;
  Index fewest;  ///< In a leaf.

  template <class T, int D, class Backend>
  static AnyTree of(const Backend& backend, const Bvh<Vec<T, D>, Backend>& tree) {
    using NodeType = Node<T, D>;
    const auto view = tree.view();
    return {AnyPoints::of(mortree::points(tree.primitives(backend))),
            view.permutation,
            view.leaf_offsets,
            tree.leaf_offsets(backend).size() - 1,
            column<Index>(view.nodes, offsetof(NodeType, skip), sizeof(NodeType)),
            column<Index>(view.nodes, offsetof(NodeType, first), sizeof(NodeType)),
            Access::storage(tree).rule().fewest};
  }

  MORTREE_HOST_DEVICE Index size_of(Index node) const { return firsts[skips[node]] - firsts[node]; }

  MORTREE_HOST_DEVICE Box3d bounds_of(const Frame& frame, Index begin, Index end) const {
    Box3d box = Box3d::empty();
    for (Index slot = begin; slot < end; ++slot)
      box = merged(box, bounds(frame.place(points[slot])));
    return box;
  }
};

/// Flags the slot where each patch ends.
struct FlagPatches {
  AnyTree tree;
  Index most;
  std::uint8_t* flags;

  MORTREE_HOST_DEVICE void flag(Index node) const {
    const Index first = tree.firsts[node];
    const Index size = tree.size_of(node);
    // A leaf that is as small as can be may have been filled up around an outlier, and its box
    // would cover other ranks whole.
    for (Index i = size <= tree.fewest ? 1 : size; i <= size; ++i) flags[first + i] = 1;
  }

  MORTREE_HOST_DEVICE void operator()(Index node) const {
    if (node == 0) {
      flags[0] = 1;
      flag(0);
    }
    if (tree.skips[node] == node + 1 || tree.size_of(node) <= most) return;
    flag(node + 1);
    flag(tree.skips[node + 1]);
  }
};

struct BoundPatches {
  AnyTree tree;
  Frame frame;
  const Index* borders;
  Index rank;
  Patch* patches;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    patches[i] = {tree.bounds_of(frame, borders[i], borders[i + 1]), rank};
  }
};

/// The points, how far each reaches, and the boxes that they may reach.
struct Routing {
  AnyTree tree;
  RankTreeView others;
  double radius;
  AnyColumn radii = {};  ///< By id. If there are any, the lesser counts.

  MORTREE_HOST_DEVICE double radius_of(Index slot) const {
    return radii.data != nullptr ? lesser(radius, radii[tree.permutation[slot]]) : radius;
  }

  MORTREE_ANY_CALLBACK
  template <class Visit>
  MORTREE_HOST_DEVICE void for_each_rank(Index slot, const Visit& visit) const {
    others.for_each_rank(bounds(others.frame.place(tree.points[slot])), radius_of(slot), visit);
  }
};

/// One leaf a thread: most are far from any other rank, and one walk shows it.
struct CountRoutes {
  Routing routing;
  Offset* counts;  ///< By slot, and zero so far.

  MORTREE_HOST_DEVICE void operator()(Index leaf) const {
    const Index begin = routing.tree.leaf_offsets[leaf];
    const Index end = routing.tree.leaf_offsets[leaf + 1];
    double radius = 0;
    for (Index slot = begin; slot < end; ++slot) radius = greater(radius, routing.radius_of(slot));
    bool is_near = false;
    const Box3d box = routing.tree.bounds_of(routing.others.frame, begin, end);
    routing.others.for_each_rank(box, radius, [&](Index) {
      is_near = true;
      return false;
    });
    for (Index slot = begin; is_near && slot < end; ++slot) {
      routing.for_each_rank(slot, [&](Index) {
        ++counts[slot];
        return true;
      });
    }
  }
};

struct ListRoutes {
  Routing routing;
  const Offset* offsets;
  Index first_slot;
  Index* ranks;
  Index* sources;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index slot = first_slot + i;
    Offset next = offsets[slot] - offsets[first_slot];
    const Offset end = offsets[slot + 1] - offsets[first_slot];
    if (next == end) return;
    routing.for_each_rank(slot, [&](Index rank) {
      ranks[next] = rank;
      sources[next] = routing.tree.permutation[slot];
      return ++next < end;
    });
  }
};

/// What a rank knows of where the points are.
struct Atlas {
  AnyTree tree;
  Frame frame;
  std::vector<Patch> patches;    ///< Its own.
  std::vector<RankNode> others;  ///< The replicated tree, without this rank.
};

template <class Backend>
Atlas make_atlas(const Backend& backend, Channel& channel, const AnyTree& tree, const Frame& frame);

/// Where each slot's routes start, and then their number. A route is a point and a rank.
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

template <class Backend>
Plan<Backend> plan_halo(const Backend& backend, const std::shared_ptr<Channel>& channel,
                        const Atlas& atlas, double radius);

}  // namespace mortree::mpi::detail
