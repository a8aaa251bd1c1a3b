#pragma once

#include "mesh/hulls.hpp"

// Bounds the work of one thread in closest points and collisions.
//
// A search's first walk has a budget of steps, and a query that passes it goes on a list of
// *overruns*. Two *rounds* then finish those. A round cuts the slots into *shares*, as many as it
// has threads for each overrun, and folds their results. The first round has a budget again, since
// among many overruns each gets few threads. What passes that goes to the second, which has none.
// Before either, the tree gets hulls (hulls.hpp) if there are enough overruns to pay for them.
//
// No launch depends on the data, and no answer on which stage has found it.
namespace mortree::detail {

inline constexpr Index unlimited_steps = max_count;

/// Must be all zero before the first walk.
struct OverrunPlan {
  Index counts[2];            ///< The overruns that wait for each round.
  Index wants_hulls;          ///< The first walk has seen that hulls will pay.
  PhaseCounters counters[2];  ///< A list has a job for each of its passes.
};

/// How a round cuts the slots. A share is a subtree of the hulls.
struct Shares {
  static constexpr Index most = 1 << 14;
  static constexpr Index team = 128;  ///< So many results are folded by one thread.

  Index slots, length, count;

  MORTREE_HOST_DEVICE static Shares of(Index slots, Index threads) {
    const Index wanted = clamped(threads, 1, Index{most});
    if (wanted == 1 || slots <= Runs::length) return {slots, slots, 1};
    Offset length = Runs::length;
    while (length * wanted < slots) length *= 2;
    return {slots, static_cast<Index>(length), static_cast<Index>((slots - 1) / length + 1)};
  }
  MORTREE_HOST_DEVICE Index teams() const { return (count + team - 1) / team; }
  MORTREE_HOST_DEVICE SlotRange operator[](Index share) const {
    SlotRange range;
    range.begin = share * length;
    range.end = range.begin + lesser(length, slots - range.begin);
    return range;
  }
};

/// The overruns of one round. An `Entry` says what is left to do of a query. A `Result` says what a
/// share of it has found, and has `has_finished` and `add(other)`.
template <class Entry, class Result>
struct Round {
  Index* count;
  Entry* entries;   ///< With room for every query.
  Result* results;  ///< By entry and share, if each entry has several.
  Result* teams;    ///< Likewise by entry and team.
  Index threads;

  MORTREE_HOST_DEVICE void add(const Entry& entry) const { entries[fetch_add(*count, 1)] = entry; }

  MORTREE_HOST_DEVICE Shares shares(Index slots) const {
    return Shares::of(slots, threads / greater(*count, 1));
  }

  /// Calls `search(entry, slots)` for each share, and `close(entry, result)` with their sum.
  MORTREE_ANY_CALLBACK
  template <class Phases, class Search, class Close>
  MORTREE_HOST_DEVICE void run(Phases& phases, Index slots, const Search& search,
                               const Close& close) const {
    const Shares cut = shares(slots);
    const auto search_share = [&](Index item) {
      Entry& entry = entries[item / cut.count];
      const Result result = search(entry, cut[item % cut.count]);
      if (cut.count == 1) return close(entry, result);
      results[item] = result;
    };
    phases.run(*count * cut.count, search_share, cut.count > 1 ? 1 : 16);
    if (cut.count == 1) return;

    const auto sum = [](const Result* from, Index size) {
      Result total = from[0];
      for (Index i = 1; i < size; ++i) total.add(from[i]);
      return total;
    };
    phases.run(*count * cut.teams(), [&](Index item) {
      const Index first = item % cut.teams() * Shares::team;
      teams[item] = sum(results + item / cut.teams() * cut.count + first,
                        lesser(Index{Shares::team}, cut.count - first));
    });
    phases.run(*count,
               [&](Index at) { close(entries[at], sum(teams + at * cut.teams(), cut.teams())); });
  }
};

template <class Entry, class Result>
struct Overruns {
  /// The steps of a share in the first round.
  static constexpr Index round_budget = 4096;

  OverrunPlan* plan = nullptr;  ///< Null if there is no scratch, and then no walk has a budget.
  Round<Entry, Result> rounds[2] = {};

  Overruns() = default;
  Overruns(Arena& arena, std::size_t queries, std::size_t slots, Index threads)
      : plan(arena.take<OverrunPlan>(1)) {
    const std::size_t items =
        lesser(static_cast<std::size_t>(threads), queries * (slots / Runs::length + 1));
    for (int k = 0; k < 2; ++k) {
      rounds[k] = {plan != nullptr ? plan->counts + k : nullptr, arena.take<Entry>(queries),
                   arena.take<Result>(items), arena.take<Result>(items), static_cast<Index>(items)};
    }
  }

