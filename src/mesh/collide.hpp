#pragma once

#include "mesh/hull_probe.hpp"
#include "mesh/overruns.hpp"
#include "mesh/pair_search.hpp"
#include "shapes/instantiate.hpp"
#include "tree/write_list.hpp"

// The two passes of a list of pairs, with a bound on the work of a thread (overruns.hpp).
//
// A row is in the order of the other tree's slots. So a walk that runs out of its budget while it
// counts notes the slot at which it stopped, and the rounds count the rest in shares. The filling
// pass stops at the same slot, and each share then writes behind the shares before it.
namespace mortree::detail {

struct PairShare {
  Index count;
  bool has_finished;

  MORTREE_HOST_DEVICE void add(const PairShare& other) {
    count += other.count;
    has_finished &= other.has_finished;
  }
};

struct PairOverrun {
  Index slot;
  Index head;  ///< The entries that the first walk has found, if this round has finished the row.
               ///< Else `no_id`.

  MORTREE_HOST_DEVICE PairOverrun passed_on(const PairShare& /*found*/) const { return *this; }
};

template <PairTest Test, class T, int D, class Memory>
struct PairPass {
  using Search = PairSearch<Test, T, D>;
  using Row = UncappedRow<ListPass<T, D, Memory>>;
  static constexpr bool is_of_meshes = Test == PairTest::triangles;

  Search search;
  ListPass<T, D, Memory> pass;
  Overruns<PairOverrun, PairShare> overruns;
  Index* stops;  ///< By slot of the first tree: the slot of the other before which its walk ended.
  std::conditional_t<is_of_meshes, Hulls<T>, NoHulls> hulls;

  /// The first walk of a row that is wanted. `budget` is that of the counting pass.
  MORTREE_HOST_DEVICE typename Search::Candidates first_walk(Index slot, bool is_live,
                                                             Index budget) const {
    const bool has_stops = is_live && stops != nullptr;
    SlotRange slots;
    if (has_stops && pass.fills()) slots.end = stops[slot];
    return {search, slot, slots, has_stops && !pass.fills() ? budget : unlimited_steps, is_live};
  }

  /// Ends the first walk of a live slot.
  MORTREE_HOST_DEVICE void end_walk(Index slot, const typename Search::Candidates& walk) const {
    if (pass.fills() || stops == nullptr) return;
    stops[slot] = walk.stop();
    if (!walk.has_finished()) overruns.rounds[0].add({slot, no_id});
  }

  /// Counts or fills a row by itself, and returns the steps that it took.
  MORTREE_HOST_DEVICE Index walk_row(Index slot, Index budget) const {
    Row row(pass, search.row(slot));
    Index spent = 0;
    if (row.is_wanted() && search.is_live(slot)) {
      auto walk = first_walk(slot, true, budget);
      for (Index candidate = walk.next(); candidate != no_id; candidate = walk.next()) {
        if (search.meets(slot, candidate)) row.add(search.other.permutation[candidate], T(0));
      }
      end_walk(slot, walk);
      spent = walk.spent();
    }
    row.close();
    return spent;
  }

  /// Finishes the overruns, as a job of phases.hpp.
  MORTREE_ANY_CALLBACK
  template <class Phases>
  MORTREE_HOST_DEVICE void operator()(Phases& phases) const {
    const Index slots = search.other.header->count;
    if (pass.fills()) {
      MORTREE_NO_UNROLL
      for (int k = 0; k < 2; ++k) {
        const auto round = k == 0 ? overruns.rounds[0] : overruns.rounds[1];
        const Shares cut = round.shares(slots);
        const bool has_hulls =
            hulls.have_room() && *round.count > 0 && overruns.want_hulls(k, slots);
        phases.run(
            *round.count * cut.count, [&](Index item) { fill_share(round, cut, item, has_hulls); },
            cut.count > 1 ? 1 : 16);
      }
      return;
    }
    overruns.finish(
        phases, slots, hulls,
        [&](const PairOverrun& entry, const SlotRange& share, bool has_hulls, Index budget) {
          return walk_share(entry.slot, share, has_hulls, budget, no_id);
        },
        [&](PairOverrun& entry, const PairShare& found) {
          const Index row = search.row(entry.slot);
          entry.head = static_cast<Index>(pass.list.offsets[row + 1]);
          pass.write_count(row, Offset{entry.head} + found.count);
        });
  }

 private:
  MORTREE_HOST_DEVICE void fill_share(const Round<PairOverrun, PairShare>& round, const Shares& cut,
                                      Index item, bool has_hulls) const {
    const Index at = item / cut.count, share = item % cut.count;
    const PairOverrun entry = round.entries[at];
    const Index row = search.row(entry.slot);
    if (entry.head == no_id || !pass.fits(row)) return;
    Offset next = pass.list.offsets[row] + entry.head;
    if (cut.count > 1 ? round.results[item].count == 0 : next == pass.list.offsets[row + 1]) return;
    for (Index team = 0; team < share / Shares::team; ++team)
      next += round.teams[at * cut.teams() + team].count;
    for (Index before = item - share % Shares::team; before < item; ++before)
      next += round.results[before].count;
    walk_share(entry.slot, cut[share], has_hulls, unlimited_steps, next);
  }

