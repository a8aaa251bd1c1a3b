#pragma once

#include <mortree/for_each.hpp>
#include <mortree/scan.hpp>

#include "tree/split.hpp"

// From sorted keys to numbered nodes and leaf ranges. The split stage gives its splits in the order
// of its atomics, and flags each slot at which a leaf starts. A scan ranks the flags, which numbers
// the leaves. A node's preorder index follows from its first leaf and its left turns from the root,
// so each split writes its two children by itself, and the tree is the same on every run. Last,
// compaction lists the crown for the fit.
namespace mortree::detail {

inline std::size_t flag_words(std::size_t size) { return size / 32 + 1; }

struct TopologyScratch {
  Plan* plan;
  SplitOutput output;
  void* cleared;  ///< Must be zero when the split stage starts.
  std::size_t cleared_bytes;
  void* split_cleared;
  void* split_other;

  template <class Backend>
  static TopologyScratch lay_out(const Backend& backend, Arena& arena, std::size_t size,
                                 LeafRule rule) {
    const SplitScratchSize own = split_scratch_size(backend, size, rule);
    TopologyScratch scratch{};
    scratch.plan = arena.take<Plan>(1);
    scratch.output.splits = arena.take<Split>(rule.max_leaves(size));
    scratch.split_other = arena.take<char>(own.other_bytes);

    const std::size_t before = arena.bytes();
    scratch.cleared = scratch.output.tally = arena.take<Tally>(1);
    scratch.output.middle_flags = arena.take<std::uint32_t>(flag_words(size));
    scratch.output.middle_counts = arena.take<Index>(flag_words(size));
    scratch.split_cleared = arena.take<char>(own.cleared_bytes);
    scratch.cleared_bytes = arena.bytes() - before;
    return scratch;
  }
};

/// Item 0 writes the root and the header; item i > 0 writes the children of one split.
struct EmitNodes {
  const Plan* plan;
  SplitOutput input;  ///< With `middle_counts` scanned.
  TreeArrays tree;
  Index subtree_size;  ///< The children of a larger node belong to the crown.

  MORTREE_HOST_DEVICE void operator()(Index item) const {
    if (plan->is_skipped != 0) return;
    const Index leaves = input.tally->leaves();
    if (item == 0) return emit_root(leaves);
    if (item >= leaves) return;

    // In preorder, a node comes after two nodes for each earlier leaf, and after the ancestors
    // that it lies to the left of.
    const Split split = input.splits[item - 1];
    const Index middle_leaf = leaf_at(split.middle);
    const Index left = 2 * leaf_at(split.begin) + split.left_turns + 1;
    const Index right = 2 * middle_leaf + split.left_turns;
    tree.links[left] = {right, split.begin};
    tree.links[right] = {2 * leaf_at(split.end) + split.left_turns - 1, split.middle};
    tree.leaf_offsets[middle_leaf] = split.middle;
    if (split.end - split.begin > subtree_size) {
      add_to_crown(left);
      add_to_crown(right);
    }
  }

  MORTREE_HOST_DEVICE Index leaf_at(Index slot) const {
    const std::uint32_t earlier = input.middle_flags[slot / 32] & ((1U << slot % 32) - 1);
    return slot == 0 ? 0 : 1 + input.middle_counts[slot / 32] + count_ones(earlier);
  }

  MORTREE_HOST_DEVICE void add_to_crown(Index node) const {
    if (tree.in_crown != nullptr) tree.in_crown[node] = 1;
  }

  MORTREE_HOST_DEVICE void emit_root(Index leaves) const {
    const Index nodes = leaves > 0 ? 2 * leaves - 1 : 0;
    tree.links[0] = {nodes, 0};
    tree.links[nodes] = {nodes, plan->count};
    tree.leaf_offsets[0] = 0;
    tree.leaf_offsets[leaves] = plan->count;
    if (leaves > 0) add_to_crown(0);
    tree.header->count = plan->count;
    tree.header->leaf_count = leaves;
    tree.header->input_size = plan->input_size;
    tree.header->was_refitted = 0;
  }
};

template <class Backend, class Key, class T>
void build_topology(const Backend& backend, const KeyedIds<Key>& sorted, const Centers<T>& centers,
                    const TreeStorage<Backend>& tree, const TopologyScratch& scratch,
                    Index subtree_size, const Index* system_of = nullptr) {
  const std::size_t size = tree.size();
  const LeafRule rule = tree.rule();
  const TreeArrays& arrays = tree.arrays();
  split_ranges(backend, SplitJob<Key, T>{sorted, centers, rule, size, scratch.plan, scratch.output,
                                         scratch.split_cleared, scratch.split_other, system_of});

  const SpanOn<Index, Backend> counts(scratch.output.middle_counts, flag_words(size));
  exclusive_scan(backend, counts, counts);
  for_each(backend, rule.max_leaves(size),
           EmitNodes{scratch.plan, scratch.output, arrays, subtree_size});

  if (arrays.crown == nullptr) return;
  const std::size_t nodes = rule.max_nodes(size);
  compact_indices(backend, SpanOn<const std::uint8_t, Backend>(arrays.in_crown, nodes),
                  SpanOn<Index, Backend>(arrays.crown, nodes), {&arrays.header->crown_size, 1});
}

}  // namespace mortree::detail
