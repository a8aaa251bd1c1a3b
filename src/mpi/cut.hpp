#pragma once

#include <mortree/morton.hpp>

#include "mpi/frame.hpp"

// Cutting the items of all ranks into equal ranges of their keys, without sorting them: a radix
// selection of all the cuts at once.
//
// A *stretch* is a range of the curve that still holds a cut. All items start in one. A round
// divides each stretch into *parts* by the next digit of its keys, tallies the items in each, and
// sums the tallies over the ranks. A part that holds a cut is a stretch of the next round, and any
// other has its owner. Every rank has the same sums, so all decide alike with no further message.
//
// A stretch that runs out of digits gets new keys over its own bounds, so an outlier costs only
// rounds, and coincident points are cut by their places in the input.
namespace mortree::mpi::detail {

struct Stretch {
  Box3d cube;            ///< The cube that the Morton keys span.
  bool by_id;            ///< Whether the keys are ids instead, as the points coincide.
  int bits_left;         ///< The low bits of the keys that no round has used yet.
  std::uint64_t before;  ///< The weight that precedes it on the curve.
};

/// What the kernels of a round share. An item's state is its part of the last round, or the
/// complement of its owner.
struct Round {
  AnyPoints points;
  Frame frame;
  Index* states;
  const Index* outcomes;  ///< For each part, its stretch or the complement of its owner.
  const Stretch* stretches;

  MORTREE_HOST_DEVICE Index outcome(Index i) const {
    return states[i] < 0 ? states[i] : outcomes[states[i]];
  }
};

/// Bounds the points of each stretch that has run out of digits.
struct BoundSpentStretches {
  Round round;
  std::uint64_t* words;  ///< A box for each stretch: see `include_in`.

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index stretch = round.outcome(i);
    if (stretch < 0 || round.stretches[stretch].bits_left > 0) return;
    include_in(words + 6 * stretch, round.frame.wrapped_place(round.points[i]));
  }
};

/// Weights are tallied as integers, whose sums do not depend on the order.
struct Weights {
  AnyColumn values;
  double greatest = 0;  ///< The greatest weight, or zero if every item counts as one.
  /// What the greatest weight counts as: 2^62 over the number of items, so no sum overflows.
  double unit = 0;

  MORTREE_HOST_DEVICE int words_per_part() const { return greatest > 0 ? 2 : 1; }
};

struct TallyParts {
  Round round;
  const GlobalId* ids;
  std::uint64_t first_id;  ///< If `ids` is null, the items are numbered from this.
  Weights weights;
  int digit_bits;
  std::uint64_t* tallies;  ///< For each part its count, and then any weight.

  MORTREE_HOST_DEVICE std::uint64_t key(Index i, const Stretch& stretch) const {
    if (!stretch.by_id)
      return morton_encode(round.frame.wrapped_place(round.points[i]), stretch.cube);
    return ids != nullptr ? static_cast<std::uint64_t>(ids[i])
                          : first_id + static_cast<unsigned>(i);
  }

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index index = round.states[i] = round.outcome(i);
    if (index < 0) return;
    const Stretch& stretch = round.stretches[index];
    const int bits = lesser(digit_bits, stretch.bits_left);
    const auto digit = key(i, stretch) >> (stretch.bits_left - bits) & ((1U << bits) - 1);
    const Index part = round.states[i] = (index << digit_bits) + static_cast<Index>(digit);
    std::uint64_t* tally = tallies + part * weights.words_per_part();
    fetch_add(tally[0], 1);
    if (weights.greatest == 0) return;
    fetch_add(tally[1],
              static_cast<std::uint64_t>(weights.values[i] / weights.greatest * weights.unit));
  }
};

struct WriteOwners {
  Round round;

  MORTREE_HOST_DEVICE void operator()(Index i) const { round.states[i] = ~round.outcome(i); }
};

struct SurveyWeights {
  AnyColumn weights;
  std::uint64_t* words;  ///< The greatest weight, then `max_count` less the first bad index.

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const double weight = weights[i];
    if (0 <= weight && weight < infinity<double>()) return raise_to(words, ordered_word(weight));
    raise_to(words + 1, static_cast<std::uint64_t>(max_count - i));
  }
};

/// The rank that is to own each point. If any rank has weights, all need one for each point.
template <class Backend>
Buffer<Index, Backend> cut_curve(const Backend& backend, Channel& channel, const AnyPoints& points,
                                 const Frame& frame, const AnyColumn& weights = {},
                                 std::size_t weight_count = 0);

/// The rank that is to own each id, so that the ranks hold them in order. No id is above `highest`.
template <class Backend>
Buffer<Index, Backend> cut_ids(const Backend& backend, Channel& channel,
                               SpanOn<const GlobalId, Backend> ids, GlobalId highest);

}  // namespace mortree::mpi::detail