  /// Whether hulls pay from this round on. They cost about what 16 walks of the whole tree do. An
  /// overrun of the first round may be that long, and one of the first walk is at least some
  /// hundred steps.
  MORTREE_HOST_DEVICE bool want_hulls(int round, Index slots) const {
    return plan->wants_hulls != 0 || plan->counts[0] >= 16 + slots / 128 ||
           (round == 1 && plan->counts[1] >= 16);
  }

  /// Runs both rounds, with `search(entry, slots, has_hulls, budget)`. `close(entry, result)` is
  /// called once for each query.
  MORTREE_ANY_CALLBACK
  template <class Phases, class AnyHulls, class Search, class Close>
  MORTREE_HOST_DEVICE void finish(Phases& phases, Index slots, const AnyHulls& hulls,
                                  const Search& search, const Close& close) const {
    bool has_hulls = false;
    MORTREE_NO_UNROLL
    for (int k = 0; k < 2 && plan->counts[k] > 0; ++k) {
      if (!has_hulls && hulls.have_room() && want_hulls(k, slots)) {
        hulls.fit(phases);
        has_hulls = true;
      }
      const Index budget = k == 0 ? round_budget : unlimited_steps;
      const Round<Entry, Result> round = k == 0 ? rounds[0] : rounds[1];
      round.run(
          phases, slots,
          [&](const Entry& entry, const SlotRange& share) {
            return search(entry, share, has_hulls, budget);
          },
          [&](Entry& entry, const Result& result) {
            result.has_finished ? close(entry, result) : rounds[1].add(entry.passed_on(result));
          });
    }
  }
};

/// If many of a sample of the triangles fill little of their boxes, nearly every query would
/// overrun, and had better go to the hulls at once.
struct SliverSample {
  static constexpr int size = 32;
  static constexpr int many = 10;

  MORTREE_HOST_DEVICE static bool is_worth_taking(Index triangles, std::size_t queries) {
    return triangles >= 512 && queries >= 64;
  }

  /// Whether a sample's box has over `ratio` times the area that it would if the triangle filled
  /// it.
  template <class T>
  MORTREE_HOST_DEVICE static bool is_sliver(const Triangle<T, 3>* triangles, Index count,
                                            int sample, Stated<T> ratio) {
    const Triangle<T, 3> triangle = triangles[count / (2 * size) * (2 * sample + 1)];
    const Box<T, 3> box = bounds(triangle);
    const Vec<T, 3> side = box.max - box.min;
    const T area = sum_of_magnitudes(cross(triangle.b - triangle.a, triangle.c - triangle.a));
    return (side.x * side.y + (side.x + side.y) * side.z) / ratio > area;
  }
};

/// The budget of the CPU's first walks. An overrun costs a CPU more than it saves, unless hulls or
/// other threads take it. So walks run long until they have spent on that what hulls would cost.
class CpuBudget {
 public:
  /// The steps of a walk that hulls would not shorten. A step among hulls costs about four.
  static constexpr Index usual = 3072;

  CpuBudget(OverrunPlan* plan, Index slots, bool has_hulls)
      : plan_(plan), slots_(slots), has_hulls_(has_hulls) {}

  /// Sends every query to the hulls if the mesh has many slivers.
  template <class T>
  void sample(const Triangle<T, 3>* triangles, std::size_t queries) {
    if (!has_hulls_ || !SliverSample::is_worth_taking(slots_, queries)) return;
    int slivers = 0;
    for (int i = 0; i < SliverSample::size; ++i)
      slivers += SliverSample::is_sliver(triangles, slots_, i, 12) ? 1 : 0;
    is_thin_ = slivers >= SliverSample::many;
    if (is_thin_) plan_->wants_hulls = 1;
  }

  /// A neighbour of an overrun will most likely be one too.
  Index next(bool follows_overrun) const {
    if (load_relaxed(&plan_->wants_hulls) == 0) return 4 * usual + slots_ / 8;
    return is_thin_ || follows_overrun ? 0 : usual;
  }

  void spend(Index steps) {
    if (steps <= usual || !has_hulls_) return;
    if (fetch_add(excess_, steps - usual) > Offset{32} * slots_)
      store_relaxed(&plan_->wants_hulls, 1);
  }

 private:
  OverrunPlan* plan_;
  Index slots_;
  bool has_hulls_;
  bool is_thin_ = false;
  alignas(64) Offset excess_ = 0;  ///< Apart from what every walk reads.
};

}  // namespace mortree::detail
