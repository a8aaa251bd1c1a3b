#pragma once

#include <mortree/detail/shapes/simd_box.hpp>

#include "rays/cpu_stages.hpp"

// `RadixSource::open` for a float tree on a CPU with AVX2. It chooses the same children.
#ifdef MORTREE_HAS_AVX2

namespace mortree::detail {
namespace avx2 {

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

  MORTREE_AVX2 void find_largest(RadixNodes nodes) {
    Words ranks;
    memcpy(&ranks, ranks_, sizeof(ranks));
    largest_ = lowest_bit(bits_of(ranks == lowest(ranks)));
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
  int more_;  ///< The number of those, besides the one that is next.
  int largest_;
  Index parent_, right_, key_;
};

}  // namespace avx2

/// Each step of an opening waits for the last, and for memory, so a group takes them together.
MORTREE_AVX2 __attribute__((flatten)) inline bool run_in_vectors(
    OpenDrafts<RadixSource<float>> stage, Index first_group, Index last_group) {
  // A root may be too small to open.
  if (stage.begin == 0) return false;
  const auto* nodes = stage.source.radix.nodes;
  for (Index group = first_group; group < last_group; ++group) {
    avx2::Opening openings[draft_group_size];
    avx2::Opening* unfinished[draft_group_size];
    Index left = stage.size_of(group);
    for (Index i = 0; i < left; ++i) {
      openings[i].start(stage.sprout(group, i).subtree);
      unfinished[i] = openings + i;
    }
    for (int count = 1; count < wide_children; ++count) {
      for (Index i = 0; i < left; ++i) unfinished[i]->find_largest(nodes);
      Index kept = 0;
      for (Index i = 0; i < left; ++i) {
        avx2::Opening* opening = unfinished[kept] = unfinished[i];
        kept += static_cast<Index>(opening->open_largest(nodes, count));
        if (count > 1) continue;
        __builtin_prefetch(stage.drafts.contents + opening->key());
        if (group + 1 < last_group && i < stage.size_of(group + 1))
          avx2::prefetch(nodes + stage.sprout(group + 1, i).subtree.index(), 4);
      }
      left = kept;
    }
    stage.record(group, [&](Index i, Draft& draft) MORTREE_AVX2 {
      openings[i].copy_to(draft.children);
      return openings[i].key();
    });
  }
  return true;
}

}  // namespace mortree::detail

#endif
