#pragma once

#include "support/answers.hpp"
#include "support/worlds.hpp"

// Neighbours in a world, by a loop over every pair and image. It shares no arithmetic with the
// library, which still has to match it to the bit.
namespace mortree::test {

/// A Pair of any type, in its row. What a list does not store is zero.
struct Entry {
  Index j = 0;
  Vec3i shift = {};
  double distance = 0;
  Vec3d displacement = {};
};

bool operator==(const Entry& a, const Entry& b);
doctest::String toString(const Entry& entry);  // NOLINT(readability-identifier-naming): doctest's.

using EntryRows = std::vector<std::vector<Entry>>;

inline constexpr Store store_all =
    Store::distances | Store::displacements | Store::shifts | Store::counts;

inline bool has(Store store, Store part) { return (store | part) == store; }

/// The one filter of the tests. It drops one pair in `period`, and none if that is zero.
struct Sieve {
  Index period = 0;
  bool sees_geometry = true;  ///< If not, it goes by ids, and keeps a point's own images.

  template <class T>
  MORTREE_HOST_DEVICE bool operator()(const Pair<T, 3>& pair) const {
    if (period == 0 || (!sees_geometry && pair.i == pair.j)) return true;
    const Index geometry = pair.shift.x + 2 * pair.shift.z + (pair.displacement.y > 0 ? 1 : 0);
    return (pair.i + 5 * pair.j + (sees_geometry ? geometry : 0)) % period != 0;
  }
};

/// A neighbour query, and the form of its answer.
struct Question {
  double radius = 0;
  NeighborOptions options = {};
  std::optional<World> probes = {};  ///< Without them, a self query.
  std::vector<double> radii = {};    ///< If not empty, in place of the radius.
  Combine combine = Combine::gather;
  Sieve sieve = {};
  Store store = store_all;
  bool uses_tree = true;
  std::optional<std::size_t> room = {};  ///< Of the caller's buffers. Without it, a Csr.
};

std::string describe(const Question& question);

/// Each row whole, whatever `max_neighbors` is, and with that set in the order that it promises.
EntryRows brute_force_pairs(const World& world, const Question& question);

Nearest<double> brute_force_nearest(const World& world, const std::optional<World>& probes, int k,
                                    const KnnOptions& options);

std::vector<Index> brute_force_clusters(const World& world, double eps, Index min_points);

/// The distance of some pair, at or not far below `radius`, so that a tie falls on the ball.
double telling_radius(Random& random, const World& world, double radius);

/// Mixes all options but the filter. Without probes, the list has roughly `pairs` entries at most.
Question draw_question(Random& random, const World& world, std::optional<World> probes,
                       double pairs = 20'000);

/// Sorts each row of both, and names the first difference.
std::string unordered_difference(EntryRows found, EntryRows expected);

}  // namespace mortree::test