  /// Searches what the first walk has left of a share. Writes from `at` on, unless that is `no_id`.
  MORTREE_HOST_DEVICE MORTREE_OUT_OF_LINE PairShare walk_share(Index slot, const SlotRange& share,
                                                               [[maybe_unused]] bool has_hulls,
                                                               Index budget, Offset at) const {
    SlotRange rest = share;
    rest.begin = greater(share.begin, stops[slot]);
    if (rest.begin >= rest.end) return {0, true};
    Index count = 0;
    const auto try_candidate = [&](Index candidate) {
      if (!search.meets(slot, candidate)) return;
      if (at != no_id)
        pass.write(at + count,
                   {search.row(slot), search.other.permutation[candidate], T(0), {}, {}});
      ++count;
    };
    typename Search::Candidates walk(search, slot, rest, budget);
    if constexpr (is_of_meshes) {
      if (has_hulls) {
        const bool has_finished = walk_hulls(slot, walk, rest, budget, try_candidate);
        return {count, has_finished};
      }
    }
    for (Index candidate = walk.next(); candidate != no_id; candidate = walk.next())
      try_candidate(candidate);
    return {count, walk.has_finished()};
  }

  /// Takes the hulls from left to right, and returns whether it has finished within the budget. The
  /// slots end where a subtree does.
  template <class Visit>
  MORTREE_HOST_DEVICE bool walk_hulls(Index slot, const typename Search::Candidates& rules,
                                      const SlotRange& slots, Index budget,
                                      const Visit& visit) const {
    const HullProbe<T> probe(primitive_at<Triangle<T, 3>>(search.tree, slot),
                             search.partners != Partners::all);
    const Runs all = Runs::around(slots);
    // The largest subtree that starts at a run.
    const auto from = [&](Index run) {
      return Runs{run, run == 0 ? all.end : lesser(all.end, run + (run & -run))};
    };
    for (Runs at = from(all.first); at.first < all.end;) {
      count_work();
      if (budget != unlimited_steps) budget -= 4;
      if (budget < 0) return false;
      const Hull<T>& hull = hulls[at];
      if (!rules.may_meet(hull.upright) || probe.misses(hull)) {
        at = from(at.end);
      } else if (!at.is_leaf()) {
        at.end = at.middle();
      } else {
        const Index first = at.first * Runs::length;
        const Index end = first + lesser(Index{Runs::length}, slots.end - first);
        for (Index other = greater(first, slots.begin); other < end; ++other) {
          if (!rules.is_candidate(other)) continue;
          if (budget != unlimited_steps) budget -= Search::candidate_steps;
          visit(other);
        }
        at = from(at.end);
      }
    }
    return true;
  }
};

/// The first walks of a pass. Each back end has its own, in collide.cpp and collide.cu.
template <PairTest Test, class T, int D>
void walk_pairs(const Cpu& backend, const PairPass<Test, T, D, Host>& job);
#ifdef MORTREE_HAS_CUDA
template <PairTest Test, class T, int D>
void walk_pairs(const Cuda& backend, const PairPass<Test, T, D, Device>& job);
#endif

template <PairTest Test, class T, int D, class Backend>
CsrStatus<Backend> run_pairs(const Backend& backend, const TreeStorage<Backend>& storage,
                             const AnyTree<T, D>& tree, const AnyTree<T, D>& other,
                             std::size_t other_size, Partners partners,
                             const ListTarget<T, D, Backend>& target) {
  using Job = PairPass<Test, T, D, typename Backend::Memory>;
  refuse_displacements(target);
  const std::size_t rows = storage.size();
  const auto lay_out = [&](Arena& arena) {
    Job job{{tree, other, static_cast<Index>(rows), partners},
            {},
            {arena, rows, other_size, phase_threads(backend)},
            arena.take<Index>(rows),
            {}};
    if constexpr (Job::is_of_meshes) {
      job.hulls = {arena, static_cast<const Triangle<T, 3>*>(other.primitives), other.permutation,
                   other.header, rows >= 16 ? other_size : 0};
    }
    return job;
  };
  const auto lock = lock_scratch(backend);
  // Scratch cannot grow in a capture. With no block, the job has no lists.
  Arena none;
  Job job = can_have(backend, Scratch::stage, measured_bytes(lay_out))
                ? stage_scratch(backend, lay_out)
                : lay_out(none);
  OverrunPlan* plan = job.overruns.plan;
  if (plan != nullptr) zero_bytes(backend, plan, sizeof(OverrunPlan));
  return write_list(backend, {rows, {}, &storage.faults()}, target, [&](const auto& pass) {
    job.pass = pass;
    walk_pairs(backend, job);
    if (plan != nullptr) run_phases(backend, &plan->counters[pass.fills() ? 1 : 0], job);
  });
}

#define MORTREE_INSTANTIATE_PAIR_TEST(Backend, Test, T, D)                                     \
  template CsrStatus<Backend> run_pairs<PairTest::Test>(                                       \
      const Backend&, const TreeStorage<Backend>&, const AnyTree<T, D>&, const AnyTree<T, D>&, \
      std::size_t, Partners, const ListTarget<T, D, Backend>&);

#define MORTREE_INSTANTIATE_PAIRS(Backend)                          \
  MORTREE_EACH_SPACE(MORTREE_INSTANTIATE_PAIR_TEST, Backend, boxes) \
  MORTREE_INSTANTIATE_PAIR_TEST(Backend, triangles, float, 3)       \
  MORTREE_INSTANTIATE_PAIR_TEST(Backend, triangles, double, 3)

}  // namespace mortree::detail
