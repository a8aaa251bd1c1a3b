#pragma once

#include <cstdint>

#include "core/sort.hpp"
#include "tree/keys.hpp"

// The split stage turns sorted keys into a binary tree of ranges. These rules alone decide the
// tree, so it is the same on both back ends and for any order of the work:
//
// 1. A range of at most `rule.most` keys is a leaf. Any other splits at `find_middle`.
// 2. A large range whose keys are all equal first gets new keys, of `large_rekey_bits`, over its
//    own bounds, and is sorted again.
// 3. A small range that comes from a large one, or is the root, does the same with
//    `small_rekey_bits` if it holds a crowd of equal keys. So does any part of it that is one
//    crowd.
// 4. If the new keys cannot separate a range, they are final there, and it splits by count.
// 5. A range that spans systems of a batch gets no new keys, since they would mix the systems.
namespace mortree::detail {

/// The most keys in a small range, which one block finishes in shared memory.
inline constexpr Index small_range = 2048;
inline constexpr int large_rekey_bits = 8;
inline constexpr int small_rekey_bits = 16;

/// More equal keys than this are a crowd. Fewer cost a query too little to be worth a sort.
MORTREE_HOST_DEVICE inline Index crowd_limit(LeafRule rule) { return greater(rule.most, 32); }

/// What a task does. All but `split` belong to the GPU, where many blocks share one re-keying.
enum class Step : std::uint8_t { none, split, start_rekey, measure, count, scatter, stop };

struct alignas(16) SplitTask {
  Index begin, end;
  Index left_turns;  ///< On the way from the root. EmitNodes numbers nodes by it.
  std::uint16_t chunk;
  Step step;
  bool keys_are_final;

  MORTREE_HOST_DEVICE Index size() const { return end - begin; }
  MORTREE_HOST_DEVICE SplitTask part(Index from, Index to, Index turns) const {
    return {from, to, turns, 0, Step::split, keys_are_final};
  }
};

/// An inner node, not yet numbered.
struct alignas(16) Split {
  Index begin, middle, end;
  Index left_turns;
};

/// The node counter and the leaf counter, in one word so that one atomic add moves both. A
/// finished binary tree has one leaf more than it has inner nodes. While a task is open, at least
/// one leaf is missing from that count.
struct Tally {
  std::uint64_t word;

  MORTREE_HOST_DEVICE static Tally of(Index inner_nodes, Index leaves) {
    return {static_cast<std::uint64_t>(leaves) << 32 | static_cast<std::uint32_t>(inner_nodes)};
  }
  MORTREE_HOST_DEVICE Index inner_nodes() const { return static_cast<Index>(word & 0xFFFFFFFF); }
  MORTREE_HOST_DEVICE Index leaves() const { return static_cast<Index>(word >> 32); }
  MORTREE_HOST_DEVICE bool is_whole() const { return leaves() == inner_nodes() + 1; }
};

/// What the stage writes. All but `splits` start as zero.
struct SplitOutput {
  Tally* tally;
  Split* splits;                ///< In no particular order.
  std::uint32_t* middle_flags;  ///< One bit a slot: a leaf other than the first starts here.
  Index* middle_counts;         ///< The set bits in each word of flags.
};

/// The back end's own memory for the stage.
struct SplitScratchSize {
  std::size_t cleared_bytes, other_bytes;
};

template <class Key, class T>
struct SplitJob {
  KeyedIds<Key> pairs;  ///< Without ids, the keys are the caller's: final, and never written.
  Centers<T> centers;
  LeafRule rule;
  std::size_t size;
  const Plan* plan;
  SplitOutput output;
  void* cleared_scratch;
  void* other_scratch;
  const Index* system_of;

  MORTREE_HOST_DEVICE bool spans_systems(const SplitTask& task) const {
    return system_of != nullptr && system_of[task.begin] != system_of[task.end - 1];
  }

  MORTREE_HOST_DEVICE SplitTask root() const {
    return {0, plan->count, 0, 0, Step::split, pairs.ids == nullptr};
  }
};

/// The least key of the right child. `first` and `last` differ.
template <class Key>
MORTREE_HOST_DEVICE Key right_child_key(Key first, Key last) {
  const int bit = highest_bit(first ^ last);
  return last >> bit << bit;
}

MORTREE_HOST_DEVICE inline Index halfway(Index begin, Index end) {
  return begin + (end - begin) / 2;
}

/// Moves a split so that both sides have `rule.fewest` keys. A radix split could otherwise peel off
/// one key at a time, and the number of leaves would have no useful bound.
MORTREE_HOST_DEVICE inline Index with_full_leaves(Index middle, Index begin, Index end,
                                                  LeafRule rule) {
  return clamped(middle, begin + rule.fewest, end - rule.fewest);
}

template <class Key>
MORTREE_HOST_DEVICE Index find_middle(const Key* keys, Index begin, Index end, LeafRule rule) {
  if (keys[begin] == keys[end - 1]) return halfway(begin, end);
  const Key threshold = right_child_key(keys[begin], keys[end - 1]);
  Index below = begin;
  for (Index span = end - 1 - begin; span > 1; span -= span / 2) {
    below += keys[below + span / 2] < threshold ? span / 2 : 0;
  }
  return with_full_leaves(below + 1, begin, end, rule);
}

template <class Key>
MORTREE_HOST_DEVICE bool is_one_crowd(const Key* keys, Index begin, Index end, LeafRule rule) {
  return end - begin > crowd_limit(rule) && keys[begin] == keys[end - 1];
}

inline SplitScratchSize split_scratch_size(const Cpu& /*backend*/, std::size_t /*size*/,
                                           LeafRule /*rule*/) {
  return {0, 0};
}
template <class Key, class T>
void split_ranges(const Cpu& backend, const SplitJob<Key, T>& job);

#ifdef MORTREE_HAS_CUDA
SplitScratchSize split_scratch_size(const Cuda& backend, std::size_t size, LeafRule rule);
template <class Key, class T>
void split_ranges(const Cuda& backend, const SplitJob<Key, T>& job);
#endif

#define MORTREE_INSTANTIATE_SPLIT(Backend)                                            \
  template void split_ranges(const Backend&, const SplitJob<std::uint32_t, float>&);  \
  template void split_ranges(const Backend&, const SplitJob<std::uint32_t, double>&); \
  template void split_ranges(const Backend&, const SplitJob<std::uint64_t, float>&);

}  // namespace mortree::detail
