#include "mpi/cut.hpp"

#include <algorithm>
#include <string>

#include "mpi/channel.hpp"

namespace mortree::mpi::detail {
namespace {

/// The first ranks take one more of what does not divide.
struct Shares {
  std::uint64_t total, ranks;

  Index owner_at(std::uint64_t weight) const {
    if (total == 0) return 0;
    weight = std::min(weight, total - 1);
    const std::uint64_t share = total / ranks;
    const std::uint64_t larger = total % ranks;
    const bool is_in_larger = weight < larger * (share + 1);
    return static_cast<Index>(is_in_larger ? weight / (share + 1) : (weight - larger) / share);
  }
};

/// A cube, so that ranges are compact however flat the points, and move smoothly with the bounds.
void span_keys(Bucket& bucket, const Box3d& bounds, int id_bits) {
  const Vec3d sides = bounds.max - bounds.min;
  const double side = std::max({sides.x, sides.y, sides.z});
  bucket.cube = merged(bounds, {bounds.min, bounds.min + Vec3d{side, side, side}});
  bucket.by_id = side == 0;
  bucket.bits_left = bucket.by_id ? id_bits : 3 * morton_bits<3>;
}

/// Wide digits save rounds and spread the atomics, while the buckets are few.
int digit_bits_for(std::size_t buckets) { return std::max(4, 13 - width_of(buckets)); }

/// Says what becomes of each bin, and returns the next round's buckets.
std::vector<Bucket> settle(const std::vector<Bucket>& buckets,
                           const std::vector<std::uint64_t>& tallies, int digit_bits,
                           const Shares& shares, std::vector<Index>& outcomes) {
  outcomes.resize(buckets.size() << digit_bits);
  const std::size_t words = tallies.size() / outcomes.size();
  std::vector<Bucket> next;
  std::size_t bin = 0;
  for (Bucket part : buckets) {
    part.bits_left = std::max(0, part.bits_left - digit_bits);
    for (int digit = 0; digit < 1 << digit_bits; ++digit, ++bin) {
      const std::uint64_t count = tallies[bin * words];
      const std::uint64_t weight = tallies[bin * words + words - 1];
      const Index owner = shares.owner_at(part.before);
      const bool can_split = count > 1 && weight > 0 && (!part.by_id || part.bits_left > 0);
      const bool is_cut = can_split && shares.owner_at(part.before + weight - 1) != owner;
      outcomes[bin] = is_cut ? static_cast<Index>(next.size()) : ~owner;
      if (is_cut) next.push_back(part);
      part.before += weight;
    }
  }
  return next;
}

template <class Backend>
void renew_keys(const Backend& backend, Channel& channel, Round round, int id_bits,
                std::vector<Bucket>& buckets) {
  const auto is_spent = [](const Bucket& bucket) { return bucket.bits_left == 0; };
  if (std::none_of(buckets.begin(), buckets.end(), is_spent)) return;
  const auto uploaded = to_backend(backend, buckets);
  round.buckets = uploaded.data();
  auto found = zeros<std::uint64_t>(backend, 6 * buckets.size());
  launch(backend, round.points.count, BoundSpentBuckets{round, found.data()});
  std::vector<std::uint64_t> words = to_host(backend, found);
  channel.max(words);
  for (std::size_t i = 0; i < buckets.size(); ++i) {
    if (is_spent(buckets[i])) span_keys(buckets[i], box_from_words(&words[6 * i]), id_bits);
  }
}

/// `tally` brings the items, and gets the rest round by round.
template <class Backend>
Buffer<Index, Backend> cut_items(const Backend& backend, Channel& channel, TallyBins tally,
                                 int id_bits) {
  const std::size_t count = tally.round.points.count;
  const auto words = static_cast<std::size_t>(tally.weights.words_per_bin());
  auto states = zeros<Index>(backend, count);
  tally.round.states = states.data();
  std::vector<Bucket> buckets(1);
  span_keys(buckets[0], tally.round.frame.extent, id_bits);
  std::vector<Index> outcomes{0};
  Shares shares{0, static_cast<std::uint64_t>(channel.size())};

  for (bool is_first = true;; is_first = false) {
    const auto uploaded_outcomes = to_backend(backend, outcomes);
    tally.round.outcomes = uploaded_outcomes.data();
    if (buckets.empty()) {
      launch(backend, count, WriteOwners{tally.round});
      return states;
    }
    renew_keys(backend, channel, tally.round, id_bits, buckets);
    const auto uploaded_buckets = to_backend(backend, buckets);
    tally.round.buckets = uploaded_buckets.data();
    tally.digit_bits = digit_bits_for(buckets.size());
    auto found = zeros<std::uint64_t>(backend, (buckets.size() << tally.digit_bits) * words);
    tally.tallies = found.data();
    launch(backend, count, tally);

    std::vector<std::uint64_t> tallies = to_host(backend, found);
    channel.sum(tallies);
    for (std::size_t i = words - 1; is_first && i < tallies.size(); i += words) {
      shares.total += tallies[i];
    }
    buckets = settle(buckets, tallies, tally.digit_bits, shares, outcomes);
  }
}

template <class Backend>
Weights survey_weights(const Backend& backend, Channel& channel, const AnyColumn& values,
                       std::size_t weight_count, std::size_t count) {
  std::vector<std::uint64_t> totals{weight_count, count};
  channel.sum(totals);
  if (totals[0] == 0) return {};
  require_size("the array of weights", weight_count, count);
  auto found = zeros<std::uint64_t>(backend, 2);
  launch(backend, count, SurveyWeights{values, found.data()});
  const std::vector<std::uint64_t> words = to_host(backend, found);
  if (words[1] != 0) {
    throw InputError("weight " + std::to_string(max_count - static_cast<Index>(words[1])) +
                     " must be finite, and zero or more");
  }
  return {values, from_ordered_word(channel.max_of(words[0])),
          0x1p62 / static_cast<double>(totals[1])};
}

}  // namespace

template <class Backend>
Buffer<Index, Backend> cut_curve(const Backend& backend, Channel& channel, const AnyPoints& points,
                                 const Frame& frame, const AnyColumn& weights,
                                 std::size_t weight_count) {
  TallyBins tally{};
  tally.round.points = points;
  tally.round.frame = frame;
  tally.first_id = static_cast<std::uint64_t>(channel.rank()) << 31;
  tally.weights = survey_weights(backend, channel, weights, weight_count, points.count);
  return cut_items(backend, channel, tally, 31 + width_of(static_cast<unsigned>(channel.size())));
}

template <class Backend>
Buffer<Index, Backend> cut_ids(const Backend& backend, Channel& channel,
                               SpanOn<const GlobalId, Backend> ids, GlobalId highest) {
  // With no extent, the items are as good as coincident.
  TallyBins tally{};
  tally.round.points.count = ids.size();
  tally.ids = ids.data();
  return cut_items(backend, channel, tally, width_of(static_cast<std::uint64_t>(highest)));
}

#define MORTREE_INSTANTIATE_CUT(Backend)                                                  \
  template Buffer<Index, Backend> cut_curve(const Backend&, Channel&, const AnyPoints&,   \
                                            const Frame&, const AnyColumn&, std::size_t); \
  template Buffer<Index, Backend> cut_ids(const Backend&, Channel&,                       \
                                          SpanOn<const GlobalId, Backend>, GlobalId);
MORTREE_EACH_BACKEND(MORTREE_INSTANTIATE_CUT)

}  // namespace mortree::mpi::detail
