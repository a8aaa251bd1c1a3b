#pragma once

#include <mortree/detail/neighbors/ball_rows.hpp>

#include "core/union_find.hpp"

// The three lone walks of clustering: is a point core, which core points does it join, and which is
// its lowest-id core neighbour?
//
// None of them needs each neighbour, so each settles whole nodes where it can. What is left to open
// are the nodes that the ball's surface cuts. Those are few unless the surface grazes dense data,
// so a walk has a budget of steps. Each walk takes any range of its system's slots, which lets many
// threads share one that has run out.
namespace mortree::detail {

/// Drops the images of a wide ball in which no point is at its nearest. A link needs only one.
template <class T, int D>
MORTREE_HOST_DEVICE void keep_nearest_images(Ball<T, D>& ball) {
  if (ball.site.system == nullptr || ball.images.size() <= 27) return;
  const StepRange<D> nearest = ball.site.images(ball.radius, /*only_nearest=*/true);
  if (nearest.is_searchable() && nearest.size() < ball.images.size()) ball.images = nearest;
}

/// The core points of a tree, and their sets.
struct Cores {
  UnionFind sets;  ///< The parent of a point that is not core is `no_id`.
  /// The slot of each node's lowest-id core point, or `no_id`. Null if every point is core.
  Index* of_node;

  MORTREE_HOST_DEVICE bool has(Index slot) const {
    return of_node == nullptr || load_relaxed(&sets.parents[slot]) != no_id;
  }
};

/// The walks of one live ball through some slots. Their answers are void once `is_spent`.
template <class T, int D>
class ClusterWalk {
 public:
  MORTREE_HOST_DEVICE ClusterWalk(const BvhView<Vec<T, D>>& tree, const Ball<T, D>& ball,
                                  const SlotRange& slots, Offset budget)
      : tree_(tree), ball_(ball), slots_(slots), left_(budget) {
    slots_.end = lesser(slots.end, tree.size());
  }

  MORTREE_HOST_DEVICE bool is_spent() const { return left_ < 0; }

  /// Whether the ball of the point in `slot` holds `wanted` points.
  ///
  /// A few are most likely in the slots beside it. Many are counted from coarse to fine, since the
  /// first bounds decide unless the answer is close.
  MORTREE_HOST_DEVICE bool holds(Index slot, Index wanted) {
    if (wanted <= 32 && count_beside(slot, wanted) >= wanted) return true;
    for (Index grain = wanted / 4;; grain /= 8) {
      const Count found = count(wanted, grain >= 48 ? grain : 0);
      if (found.sure >= wanted) return true;
      if (found.sure + found.doubtful < wanted || is_spent()) return false;
    }
  }

  struct Count {
    Offset sure = 0, doubtful = 0;
  };

  /// Counts the points in range, until `wanted` are sure. A node that lies in range is counted
  /// whole. One that is cut stays in doubt if it has at most `grain` points.
  MORTREE_HOST_DEVICE Count count(Index wanted, Index grain) {
    Count found;
    Steps<D> steps{};
    do {
      const Image<T, D> image = ball_.site.image(steps);
      const Band<T> band = image.band(ball_.radius, ball_.squared_radius);
      Index index = slots_.first_node;
      for (Node<T, D> node = tree_.nodes[index];
           node.first < slots_.end && found.sure < wanted && spend(1); node = tree_.nodes[index]) {
        const Index below = index + 1;
        index = node.skip;
        if (distance_squared(image.point, node.box) > band.high) continue;
        const Index first = greater(node.first, slots_.begin);
        const Index size = greater(0, lesser(tree_.nodes[index].first, slots_.end) - first);
        if (squared_distance_across(image.point, node.box) <= band.low) {
          found.sure += size;
        } else if (size <= grain) {
          found.doubtful += size;
        } else if (below != index) {
          index = below;
        } else if (spend(size)) {
          found.sure += count_slots(image, band, first, first + size);
        }
      }
    } while (found.sure < wanted && !is_spent() && ball_.images.advance_from_home(steps));
    return found;
  }

  /// Joins the core point in `slot` to its core neighbours in earlier slots.
  ///
  /// A clique is a node whose points are all neighbours. Its core points before `slot` get joined
  /// by their own walks. So one link into a clique is enough, and none is needed if one of those is
  /// in the group already. That keeps dense data from costing a test for each pair.
  MORTREE_HOST_DEVICE void link(Index slot, const Cores& cores) {
    // A clique that touches the ball reaches twice as far, where there may be wrapped points.
    Site<T, D> wide = ball_.site;
    wide.meets_wraps = wide.system != nullptr && wide.system->has_wraps != 0;
    wide.narrow(T(2.125) * ball_.radius);
    Steps<D> steps{};
    do {
      link_image(slot, cores, wide.image(steps), wide.meets_wraps);
    } while (!is_spent() && ball_.images.advance_from_home(steps));
  }

