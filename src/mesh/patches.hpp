#pragma once

#include <mortree/detail/core/loops.hpp>
#include <mortree/solid.hpp>

#include "core/union_find.hpp"

// Cuts a mesh into *patches*: sets of triangles that are joined across edges where exactly two
// meet. Within a patch, the winding of one triangle settles that of all.
//
// Corners are matched by position, through hash tables of triangles and of edges. Copies of one
// triangle, in either winding, count once: the one in the lowest slot, the *first copy*, stands for
// all. Union-find then joins *sides*, where slot s has the front 2 s and the back 2 s + 1. A set's
// root is its lowest side. So the root of a triangle's front tells both the patch, by its first
// triangle, and whether the two are wound alike. Nothing depends on the order in which threads
// arrive.
namespace mortree::detail {

/// An entry of the table of triangles: the copies of one. It is empty while `first` is `no_id`.
struct TwinEntry {
  Index first;
  Index copies;
  Index balance;  ///< The copies that are wound as the sorted corners are, less the others.
};

/// An entry of the table of edges: the first copies that meet at one. Corner k of slot s, and the
/// edge that starts there, have the *name* 3 s + k.
struct EdgeEntry {
  Index one, other;  ///< Two of the edge's names. The entry is empty while `one` is `no_id`.
  /// The number of triangles, and in the top bit whether that is odd with copies counted.
  std::uint32_t tally;
};

/// A patch's counts, which are kept at the slot of its first triangle.
struct Patch {
  Index size;   ///< Its first copies.
  Index votes;  ///< Triangles wound as the first is, less the others, with copies counted.
  Index shell;  ///< The index of its Shell, or `no_id` if it is too small to enclose anything.
};

/// What the stages of a repair share, in the back end's memory.
struct RepairPlan {
  // How many items the stages have. All are zero if no repair is due, which turns the stages off.
  Index triangles, runs, edge_entries;
  Index shells, probes;

  Index has_border;
  Index loose_sign;    ///< -1 if the loose patches turn round, and otherwise 1.
  int thinnest_axis;   ///< Lines along the mesh's thinnest axis tend to cross the fewest triangles.
  double per_quantum;  ///< One over the spacing of the grid on which corners are matched.
  Vec3d center;        ///< The centre of the mesh's bounds.
  double per_unit;     ///< One over their longest side.
};

/// A *run* is so many consecutive slots. They are mostly of one patch, so a thread adds them up
/// before it turns to atomics.
inline constexpr Index repair_run = 32;

/// A position in whole quanta. Corners match if these are equal.
using Corner = Vec<std::int64_t, 3>;

MORTREE_HOST_DEVICE inline bool is_before(const Corner& a, const Corner& b) {
  return a.x != b.x ? a.x < b.x : (a.y != b.y ? a.y < b.y : a.z < b.z);
}

/// A triangle's or an edge's corners in sorted order.
template <int N>
struct SortedCorners {
  Corner corners[static_cast<unsigned>(N)];
  Index sign = 1;  ///< -1 if sorting has turned the winding or the direction round.

  MORTREE_HOST_DEVICE void order(int low, int high) {
    if (!is_before(corners[high], corners[low])) return;
    const Corner lower = corners[high];
    corners[high] = corners[low];
    corners[low] = lower;
    sign = -sign;
  }

  MORTREE_HOST_DEVICE bool operator==(const SortedCorners& other) const {
    bool is_same = true;
    for (int k = 0; k < N; ++k) is_same &= corners[k] == other.corners[k];
    return is_same;
  }

  /// The entry at which probing for these corners starts, in a table of this size.
  MORTREE_HOST_DEVICE Index home(Index size) const {
    std::uint64_t hash = 0;
    for (const Corner& corner : corners) {
      for (int axis = 0; axis < 3; ++axis) {
        hash = (hash + static_cast<std::uint64_t>(corner[axis])) * 0x9E3779B97F4A7C15;
        hash ^= hash >> 32;
      }
    }
    return static_cast<Index>(
        (hash * 0xBF58476D1CE4E5B9 >> 32) * static_cast<std::uint64_t>(size) >> 32);
  }
};

template <class T>
struct PatchJob {
  BvhView<Triangle<T, 3>> tree;
  RepairPlan* plan;
  TwinEntry* twins;  ///< Two for each triangle.
  EdgeEntry* edges;  ///< Four for each triangle.
  Index* twin_of;    ///< By slot: its entry in `twins`, or `no_id` if two corners are the same.
  Index* sides;      ///< The union-find's parents, two for each triangle.
  Index* roots;      ///< By slot: the root of its front, once the patches have been counted.
  Patch* patches;

  MORTREE_HOST_DEVICE Corner corner(Index slot, int k) const {
    const Triangle<T, 3>& triangle = tree.primitives[slot];
    const Vec<T, 3> point = k == 0 ? triangle.a : (k == 1 ? triangle.b : triangle.c);
    Corner welded{};
    for (int axis = 0; axis < 3; ++axis) {
      // A failed refit may have left anything here.
      const double quanta = point[axis] * plan->per_quantum;
      welded[axis] = std::fabs(quanta) < 0x1p62 ? static_cast<std::int64_t>(std::rint(quanta)) : 0;
    }
    return welded;
  }

  MORTREE_HOST_DEVICE SortedCorners<3> face(Index slot) const {
    SortedCorners<3> sorted{{corner(slot, 0), corner(slot, 1), corner(slot, 2)}};
    sorted.order(0, 1);
    sorted.order(1, 2);
    sorted.order(0, 1);
    return sorted;
  }

