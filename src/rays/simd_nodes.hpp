#pragma once

#include <mortree/detail/shapes/simd_box.hpp>

#include "rays/collapse.hpp"

// The stages of collapse.hpp for a float tree on a CPU with AVX2. They give the same bytes.
#ifdef MORTREE_HAS_AVX2

namespace mortree::detail::avx2 {

/// How many drafts ahead a stage asks for memory. One more is a power of two.
inline constexpr Index lead = 7;

/// A bit for each child.
struct Sizes {
  std::uint32_t is_node, has_slot, has_two;

  MORTREE_AVX2 explicit Sizes(const Children& children) {
    Words bits;
    memcpy(&bits, children, sizeof(bits));
    const std::uint32_t odd = bits_of(bits << 31);
    const std::uint32_t large = bits_of(bits << 30);
    is_node = odd & large;
    has_slot = odd ^ large;
    has_two = large & ~odd;
  }

  MORTREE_AVX2 std::uint32_t masks() const {
    return __builtin_ia32_pdep_si(is_node, child_bits << 16) |
           __builtin_ia32_pdep_si(has_slot, child_bits) |
           __builtin_ia32_pdep_si(has_two, child_bits << 1);
  }
};

/// Where the boxes of a draft's children lie. Each is the union of two.
struct BoxPlaces {
  const Box3f* firsts[wide_children];
  const Box3f* seconds[wide_children];
};

/// Finds a child's box by its size, without a branch.
class BoxFinder {
 public:
  explicit BoxFinder(const RadixSource<float>& source)
      : arrays_{&none, source.radix.primitives, source.radix.primitives, &source.radix.nodes->box},
        strides_{0, sizeof(Box3f), sizeof(Box3f), sizeof(*source.radix.nodes)},
        seconds_{0, 0, sizeof(Box3f), 0} {}

  explicit BoxFinder(const ClusterSource<float>& source)
      : arrays_{&none, source.radix.primitives, &source.nodes->box, &source.nodes->box},
        strides_{0, sizeof(Box3f), sizeof(*source.nodes), sizeof(*source.nodes)} {}

  /// Also asks for the memory.
  MORTREE_AVX2 void find(const Children& children, BoxPlaces& places) const {
#pragma GCC unroll 8
    for (int child = 0; child < wide_children; ++child) {
      const std::size_t bits = children[child].bits;
      const char* first =
          static_cast<const char*>(arrays_[bits & 3]) + strides_[bits & 3] * (bits >> 2);
      places.firsts[child] = reinterpret_cast<const Box3f*>(first);
      places.seconds[child] = reinterpret_cast<const Box3f*>(first + seconds_[bits & 3]);
      __builtin_prefetch(first);
      __builtin_prefetch(&places.seconds[child]->max.z);
    }
  }

 private:
  static constexpr Box3f none = Box3f::empty();

  const void* arrays_[4];
  std::size_t strides_[4];
  std::size_t seconds_[4] = {};
};

/// The boxes of a draft's children, and their union.
struct Family {
  VectorBox children[wide_children];
  VectorBox whole;

