#pragma once

#include <mortree/morton.hpp>

#include "mpi/frame.hpp"

// Cutting the items of all ranks into equal ranges of their keys, without sorting them.
//
// All items start in one bucket. A round tallies each bucket by the next digit of its keys, and
// sums the tallies over the ranks. A bin that holds a cut is a bucket of the next round, and any
// other has its owner. A bucket that runs out of digits gets new keys over its own bounds, so an
// outlier costs only rounds, and coincident points are cut by their places in the input.
namespace mortree::mpi::detail {

struct Bucket {
  Box3d cube;  ///< That the Morton keys span.
  bool by_id;
  int bits_left;
  std::uint64_t before;  ///< The weight that precedes it on the curve.
};

/// What the kernels of a round share. An item's state is its bin of the last round, or the
/// complement of its owner.
struct Round {
  AnyPoints points;
  Frame frame;
  Index* states;
  const Index* outcomes;  ///< For each of those bins, a bucket or the complement of an owner.
  const Bucket* buckets;

  MORTREE_HOST_DEVICE Index outcome(Index i) const {
    return states[i] < 0 ? states[i] : outcomes[states[i]];
  }
};

struct BoundSpentBuckets {
  Round round;
  std::uint64_t* words;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index bucket = round.outcome(i);
    if (bucket < 0 || round.buckets[bucket].bits_left > 0) return;
    include_in(words + 6 * bucket, round.frame.wrapped_place(round.points[i]));
  }
};

/// Integers, whose sums do not depend on the order.
struct Weights {
  AnyColumn values;
  double greatest = 0;  ///< Zero if every item counts as one.
  double unit = 0;      ///< What that counts as.

  MORTREE_HOST_DEVICE int words_per_bin() const { return greatest > 0 ? 2 : 1; }
};

struct TallyBins {
  Round round;
  const GlobalId* ids;
  std::uint64_t first_id;  ///< If there is no array.
  Weights weights;
  int digit_bits;
  std::uint64_t* tallies;  ///< For each bin its count, and then any weight.

  MORTREE_HOST_DEVICE std::uint64_t key(Index i, const Bucket& bucket) const {
    if (!bucket.by_id)
      return morton_encode(round.frame.wrapped_place(round.points[i]), bucket.cube);
    return ids != nullptr ? static_cast<std::uint64_t>(ids[i])
                          : first_id + static_cast<unsigned>(i);
  }

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index index = round.states[i] = round.outcome(i);
    if (index < 0) return;
    const Bucket& bucket = round.buckets[index];
    const int bits = lesser(digit_bits, bucket.bits_left);
    const auto digit = key(i, bucket) >> (bucket.bits_left - bits) & ((1U << bits) - 1);
    const Index bin = round.states[i] = (index << digit_bits) + static_cast<Index>(digit);
    std::uint64_t* tally = tallies + bin * weights.words_per_bin();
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
  std::uint64_t* words;  ///< The greatest, then `max_count` less the first bad index.

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const double weight = weights[i];
    if (0 <= weight && weight < infinity<double>()) return raise_to(words, ordered_word(weight));
    raise_to(words + 1, static_cast<std::uint64_t>(max_count - i));
  }
};

/// The owner of each point. There are weights if any rank has some.
template <class Backend>
Buffer<Index, Backend> cut_curve(const Backend& backend, Channel& channel, const AnyPoints& points,
                                 const Frame& frame, const AnyColumn& weights = {},
                                 std::size_t weight_count = 0);

/// The owner of each id, if the ranks hold them in order. None is above `highest`.
template <class Backend>
Buffer<Index, Backend> cut_ids(const Backend& backend, Channel& channel,
                               SpanOn<const GlobalId, Backend> ids, GlobalId highest);

}  // namespace mortree::mpi::detail
