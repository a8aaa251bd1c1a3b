#pragma once

#include <type_traits>

#include <mortree/detail/core/work.hpp>

// The bodies of <mortree/traverse.hpp>, and the forms of its walks that the library's queries use.
namespace mortree {

namespace detail {

template <class Primitive>
MORTREE_HOST_DEVICE bool is_current(const BvhView<Primitive>& tree) {
  return !is_point<Primitive> || tree.header->domain_serial == tree.domain_serial;
}

/// Whether the caller's own code can search through the view. If not, that is thrown.
template <class Primitive>
MORTREE_HOST_DEVICE bool is_searchable(const BvhView<Primitive>& tree) {
  if (!is_point<Primitive> || (is_current(tree) && tree.domain.system_count == 1)) return true;
  refuse(tree.faults, is_current(tree) ? Fault::no_system : Fault::stale_view);
  return false;
}

/// The tree's systems, or null unless it is periodic or a batch. An empty tree's systems may never
/// have been set.
template <class Primitive>
MORTREE_HOST_DEVICE auto systems_of(const BvhView<Primitive>& tree) {
  const bool has_systems = is_point<Primitive> && tree.domain.systems != nullptr;
  return has_systems && tree.size() > 0 ? tree.domain.systems : nullptr;
}

/// The slots of the one system that a view shows, or else all of them.
template <class Primitive>
MORTREE_HOST_DEVICE SlotRange slots_of(const BvhView<Primitive>& tree) {
  const auto* system = systems_of(tree);
  return system != nullptr && tree.domain.system_count == 1 ? system->slots : SlotRange{};
}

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
    count_work();
    if (!enter(index, node.box)) {
      index = node.skip;
    } else if (++index == node.skip) {
      const Index last = lesser(tree.nodes[index].first, end);
      for (Index slot = greater(node.first, slots.begin); slot < last; ++slot) {
        count_work();
        if (call(visit, slot) == Walk::stop) return Walk::stop;
      }
    }
  }
}

/// `traverse_nearest_first` over all the systems, from the node `top`.
MORTREE_ANY_CALLBACK
template <bool OrdersTies = true, class Primitive, class Distance, class Visit>
MORTREE_HOST_DEVICE void walk_nearest_first(const BvhView<Primitive>& tree,
                                            const typename Primitive::Scalar& limit,
                                            Distance&& distance, Visit&& visit, Index top = 0) {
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
  Candidate current{top, distance(top, tree.nodes[top].box)};
  while (true) {
    count_work();
    Index next = tree.nodes[current.node].skip;
    if (current.distance <= limit && current.distance < infinity<T>()) {
      const Index left = current.node + 1;
      if (next == left) {
        const Index last = tree.nodes[next].first;
        for (Index slot = tree.nodes[current.node].first; slot < last; ++slot) {
          count_work();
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
        // Ties go to the lowest id, so of two children at the limit, that one's may rule out the
        // other.
        const bool swap =
            second.distance < first.distance ||
            (OrdersTies && second.distance == first.distance && first.distance == limit &&
             tree.least_ids[second.node] < tree.least_ids[first.node]);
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

template <class Primitive, class Enter, class Visit>
MORTREE_HOST_DEVICE void traverse(const BvhView<Primitive>& tree, Enter&& enter, Visit&& visit) {
  detail::walk_slots(tree, detail::slots_of(tree), enter, [&](Index slot) {
    return detail::call(visit, tree.permutation[slot], tree.primitives[slot]);
  });
}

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