  /// The slot of the lowest-id core point in range, or `no_id`. A node is opened only if its own
  /// lowest would be an improvement, and is out of range.
  MORTREE_HOST_DEVICE Index lowest_core(const Cores& cores) {
    Index found = no_id;
    Index lowest_id = max_count;
    Steps<D> steps{};
    do {
      const Image<T, D> image = ball_.site.image(steps);
      const T high = image.band(ball_.radius, ball_.squared_radius).high;
      const auto take_if_near = [&](Index other) {
        if (!is_in_range(image, high, other)) return false;
        found = other;
        lowest_id = tree_.permutation[other];
        return true;
      };
      Index index = slots_.first_node;
      for (Node<T, D> node = tree_.nodes[index]; node.first < slots_.end && spend(1);
           node = tree_.nodes[index]) {
        const Index own = index;
        index = node.skip;
        if (distance_squared(image.point, node.box) > high) continue;
        const Index best = cores.of_node[own];
        if (best == no_id || tree_.permutation[best] >= lowest_id) continue;
        if (slots_.begin <= best && best < slots_.end && take_if_near(best)) continue;
        index = own + 1;
        if (index != node.skip) continue;
        const Index end = lesser(tree_.nodes[index].first, slots_.end);
        spend(end - node.first);
        for (Index other = greater(node.first, slots_.begin); other < end; ++other) {
          if (tree_.permutation[other] < lowest_id && cores.has(other)) take_if_near(other);
        }
      }
    } while (!is_spent() && ball_.images.advance_from_home(steps));
    return found;
  }

 private:
  MORTREE_HOST_DEVICE bool spend(Index steps) {
    count_work(steps);
    return (left_ -= steps) >= 0;
  }

  MORTREE_HOST_DEVICE bool is_in_range(const Image<T, D>& image, T high, Index other) const {
    const T rough = distance_squared(image.point, tree_.primitives[other]);
    return rough <= high &&
           true_squared_distance(tree_, ball_.site, image, other, rough) <= ball_.squared_radius;
  }

  MORTREE_HOST_DEVICE Index count_slots(const Image<T, D>& image, const Band<T>& band, Index first,
                                        Index end) const {
    Index sure = 0;
    Index possible = 0;
    for (Index other = first; other < end; ++other) {
      const T rough = distance_squared(image.point, tree_.primitives[other]);
      sure += rough <= band.low ? 1 : 0;
      possible += rough <= band.high ? 1 : 0;
    }
    if (sure == possible) return sure;
    Index found = 0;
    for (Index other = first; other < end; ++other) {
      found += is_in_range(image, band.high, other) ? 1 : 0;
    }
    return found;
  }

  /// Counts at home among the `width` slots on either side of `slot`.
  MORTREE_HOST_DEVICE Index count_beside(Index slot, Index width) const {
    const Image<T, D> image = ball_.site.image({});
    count_work(2 * width);
    return count_slots(image, image.band(ball_.radius, ball_.squared_radius),
                       greater(slots_.begin, slot - width),
                       slot + lesser(width, slots_.end - slot));
  }

  MORTREE_HOST_DEVICE void link_image(Index slot, const Cores& cores, const Image<T, D>& image,
                                      bool meets_wraps) {
    const Node<T, D>* nodes = tree_.nodes;
    const T high = image.band(ball_.radius, ball_.squared_radius).high;
    // A node is a clique if its diagonal is within this. If nothing was wrapped, no pair in a box
    // is farther apart than its corners, as computed. Otherwise the diagonal is a rough distance,
    // between points within two radii of the image's. So the image's margin serves, and the 3u of a
    // radius that their larger coordinates add is within what band.hpp leaves to spare. Doubling is
    // only caution.
    const T squared_diameter =
        !meets_wraps ? ball_.squared_radius : band_around(ball_.radius, 2 * image.margin).low;
    const Index slot_end = lesser(slot, slots_.end);
    Index root = slot;
    Index clique_end = 0;
    Index index = slots_.first_node;
    for (Node<T, D> node = nodes[index]; node.first < slot_end && spend(1); node = nodes[index]) {
      if (distance_squared(image.point, node.box) > high) {
        index = node.skip;
        continue;
      }
      const Index member = cores.of_node != nullptr ? cores.of_node[index] : node.first;
      if (member == no_id) {
        index = node.skip;
        continue;
      }
      if (index >= clique_end && is_clique(node, squared_diameter)) {
        clique_end = node.skip;
        root = cores.sets.find(root);
        if (member < slot && cores.sets.find(member) == root) {
          index = clique_end;
          continue;
        }
      }
      const bool in_clique = index < clique_end;
      if (++index != node.skip) continue;
      const Index end = lesser(nodes[index].first, slot_end);
      spend(end - node.first);
      for (Index other = greater(node.first, slots_.begin); other < end; ++other) {
        if (!is_in_range(image, high, other) || !cores.has(other)) continue;
        root = cores.sets.join(root, other);
        if (!in_clique) continue;
        index = clique_end;
        break;
      }
    }
  }

  MORTREE_HOST_DEVICE bool is_clique(const Node<T, D>& node, T squared_diameter) const {
    return distance_squared(node.box.min, node.box.max) <= squared_diameter &&
           slots_.begin <= node.first && tree_.nodes[node.skip].first <= slots_.end;
  }

  const BvhView<Vec<T, D>>& tree_;
  const Ball<T, D>& ball_;
  SlotRange slots_;
  Offset left_;
};

/// One of so many equal parts of a system's slots. Its walks start on the way down to its first
/// slot, at the last right child.
template <class Point>
MORTREE_HOST_DEVICE SlotRange part_of(const BvhView<Point>& tree, const SlotRange& whole,
                                      Index part, Index parts) {
  const Offset size = lesser(whole.end, tree.size()) - whole.begin;
  SlotRange slots{whole.begin + static_cast<Index>(size * part / parts),
                  whole.begin + static_cast<Index>(size * (part + 1) / parts), whole.root,
                  whole.root};
  for (Index node = whole.root; tree.nodes[node].skip != node + 1;) {
    const Index right = tree.nodes[++node].skip;
    if (tree.nodes[right].first <= slots.begin) node = slots.first_node = right;
  }
  return slots;
}

}  // namespace mortree::detail
