#pragma once

#include <mortree/detail/rays/wide_tree.hpp>

// Where long thin triangles lie side by side at a slant, the upright boxes of a node's children all
// overlap. Such a node is *turned*: it also bounds each child on two axes across the triangles'
// length (after Woop, Benthin, Wald, Johnson and Tabellion 2014, "Exploiting Local Orientation
// Similarity for Efficient Ray Traversal of Hair and Fur").
//
// These bounds only add to the upright ones, so a walk is right with or without them. They lie in
// the room for nodes that the tree has left unused, and src/rays/turn_nodes.hpp finds them.
namespace mortree::detail {

/// With S the node's spacing on x, each point p of a child has, on each axis,
///
///     low S <= direction . (p - the node's origin) + offset <= high S
template <class T>
struct alignas(16) TurnedNode {
  struct Axis {
    Vec<T, 3> direction;
    T offset;
  };
  Axis axes[2];
  std::uint32_t planes[wide_children];  ///< By child, a byte each: low and high, for each axis.
};

/// By node. They follow the last node, and only those of turned nodes exist.
template <class T>
MORTREE_HOST_DEVICE const TurnedNode<T>* turned_nodes(const WideTree<T>& tree) {
  return reinterpret_cast<const TurnedNode<T>*>(tree.nodes + tree.header->node_count);
}

/// A ray on one turned axis. It meets a child's low plane q at the distance `low` + q `step`, and
/// its high plane likewise. Distances are those of WideRay.
template <class T>
struct TurnedSlab {
  T step, low, high;

  /// `offset` leads from the node's origin to the ray's, and `heading` is the ray's way in one unit
  /// of distance.
  ///
  /// Let G be the sum of the direction's magnitudes, M the offset's largest component, and L the
  /// node's longest side. A hit in the node has a depth of at most M + L. In units of
  /// eps G (M + L + |start|), its place on the axis is out by 8 for the hit itself (see
  /// `cross_triangle`), 8 for the heading, 4 for the rate and its floor, 4 for one over that, 5 for
  /// `place`, 1 for the stored direction, and 8 for the sums and the limit. The margin here is 48
  /// of M + |start|, and the planes have been moved by as much of L.
  MORTREE_HOST_DEVICE static TurnedSlab of(const typename TurnedNode<T>::Axis& axis, T spacing,
                                           const Vec<T, 3>& offset, const Vec<T, 3>& heading,
                                           T start) {
    const Vec<T, 3> size = magnitudes(axis.direction);
    const T rounding = unit_roundoff<T>() * (size.x + size.y + size.z);
    const T margin = 48 * rounding * (largest_component(offset) + std::fabs(start));
    const T place = dot(axis.direction, offset) + axis.offset;
    const T rate = dot(axis.direction, heading);
    const T slope = 1 / std::copysign(greater(std::fabs(rate), rounding), rate);
    return {spacing * slope, (-place - margin) * slope - start, (margin - place) * slope - start};
  }
};

}  // namespace mortree::detail
