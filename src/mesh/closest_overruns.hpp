#pragma once

#include "mesh/closest.hpp"
#include "mesh/overruns.hpp"

// The closest points of the queries that have overrun their first walk (overruns.hpp).
//
// An oriented box prunes slivers, and curved surfaces that are seen from near their centre. Where
// the hub of a fan is nearest, or a pile of copies, all its triangles tie, and only the one with
// the least id is tried. All that prunes is a bound on the distance as it is computed, so the
// answer is still that of a loop over all triangles.
namespace mortree::detail {

/// A lower bound on the squared distance to the triangles in a box, as it is computed.
///
/// With S the offset's size plus the box's reach, `foot_on_triangle` is short by at most
/// 35 eps S + 46 eps S. The frame stretches by 18 eps, and the rounding here adds 8. Lowering each
/// gap by 128 eps S lowers their length by at least that.
template <class T>
MORTREE_HOST_DEVICE T at_least(const Vec<T, 3>& point, const OrientedBox<T>& box) {
  const Vec<T, 3> offset = point - box.center;
  const Vec<T, 3> turned = box.frame(offset);
  const T margin = 128 * unit_roundoff<T>() * (sum_of_magnitudes(offset) + box.reach());
  const Vec<T, 3> gap{greater(T(0), std::fabs(turned.x) - box.half.x - margin),
                      greater(T(0), std::fabs(turned.y) - box.half.y - margin),
                      greater(T(0), std::fabs(turned.z) - box.half.z - margin)};
  return dot(gap, gap) - underflow_margin<T>();
}

template <class T>
struct ClosestShare {
  NearestTriangle<T> nearest;
  bool has_finished;

  MORTREE_HOST_DEVICE void add(const ClosestShare& other) {
    nearest.offer(other.nearest);
    has_finished &= other.has_finished;
  }
};

template <class T>
struct ClosestOverrun {
  Index row;
  T limit;  ///< A squared distance within which the answer lies, if there is one.

  MORTREE_HOST_DEVICE ClosestOverrun passed_on(const ClosestShare<T>& found) const {
    return {row, found.nearest.squared_distance};
  }
};

/// A job of phases.hpp.
template <class T, class Memory>
struct FinishClosest {
  using Lists = Overruns<ClosestOverrun<T>, ClosestShare<T>>;

  ClosestJob<T, Memory> job;
  Lists overruns;
  Hulls<T> hulls;

  static FinishClosest laid_out(Arena& arena, const ClosestJob<T, Memory>& job, Index threads) {
    const std::size_t capacity = job.queries.size() >= 16 ? job.triangles : 0;
    return {job,
            {arena, job.queries.size(), job.triangles, threads},
            {arena, job.tree.primitives, job.tree.permutation, job.tree.header, capacity}};
  }

  MORTREE_ANY_CALLBACK
  template <class Phases>
  MORTREE_HOST_DEVICE void operator()(Phases& phases) const {
    overruns.finish(
        phases, job.tree.size(), hulls,
        [&](const ClosestOverrun<T>& entry, const SlotRange& slots, bool has_hulls, Index budget) {
          const Vec<T, 3> point = job.queries.points[entry.row];
          ClosestShare<T> found{{entry.limit}, false};
          found.has_finished = has_hulls ? walk_hulls(point, slots, budget, found.nearest)
                                         : walk_nodes(point, slots, budget, found.nearest);
          return found;
        },
        [&](const ClosestOverrun<T>& entry, const ClosestShare<T>& found) {
          job.write(entry.row, job.queries.points[entry.row], found.nearest);
        });
  }

 private:
  // Both walks return whether they have finished within the budget.

  MORTREE_HOST_DEVICE bool walk_nodes(const Vec<T, 3>& point, const SlotRange& slots, Index budget,
                                      NearestTriangle<T>& nearest) const {
    const Node<T, 3>* nodes = job.tree.nodes;
    find_nearest_triangle(job.tree, point, nearest, [&](Index node) {
      if (budget != unlimited_steps) --budget;
      if (budget < 0) return false;
      return nodes[node].first < slots.end && nodes[nodes[node].skip].first > slots.begin;
    });
    return budget >= 0;
  }

  MORTREE_HOST_DEVICE bool walk_hulls(const Vec<T, 3>& point, const SlotRange& slots, Index budget,
                                      NearestTriangle<T>& nearest) const {
    struct Candidate {
      Runs runs;
      T bound;
    };
    const auto candidate = [&](const Runs& runs) {
      return Candidate{runs, bound_for(point, hulls[runs], nearest)};
    };
    Candidate stack[32];
    int depth = 0;
    stack[depth++] = candidate(Runs::around(slots));
    while (depth > 0) {
      const Candidate at = stack[--depth];
      if (at.bound > nearest.squared_distance || at.bound == infinity<T>()) continue;
      if (budget != unlimited_steps) budget -= 4;
      if (budget < 0) return false;
      if (at.runs.is_leaf()) {
        const Index first = at.runs.first * Runs::length;
        const Index end = first + lesser(Index{Runs::length}, slots.end - first);
        count_work(end - first);
        for (Index slot = first; slot < end; ++slot) nearest.try_slot(job.tree, point, slot);
      } else {
        const Candidate left = candidate({at.runs.first, at.runs.middle()});
        const Candidate right = candidate({at.runs.middle(), at.runs.end});
        stack[depth++] = right.bound < left.bound ? left : right;
        stack[depth++] = right.bound < left.bound ? right : left;
      }
    }
    return true;
  }

  /// A lower bound on the squared distance to a hull's triangles, or infinity if none can win.
  MORTREE_HOST_DEVICE T bound_for(const Vec<T, 3>& point, const Hull<T>& hull,
                                  NearestTriangle<T>& nearest) const {
    count_work();
    T bound = distance_squared(point, hull.upright);
    if (bound > nearest.squared_distance) return bound;
    bound = greater(bound, at_least(point, hull.oriented));
    if (bound > nearest.squared_distance) return bound;
    if (hull.fans.count > 0) {
      const T reach = sum_of_magnitudes(hull.upright.max - hull.upright.min);
      T to_hubs = hull.fans.fans[0].at_least(point, reach);
      if (hull.fans.count > 1) to_hubs = lesser(to_hubs, hull.fans.fans[1].at_least(point, reach));
      bound = greater(bound, to_hubs);
    }
    if (!hull.are_copies && bound != nearest.squared_distance) return bound;
    // Nothing here is nearer than the best, so if the least id does not lose, nothing else can win.
    if (hull.are_copies || hull.least_id < nearest.id)
      nearest.try_slot(job.tree, point, hull.least_slot);
    return hull.are_copies || hull.least_id >= nearest.id ? infinity<T>() : bound;
  }
};

}  // namespace mortree::detail