  MORTREE_AVX2 explicit Family(const BoxPlaces& places) {
#pragma GCC unroll 8
    for (int child = 0; child < wide_children; ++child) {
      children[child] =
          merged(VectorBox::of(*places.firsts[child]), VectorBox::of(*places.seconds[child]));
      whole = child == 0 ? children[0] : merged(whole, children[child]);
    }
  }
};

/// As `set_boxes`.
MORTREE_AVX2 inline void set_planes(WideNode<float>& node, const Family& family) {
  const HalfFloats origin = family.whole.min;
  const HalfFloats side = family.whole.max - origin;
  const HalfFloats finest =
      high(all_four(least_cell<float>), highest_of_three(side) * finest_cell<float>);
  const HalfWords cells =
      (reinterpret_cast<HalfWords>(high(finest, side * (1.0F / 255))) >> 16) + 1;
  const HalfFloats scale = 1 / reinterpret_cast<HalfFloats>(cells << 16);
  node.origin = {origin[0], origin[1], origin[2]};
  for (int axis = 0; axis < 3; ++axis) node.cells[axis] = static_cast<std::uint16_t>(cells[axis]);
  node.cells[3] = 0;

  // The cells that a child leaves free at each end: two bytes, in a word for each axis.
  const auto planes = [&](int child) MORTREE_AVX2 {
    const HalfFloats below = low(side, family.children[child].min - origin) * scale;
    const HalfFloats above = 255 - high(HalfFloats{}, family.children[child].max - origin) * scale;
    const auto highs = __builtin_convertvector(above, HalfWords);
    return __builtin_convertvector(below, HalfWords) | highs << 8;
  };
#pragma GCC unroll 4
  for (int pair = 0; pair < wide_children / 2; ++pair) {
    const HalfWords words = (planes(2 * pair) | planes(2 * pair + 1) << 16) ^ ~0x00FF00FF;
    for (int axis = 0; axis < 3; ++axis)
      node.planes[axis][pair] = static_cast<std::uint32_t>(words[axis]);
  }
}

/// As `number_children`.
MORTREE_AVX2 inline std::uint32_t choose_numbers(const Family& family, std::uint32_t wanted) {
  using Shorts = short __attribute__((vector_size(16)));
  const VectorBox& whole = family.whole;
  const HalfFloats scale = 80 / highest_of_three(whole.max - whole.min);
  const Shorts all = {0, 1, 2, 3, 4, 5, 6, 7};
  // A row for each child, of the scores' complements, since it is the least that is quick to find.
  Shorts rows[wide_children];
#pragma GCC unroll 8
  for (int child = 0; child < wide_children; ++child) {
    const VectorBox& box = family.children[child];
    const HalfFloats offset = ((box.min - whole.min) + (box.max - whole.max)) * scale;
    const auto steps =
        __builtin_convertvector(low(high(all_four(-80), offset), all_four(80)), HalfWords);
    Shorts towards = Shorts{} + 256;
    for (int axis = 0; axis < 3; ++axis)
      towards += ((all >> axis & 1) * 2 - 1) * static_cast<short>(steps[axis]);
    const auto keeps = static_cast<short>(-static_cast<int>(wanted >> child & 1));
    rows[child] = ~((towards & keeps) << 6 | static_cast<short>(child << 3) | all);
  }

  std::uint32_t numbers = 0;
  Shorts taken{};
  for (int turn = 0; turn < wide_children; ++turn) {
    Shorts least = rows[0];
#pragma GCC unroll 8
    for (const Shorts& row : rows) least = row < least ? row : least;
    const Shorts best = ~(Shorts{} + __builtin_ia32_phminposuw128(least | taken)[0]);
    numbers |= static_cast<std::uint32_t>(best[0] & 7) << 4 * (best[0] >> 3 & 7);
#pragma GCC unroll 8
    for (short child = 0; child < wide_children; ++child) rows[child] |= (best >> 3 & 7) == child;
    taken |= (best & 7) == all;
  }
  return numbers;
}

/// As `NumberChildren`, for a draft with two nodes or more.
MORTREE_AVX2 inline void reorder(Draft& draft, Draft* drafts, const Family& family) {
  Children before;
  memcpy(before, draft.children, sizeof(before));
  const std::uint32_t inner = Sizes(before).is_node;
  const std::uint32_t numbers = choose_numbers(family, inner);
  std::uint32_t inner_numbers = 0;
  for (int child = 0; child < wide_children; ++child) {
    draft.children[numbers >> 4 * child & 7] = before[child];
    inner_numbers |= (inner >> child & 1) << (numbers >> 4 * child & 7);
  }
  Index next = draft.first_draft;
  for (std::uint32_t left = inner; left != 0; left &= left - 1) {
    const std::uint32_t number = numbers >> 4 * lowest_bit(left) & 7;
    drafts[next++].rank = count_ones(inner_numbers & ((1U << number) - 1));
  }
}

/// What `EmitWideNodes` does besides the planes. `firsts` is the draft's entry in `contents`.
template <class Source>
MORTREE_AVX2 void link(const EmitWideNodes<Source, float>& stage, const Draft& draft, Index at,
                       std::uint64_t firsts) {
  const Sizes sizes(draft.children);
  WideNode<float>& node = stage.tree.nodes[at];
  Index child = node.first_child = 1 + static_cast<Index>(firsts >> 32);
  Index slot = node.first_slot = static_cast<Index>(firsts & 0xFFFFFFFF);
  node.masks = sizes.masks();
  for (std::uint32_t left = sizes.is_node; left != 0; left &= left - 1)
    stage.tree.parents[child++] = at;
  for (std::uint32_t left = sizes.masks() & 0xFFFF; left != 0; left &= left - 1) {
    const int bit = lowest_bit(left);
    stage.in.slot_references[slot++] = stage.source.slot(draft.children[bit / 2], bit % 2);
  }
}

}  // namespace mortree::detail::avx2

namespace mortree::detail {

template <class Source>
MORTREE_AVX2 __attribute__((flatten)) bool run_in_vectors(NumberChildren<Source, float> stage,
                                                          Index begin, Index end) {
  constexpr Index block = 256;
  const avx2::BoxFinder finder(stage.source);
  avx2::BoxPlaces places[avx2::lead + 1];
  Draft* drafts = stage.in.drafts;
  for (end = lesser(end, stage.in.size()); begin < end;) {
    Draft* forks[block];
    Index count = 0;
    for (; begin < end && count < block; ++begin) {
      forks[count] = drafts + begin;
      count += count_ones(avx2::Sizes(drafts[begin].children).is_node) >= 2 ? 1 : 0;
    }
    for (Index i = -avx2::lead; i < count; ++i) {
      if (i + avx2::lead < count)
        finder.find(forks[i + avx2::lead]->children, places[(i + avx2::lead) & avx2::lead]);
      if (i >= 0) avx2::reorder(*forks[i], drafts, avx2::Family(places[i & avx2::lead]));
    }
  }
  return true;
}

/// `OpenDrafts` has left each draft's key in `sprouts`.
template <class Source>
MORTREE_AVX2 __attribute__((flatten)) bool run_in_vectors(EmitWideNodes<Source, float> stage,
                                                          Index begin, Index end) {
  const avx2::BoxFinder finder(stage.source);
  // The root also writes the header.
  if (begin == 0) stage(begin++);
  const Drafts& in = stage.in;
  const auto firsts = [&](Index draft) { return in.contents + in.sprouts[draft]; };
  const auto position = [&](const Draft& draft) {
    return 1 + static_cast<Index>(*firsts(draft.from.parent) >> 32) + draft.rank;
  };
  end = lesser(end, in.size());
  avx2::BoxPlaces places[avx2::lead + 1];
  for (Index index = begin - avx2::lead; index < end; ++index) {
    if (const Index later = index + avx2::lead; later < end) {
      finder.find(in.drafts[later].children, places[later & avx2::lead]);
      __builtin_prefetch(firsts(later));
      avx2::prefetch(stage.tree.nodes + position(in.drafts[later]), 2);
    }
    if (index < begin) continue;
    const Draft& draft = in.drafts[index];
    const Index at = position(draft);
    avx2::set_planes(stage.tree.nodes[at], avx2::Family(places[index & avx2::lead]));
    avx2::link(stage, draft, at, *firsts(index));
  }
  return true;
}

}  // namespace mortree::detail

#endif
