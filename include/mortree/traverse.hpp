#pragma once

#include <type_traits>

#include <mortree/view.hpp>

// The two walks that every query is built on. They run in a kernel or on the host, wherever the
// view's memory is, and are right at any depth.
namespace mortree {

/// What a callback may return. One that returns nothing proceeds.
enum class Walk { proceed, stop };

namespace detail {

MORTREE_ANY_CALLBACK
template <class Callback, class... Arguments>
MORTREE_HOST_DEVICE Walk call(Callback& callback, const Arguments&... arguments) {
  if constexpr (std::is_void_v<decltype(callback(arguments...))>) {
    callback(arguments...);
    return Walk::proceed;
  } else {
    return callback(arguments...);
  }
}

/// `traverse` within one system, with `visit(slot)`.
MORTREE_ANY_CALLBACK
template <class Primitive, class Enter, class Visit>
MORTREE_HOST_DEVICE Walk walk_slots(const BvhView<Primitive>& tree, const SlotRange& slots,
                                    Enter&& enter, Visit&& visit) {
  const Index end = lesser(slots.end, tree.size());
  for (Index index = slots.first_node;;) {
    const auto node = tree.nodes[index];
    if (node.first >= end) return Walk::proceed;
    if (!enter(index, node.box)) {
      index = node.skip;
    } else if (++index == node.skip) {
      const Index last = lesser(tree.nodes[index].first, end);
      for (Index slot = greater(node.first, slots.begin); slot < last; ++slot) {
        if (call(visit, slot) == Walk::stop) return Walk::stop;
      }
    }
  }
}

/// `traverse_nearest_first` over all the systems.
MORTREE_ANY_CALLBACK
template <class Primitive, class Distance, class Visit>
MORTREE_HOST_DEVICE void walk_nearest_first(const BvhView<Primitive>& tree,
                                            const typename Primitive::Scalar& limit,
                                            Distance&& distance, Visit&& visit) {
  using T = typename Primitive::Scalar;
  struct Candidate {
    Index node;
    T distance;
  };
  constexpr int stack_size = 32;
  Candidate stack[stack_size];
  int depth = 0;
  if (tree.node_count() == 0) return;

  // While the stack is full, the subtree that ends here is walked along its skip links.
  Index stackless_end = 0;
  Candidate current{0, distance(Index{0}, tree.nodes[0].box)};
  while (true) {
    Index next = tree.nodes[current.node].skip;
    if (current.distance <= limit && current.distance < infinity<T>()) {
      const Index left = current.node + 1;
      if (next == left) {
        const Index last = tree.nodes[next].first;
        for (Index slot = tree.nodes[current.node].first; slot < last; ++slot) {
          if (call(visit, tree.permutation[slot], tree.primitives[slot]) == Walk::stop) {
            return;
          }
        }
      } else if (depth == stack_size) {
        if (stackless_end == 0) stackless_end = next;
        next = left;
      } else {
        const auto left_node = tree.nodes[left];
        const Candidate first{left, distance(left, left_node.box)};
        const Candidate second{left_node.skip,
                               distance(left_node.skip, tree.nodes[left_node.skip].box)};
        const bool swap = second.distance < first.distance;
        const Candidate farther = swap ? first : second;
        current = swap ? second : first;
        if (farther.distance <= limit && farther.distance < infinity<T>()) {
          stack[depth++] = farther;
        }
        continue;
      }
    }
    if (next < stackless_end) {
      current = {next, distance(next, tree.nodes[next].box)};
      continue;
    }
    stackless_end = 0;
    do {
      if (depth == 0) return;
      current = stack[--depth];
    } while (current.distance > limit);
  }
}

}  // namespace detail

/// Walks the tree in preorder along its skip links, with no stack. `enter(node, box)` says whether
/// to open a node, and `visit(id, primitive)` gets each primitive of each opened leaf. Through
/// `view.system(s)`, both walks visit that system alone. They see wrapped points, and no images.
template <class Primitive, class Enter, class Visit>
MORTREE_HOST_DEVICE void traverse(const BvhView<Primitive>& tree, Enter&& enter, Visit&& visit) {
  detail::walk_slots(tree, detail::slots_of(tree), enter, [&](Index slot) {
    return detail::call(visit, tree.permutation[slot], tree.primitives[slot]);
  });
}

/// Walks the nearer child first. `distance(node, box)` is a lower bound for all that a node holds,
/// or infinity to leave it out. A node is opened if that is at most `limit`, which
/// `visit(id, primitive)` lowers as it finds things.
template <class Primitive, class Distance, class Visit>
MORTREE_HOST_DEVICE void traverse_nearest_first(const BvhView<Primitive>& tree,
                                                const typename Primitive::Scalar& limit,
                                                Distance&& distance, Visit&& visit) {
  const detail::SlotRange slots = detail::slots_of(tree);
  detail::walk_nearest_first(tree, limit, distance, [&](const Index& id, const Primitive& shape) {
    const bool is_outside = detail::is_point<Primitive> && (id < slots.begin || id >= slots.end);
    return is_outside ? Walk::proceed : detail::call(visit, id, shape);
  });
}

}  // namespace mortree
