#pragma once

#include <mortree/atomic.hpp>

namespace mortree::detail {

/// Disjoint sets that any number of threads may join at once. A parent is never above its child,
/// so there are no cycles, a stale parent is still an ancestor, and each root is its set's least
/// member whatever the order of the joins.
struct UnionFind {
  Index* parents;

  /// The root of a member's set. It shortens the path on the way.
  MORTREE_HOST_DEVICE Index find(Index member) const {
    Index parent = load_relaxed(&parents[member]);
    while (parent != member) {
      const Index grandparent = load_relaxed(&parents[parent]);
      if (grandparent != parent) store_relaxed(&parents[member], grandparent);
      member = parent;
      parent = grandparent;
    }
    return member;
  }

  /// One step of a join, for lanes that take their steps together. It is done once `a` is `b`.
  MORTREE_HOST_DEVICE void approach(Index& a, Index& b) const {
    const Index high = a < b ? b : a;
    b = a < b ? a : b;
    // Only the higher must be a root: it is its set's least, so the lower is in another set.
    const Index parent = compare_exchange(parents[high], high, b);
    a = parent == high ? b : load_relaxed(&parents[parent]);
    if (parent != high && a != parent) store_relaxed(&parents[high], a);
  }

  /// Returns the joined set's root, as of some moment during the call.
  MORTREE_HOST_DEVICE Index join(Index a, Index b) const {
    while (true) {
      a = find(a);
      b = find(b);
      const Index low = a < b ? a : b;
      const Index high = a < b ? b : a;
      if (low == high || compare_exchange(parents[high], high, low) == high) return low;
    }
  }
};

}  // namespace mortree::detail
