#pragma once

#include "rays/cpu_stages.hpp"
#include "rays/simd_instructions.hpp"

// `RadixSource::open` for a float tree, in SIMD. It chooses the same children: starting from one
// subtree, it replaces the child of the largest area by its two halves, until there are eight or
// none can be opened. The largest is found with a lane for each child.
//
// Each such step waits for the one before, and for memory. So the drafts of a bundle take each step
// together, and one's nodes arrive while the others work.
#ifdef MORTREE_HAS_SIMD

namespace mortree::detail {
namespace simd {

/// A draft whose largest child is opened, again and again.
class Opening {
 public:
  using RadixNodes = const Node<float, 3>*;

  void start(Subtree tree) {
    for (int child = 0; child < wide_children; ++child) {
      children_[child] = child == 0 ? tree : Subtree{};
      ranks_[child] = 0;
    }
    more_ = key_ = 0;
  }

  MORTREE_SIMD void find_largest(RadixNodes nodes) {
    Ints8 ranks;
    memcpy(&ranks, ranks_, sizeof(ranks));
    largest_ = lowest_bit(signs_of(ranks == least_lane(ranks)));
    parent_ = children_[largest_].index();
    right_ = nodes[parent_ + 1].skip;
    __builtin_prefetch(nodes + parent_ + 2);
    prefetch(nodes + right_, 2);
  }

  /// Returns whether any child can still be opened.
  bool open_largest(RadixNodes nodes, int count) {
    const Index first = nodes[parent_].first;
    const Index end = nodes[nodes[parent_].skip].first;
    // A leaf opens into a pair and the rest.
    const Index is_inner = all_ones_above(RadixSource<float>::leaf_size, end - first);
    const Index middle = first + 2 + ((nodes[right_].first - first - 2) & is_inner);
    key_ = count == 1 ? middle : key_;
    place(largest_, nodes, parent_ + 1, first, middle - first);
    place(count, nodes, right_, middle, end - middle);
    return --more_ >= 0;
  }

  /// `RadixSource::key` of the subtree that was started with.
  Index key() const { return key_; }
  void copy_to(Children& children) const { memcpy(children, children_, sizeof(children_)); }

 private:
  /// A mask, since the compiler would turn a choice into a branch, which cannot be predicted.
  static Index all_ones_above(Index limit, Index value) { return (limit - value) >> 31; }

  void place(int child, RadixNodes nodes, Index node, Index first, Index size) {
    const Index is_node = all_ones_above(2, size);
    children_[child] = Subtree::of(first + ((node - first) & is_node), size);
    ranks_[child] = ~same_bits<int>(std::fabs(half_area(nodes[node].box))) & is_node;
    more_ -= is_node;
  }

  Children children_;
  /// Below zero for a child that can be opened, and least for the largest.
  int ranks_[wide_children];
  int more_;  ///< How many children can be opened, besides the one that is next.
  int largest_;
  Index parent_, right_, key_;
};

}  // namespace simd

MORTREE_SIMD __attribute__((flatten)) inline bool run_in_simd(OpenDrafts<RadixSource<float>> stage,
                                                              Index first_bundle,
                                                              Index last_bundle) {
  // A root may be too small to open.
  if (stage.begin == 0) return false;
  const auto* nodes = stage.source.radix.nodes;
  for (Index bundle = first_bundle; bundle < last_bundle; ++bundle) {
    simd::Opening openings[drafts_per_bundle];
    simd::Opening* unfinished[drafts_per_bundle];
    Index left = stage.size_of(bundle);
    for (Index i = 0; i < left; ++i) {
      openings[i].start(stage.sprout(bundle, i).subtree);
      unfinished[i] = openings + i;
    }
    for (int count = 1; count < wide_children; ++count) {
      for (Index i = 0; i < left; ++i) unfinished[i]->find_largest(nodes);
      Index kept = 0;
      for (Index i = 0; i < left; ++i) {
        simd::Opening* opening = unfinished[kept] = unfinished[i];
        kept += static_cast<Index>(opening->open_largest(nodes, count));
        if (count > 1) continue;
        __builtin_prefetch(stage.drafts.contents + opening->key());
        if (bundle + 1 < last_bundle && i < stage.size_of(bundle + 1))
          simd::prefetch(nodes + stage.sprout(bundle + 1, i).subtree.index(), 4);
      }
      left = kept;
    }
    stage.record(bundle, [&](Index i, Draft& draft) MORTREE_SIMD {
      openings[i].copy_to(draft.children);
      return openings[i].key();
    });
  }
  return true;
}

}  // namespace mortree::detail

#endif
