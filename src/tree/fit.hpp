#pragma once

#include "tree/keys.hpp"

// The last stage of a build, and all of a refit: copy the primitives into their slots and give
// every node its box. A build also gives it its least id. The subtrees below the crown are
// independent; the crown comes after them.
namespace mortree::detail {

/// The most primitives in a subtree that is fitted in one piece. It and its nodes, at most 511,
/// have to fit a block's shared memory.
template <class Primitive>
inline constexpr Index largest_subtree = sizeof(Primitive) <= 16
                                             ? 1024
                                             : (sizeof(Primitive) <= 36 ? 512 : 256);

template <class Primitive>
Index subtree_size(LeafRule rule) {
  return lesser(Index{largest_subtree<Primitive>}, 256 * rule.fewest);
}

template <class Input>
struct FitJob {
  using Primitive = typename Input::Primitive;
  using NodeType = Node<ScalarOf<Primitive>, Primitive::dimensions>;

  Input input;
  TreeArrays tree;
  LeafRule rule;
  Index subtree_size;
  const Index* ids;         ///< A build's new order, or the permutation.
  const Plan* plan;         ///< Null for a refit.
  bool is_by_slot = false;  ///< Whether the input is in the tree's order already.

  MORTREE_HOST_DEVICE bool is_refit() const { return plan == nullptr; }
  /// Where the input has the primitive of a slot.
  MORTREE_HOST_DEVICE Index source(Index slot, Index id) const { return is_by_slot ? slot : id; }
  MORTREE_HOST_DEVICE NodeType* nodes() const { return static_cast<NodeType*>(tree.nodes); }
  MORTREE_HOST_DEVICE Primitive* primitives() const {
    return static_cast<Primitive*>(tree.primitives);
  }

  MORTREE_HOST_DEVICE bool has_work() const {
    if (!is_refit()) return plan->is_skipped == 0;
    return static_cast<std::size_t>(tree.header->input_size) == input.size();
  }

  MORTREE_HOST_DEVICE bool is_above_subtrees(const RadixNode& link) const {
    return tree.links[link.skip].first - link.first > subtree_size;
  }

  /// Notes a slot's id in a build, which has checked its input already, and checks it in a refit.
  MORTREE_HOST_DEVICE void accept(const Loaded<Primitive>& loaded, Index slot, Index id) const {
    if (!is_refit()) {
      tree.permutation[slot] = id;
    } else {
      report(tree.faults, loaded.fault(), id);
    }
  }

  /// Writes the closing node and counts the generation. One thread calls it.
  MORTREE_HOST_DEVICE void close() const {
    if (!is_refit() && has_work()) {
      const Index end = tree.links[0].skip;
      nodes()[end] = {BoxOf<Primitive>::empty(), end, plan->count};
      tree.header->built_at = ++tree.header->generation;
    } else if (has_work()) {
      tree.header->was_refitted = 1;
      ++tree.header->generation;
    } else if (is_refit()) {
      report_first(tree.faults, Fault::nothing_to_refit);
    }
  }
};

template <class Input>
void fit_boxes(const Cpu& backend, const FitJob<Input>& job);
#ifdef MORTREE_HAS_CUDA
template <class Input>
void fit_boxes(const Cuda& backend, const FitJob<Input>& job);
#endif

#define MORTREE_INSTANTIATE_FIT(Backend, Shape, T, D) \
  template void fit_boxes(const Backend&, const FitJob<InputOf<Shape<T, D>, Backend>>&);

}  // namespace mortree::detail
