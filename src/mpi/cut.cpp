#include "mpi/cut.hpp"

#include <algorithm>
#include <string>

#include "mpi/channel.hpp"

namespace mortree::mpi::detail {
namespace {

/// The division of the total weight among the ranks. The first ranks take one more of what does not
/// divide.
struct Quotas {
  std::uint64_t total, ranks;

  /// The rank that owns the item which has so much weight before it on the curve.
  Index owner_at(std::uint64_t weight) const {
    if (total == 0) return 0;
    weight = std::min(weight, total - 1);
    const std::uint64_t quota = total / ranks;
    const std::uint64_t larger = total % ranks;
    const bool is_in_larger = weight < larger * (quota + 1);
    return static_cast<Index>(is_in_larger ? weight / (quota + 1) : (weight - larger) / quota);
  }
};

/// Gives a stretch new keys. They span a cube around its bounds, so that ranges are compact however
/// flat the points, and move smoothly with the bounds.
void span_keys(Stretch& stretch, const Box3d& bounds, int id_bits) {
  const Vec3d sides = bounds.max - bounds.min;
  const double side = std::max({sides.x, sides.y, sides.z});
  stretch.cube = merged(bounds, {bounds.min, bounds.min + Vec3d{side, side, side}});
  stretch.by_id = side == 0;
  stretch.bits_left = stretch.by_id ? id_bits : 3 * morton_bits<3>;
}

/// Wide digits save rounds and spread the atomics, while the stretches are few.
int digit_bits_for(std::size_t stretches) { return std::max(4, 13 - width_of(stretches)); }

/// Says what becomes of each part, and returns the next round's stretches.
std::vector<Stretch> settle(const std::vector<Stretch>& stretches,
                            const std::vector<std::uint64_t>& tallies, int digit_bits,
                            const Quotas& quotas, std::vector<Index>& outcomes) {
  outcomes.resize(stretches.size() << digit_bits);
  const std::size_t words = tallies.size() / outcomes.size();
  std::vector<Stretch> next;
  std::size_t part = 0;
  for (Stretch candidate : stretches) {
    candidate.bits_left = std::max(0, candidate.bits_left - digit_bits);
    for (int digit = 0; digit < 1 << digit_bits; ++digit, ++part) {
      const std::uint64_t count = tallies[part * words];
      const std::uint64_t weight = tallies[part * words + words - 1];
      const Index owner = quotas.owner_at(candidate.before);
      const bool can_split =
          count > 1 && weight > 0 && (!candidate.by_id || candidate.bits_left > 0);
      const bool is_cut = can_split && quotas.owner_at(candidate.before + weight - 1) != owner;
      outcomes[part] = is_cut ? static_cast<Index>(next.size()) : ~owner;
      if (is_cut) next.push_back(candidate);
      candidate.before += weight;
    }
  }
  return next;
}

/// Gives new keys to the stretches that have run out of digits.
template <class Backend>
void renew_keys(const Backend& backend, Channel& channel, Round round, int id_bits,
                std::vector<Stretch>& stretches) {
  const auto is_spent = [](const Stretch& stretch) { return stretch.bits_left == 0; };
  if (std::none_of(stretches.begin(), stretches.end(), is_spent)) return;
  const auto uploaded = to_backend(backend, stretches);
  round.stretches = uploaded.data();
  auto found = zeros<std::uint64_t>(backend, 6 * stretches.size());
  launch(backend, round.points.count, BoundSpentStretches{round, found.data()});
  std::vector<std::uint64_t> words = to_host(backend, found);
  channel.max(words);
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    if (is_spent(stretches[i])) span_keys(stretches[i], box_from_words(&words[6 * i]), id_bits);
  }
}

/// Runs the rounds, and returns each item's owner. `tally` comes with the items and their weights,
/// and its other members are set round by round.
template <class Backend>
Buffer<Index, Backend> cut_items(const Backend& backend, Channel& channel, TallyParts tally,
                                 int id_bits) {
  const std::size_t count = tally.round.points.count;
  const auto words = static_cast<std::size_t>(tally.weights.words_per_part());
  auto states = zeros<Index>(backend, count);
  tally.round.states = states.data();
  std::vector<Stretch> stretches(1);
  span_keys(stretches[0], tally.round.frame.extent, id_bits);
  std::vector<Index> outcomes{0};
  Quotas quotas{0, static_cast<std::uint64_t>(channel.size())};

  for (bool is_first = true;; is_first = false) {
    const auto uploaded_outcomes = to_backend(backend, outcomes);
    tally.round.outcomes = uploaded_outcomes.data();
    if (stretches.empty()) {
      launch(backend, count, WriteOwners{tally.round});
      return states;
    }
    renew_keys(backend, channel, tally.round, id_bits, stretches);
    const auto uploaded_stretches = to_backend(backend, stretches);
    tally.round.stretches = uploaded_stretches.data();
    tally.digit_bits = digit_bits_for(stretches.size());
    auto found = zeros<std::uint64_t>(backend, (stretches.size() << tally.digit_bits) * words);
    tally.tallies = found.data();
    launch(backend, count, tally);

    std::vector<std::uint64_t> tallies = to_host(backend, found);
    channel.sum(tallies);
    for (std::size_t i = words - 1; is_first && i < tallies.size(); i += words) {
      quotas.total += tallies[i];
    }
    stretches = settle(stretches, tallies, tally.digit_bits, quotas, outcomes);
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
  TallyParts tally{};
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
  TallyParts tally{};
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