  MORTREE_HOST_DEVICE SortedCorners<2> edge(Index name) const {
    SortedCorners<2> sorted{{corner(name / 3, name % 3), corner(name / 3, (name + 1) % 3)}};
    sorted.order(0, 1);
    return sorted;
  }

  /// The slot of the copy that stands for this one.
  MORTREE_HOST_DEVICE Index first_copy(Index slot) const {
    return twin_of[slot] == no_id ? slot : twins[twin_of[slot]].first;
  }

  /// The patch that a first copy is in.
  MORTREE_HOST_DEVICE const Patch& patch_of(Index slot) const { return patches[roots[slot] / 2]; }

  /// 1 if a first copy is wound as most of its patch is, and otherwise -1.
  MORTREE_HOST_DEVICE int agreement(Index slot) const {
    const Index side = roots[slot];
    return (side % 2 == 0) == (patches[side / 2].votes >= 0) ? 1 : -1;
  }

  /// Calls `visit(slot)` for one run.
  template <class Visit>
  MORTREE_HOST_DEVICE void for_run(Index run, const Visit& visit) const {
    const Index end = lesser(plan->triangles, (run + 1) * repair_run);
    for (Index slot = run * repair_run; slot < end; ++slot) visit(slot);
  }
};

template <class T>
struct ClearTables {
  PatchJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    for (Index k = 2 * slot; k < 2 * slot + 2; ++k) {
      job.twins[k] = {no_id, 0, 0};
      job.sides[k] = k;
    }
    for (Index k = 4 * slot; k < 4 * slot + 4; ++k) job.edges[k] = {no_id, no_id, 0};
    job.patches[slot] = {0, 0, no_id};
  }
};

/// Enters a triangle in the table of triangles, by linear probing.
template <class T>
struct EnterTriangle {
  PatchJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    const SortedCorners<3> face = job.face(slot);
    job.twin_of[slot] = no_id;
    if (face.corners[0] == face.corners[1] || face.corners[1] == face.corners[2]) return;
    const Index size = 2 * job.plan->triangles;
    Index at = face.home(size);
    for (;; at = at + 1 < size ? at + 1 : 0) {
      const Index holder = compare_exchange(job.twins[at].first, no_id, slot);
      if (holder == no_id || job.face(holder) == face) break;
    }
    lower_to(&job.twins[at].first, slot);
    fetch_add(job.twins[at].copies, 1);
    fetch_add(job.twins[at].balance, face.sign);
    job.twin_of[slot] = at;
  }
};

/// Enters a first copy's three edges in the table of edges.
template <class T>
struct EnterEdges {
  PatchJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index slot) const {
    if (job.twin_of[slot] == no_id || job.first_copy(slot) != slot) return;
    const auto copies = static_cast<std::uint32_t>(job.twins[job.twin_of[slot]].copies);
    const Index size = job.plan->edge_entries;
    for (Index name = 3 * slot; name < 3 * slot + 3; ++name) {
      const SortedCorners<2> edge = job.edge(name);
      Index at = edge.home(size);
      for (;; at = at + 1 < size ? at + 1 : 0) {
        const Index holder = compare_exchange(job.edges[at].one, no_id, name);
        if (holder == no_id) break;
        if (!(job.edge(holder) == edge)) continue;
        store_relaxed(&job.edges[at].other, name);
        break;
      }
      fetch_add(job.edges[at].tally, 1 + (copies << 31));
    }
  }
};

/// Joins the sides of two triangles that are alone at an edge, and notes an edge that is a border.
template <class T>
struct JoinAcrossEdge {
  PatchJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index at) const {
    const EdgeEntry entry = job.edges[at];
    const std::uint32_t count = entry.tally & 0x7FFFFFFF;
    // Two solids that share a wall have three triangles at its rim, and four with the copies.
    if (count == 1 || (count % 2 == 1 && entry.tally >> 31 == 1)) {
      raise_to(&job.plan->has_border, 1);
    }
    if (count != 2) return;
    // Neighbours that are wound alike run along their edge in opposite directions.
    const Index against = job.edge(entry.one).sign == job.edge(entry.other).sign ? 1 : 0;
    const UnionFind sets{job.sides};
    sets.join(2 * (entry.one / 3), 2 * (entry.other / 3) + against);
    sets.join(2 * (entry.one / 3) + 1, 2 * (entry.other / 3) + 1 - against);
  }
};

/// Finds the roots of a run's triangles, and adds them to their patches' sizes and votes.
template <class T>
struct CountPatches {
  PatchJob<T> job;

  MORTREE_HOST_DEVICE void operator()(Index run) const {
    Index root = no_id, size = 0, votes = 0;
    const auto flush = [&] {
      if (root == no_id) return;
      fetch_add(job.patches[root].size, size);
      fetch_add(job.patches[root].votes, votes);
      size = votes = 0;
    };
    job.for_run(run, [&](Index slot) {
      const Index side = job.roots[slot] = UnionFind{job.sides}.find(2 * slot);
      if (job.twin_of[slot] == no_id || job.first_copy(slot) != slot) return;
      if (side / 2 != root) flush();
      root = side / 2;
      const TwinEntry& twin = job.twins[job.twin_of[slot]];
      const Index own_votes = twin.copies == 1 ? 1 : twin.balance * job.face(slot).sign;
      ++size;
      votes += side % 2 == 0 ? own_votes : -own_votes;
    });
    flush();
  }
};

}  // namespace mortree::detail
