#pragma once

#include <mortree/detail/core/loops.hpp>
#include <mortree/detail/tree/list_pass.hpp>
#include <mortree/traverse.hpp>

// How one thread counts or fills a row of a list, or a part of one (see long_rows.hpp).
//
// A row's *candidates* are the slots of its system, once for each image, in the order of a lone
// walk. A part is a range of those, so the parts of a row, end to end, have its entries in order.
// A search skips the nodes that are out of reach or outside the part. When it only counts, it takes
// a node that lies wholly in range by its size.
//
// `Rows` says what is searched for. It has `size()`, `tree()`, `query(item)`, and for a query,
// which has `row` and `is_live`, `slots(query)`, `image_count(query)` and `probe(query, image)`.
// That has:
//
//   nears(node, box)      whether the node may hold an entry
//   covers(box)           whether all in the box is in range
//   counts_whole()        whether `count(first, end)` gives the entries among such slots
//   finds(slot, pair)     whether the slot has an entry, which it then sets
namespace mortree::detail {

/// A range of a row's candidates.
struct RowPart {
  SlotRange slots;  ///< All of the system's.
  Offset begin, end;

  MORTREE_HOST_DEVICE Index slot_count() const { return slots.end - slots.begin; }
  MORTREE_HOST_DEVICE bool is_empty() const { return begin >= end; }

  /// The image of the first candidate. The part must not be empty.
  MORTREE_HOST_DEVICE Index first_image() const {
    return begin < slot_count() ? 0 : static_cast<Index>(begin / slot_count());
  }
  MORTREE_HOST_DEVICE bool reaches(Index image) const { return Offset{image} * slot_count() < end; }

  /// The part's slots in one of the images that it reaches.
  MORTREE_HOST_DEVICE SlotRange slots_in(Index image) const {
    const Offset first = Offset{image} * slot_count();
    SlotRange range = slots;
    range.begin += static_cast<Index>(greater(begin - first, Offset{0}));
    range.end = slots.begin + static_cast<Index>(lesser(end - first, Offset{slot_count()}));
    return range;
  }

  /// One of so many pieces of a whole row. The last may be empty, since a piece that is too short
  /// would not repay the way down to it.
  MORTREE_HOST_DEVICE RowPart piece(Index index, Index pieces) const {
    const Offset length = greater((end + pieces - 1) / pieces, Offset{1024});
    return {slots, index * length, lesser(end, (index + 1) * length)};
  }
};

/// All the candidates of a live query.
template <class Rows, class Query>
MORTREE_HOST_DEVICE RowPart whole_row(const Rows& rows, const Query& query) {
  SlotRange slots = rows.slots(query);
  slots.end = greater(slots.begin, lesser(slots.end, rows.tree().size()));
  return {slots, 0, Offset{rows.image_count(query)} * (slots.end - slots.begin)};
}

/// How far a search goes.
struct Effort {
  bool only_counts = false;
  Offset enough = endless;  ///< It may stop at this count.
  /// It returns `over_budget` past this many steps. A node that is counted whole takes a step for
  /// each slot, as it will in the filling pass.
  Offset budget = endless;
};

/// The effort of a pass.
template <class Pass>
MORTREE_HOST_DEVICE Effort effort_of(const Pass& pass, Offset budget = endless) {
  return pass.fills() ? Effort{} : Effort{true, pass.enough(), budget};
}

/// Returns the number of entries in a part. Unless it only counts, it calls `take(pair, before)`
/// for each, with the number of those before it.
template <class Rows, class Query, class Take>
MORTREE_HOST_DEVICE Offset search_alone(const Rows& rows, const Query& query, const RowPart& part,
                                        const Effort& effort, const Take& take) {
  if (part.is_empty()) return 0;
  const auto* nodes = rows.tree().nodes;
  Offset count = 0;
  Offset steps_left = effort.budget;
  const auto goes_on = [&] { return steps_left >= 0 && count < effort.enough; };
  for (Index image = part.first_image(); part.reaches(image) && goes_on(); ++image) {
    const SlotRange slots = part.slots_in(image);
    const auto probe = rows.probe(query, image);
    const bool counts_whole = effort.only_counts && probe.counts_whole();
    const auto enter = [&](Index node, const auto& box) {
      --steps_left;
      if (!goes_on() || !probe.nears(node, box)) return false;
      const bool is_whole = counts_whole && probe.covers(box);
      if (!is_whole && slots.begin == part.slots.begin) return true;
      const Index first = greater(nodes[node].first, slots.begin);
      const Index end = lesser(nodes[nodes[node].skip].first, slots.end);
      if (!is_whole || first >= end) return first < end;
      count += probe.count(first, end);
      steps_left -= end - first;
      return false;
    };
    walk_slots(rows.tree(), slots, enter, [&](Index slot) {
      --steps_left;
      typename Rows::PairType pair{};
      if (!probe.finds(slot, pair)) return;
      if (!effort.only_counts) take(pair, count);
      ++count;
    });
  }
  return steps_left >= 0 || count >= effort.enough ? count : over_budget;
}

/// A thread by itself, as a *team*: those who search a part together.
struct LoneTeam {
  /// Counts a part, or writes it from `start` on.
  template <class Rows, class Query, class Pass>
  MORTREE_HOST_DEVICE static Offset search(const Rows& rows, const Query& query,
                                           const RowPart& part, const Effort& effort,
                                           const Pass& pass, Offset start) {
    return search_alone(rows, query, part, effort,
                        [&](const auto& pair, Offset before) { pass.write(start + before, pair); });
  }

  MORTREE_HOST_DEVICE static Offset sum(const Offset* counts, Index size) {
    Offset total = 0;
    for (Index i = 0; i < size; ++i) total += counts[i];
    return total;
  }

  /// Whether this thread writes what the whole team knows.
  MORTREE_HOST_DEVICE static bool leads() { return true; }
};

/// Counts or fills one of the `parts` of a row, whose counts are at `counts` if they are several.
/// Returns false if that took more than `budget`, and then changes nothing.
MORTREE_ANY_CALLBACK
template <class Team, class Rows, class Pass>
MORTREE_HOST_DEVICE bool run_part(const Rows& rows, const Pass& pass, Index item, Index part,
                                  Index parts, Offset* counts, Offset budget = endless) {
  if (pass.fills() && parts > 1 && counts[part] == 0) return true;
  auto query = rows.query(static_cast<std::size_t>(item));
  const Offset start = pass.fills() ? pass.start(query) + Team::sum(counts, part) : 0;
  if (!query.is_live) return true;
  const Offset count = Team::search(rows, query, whole_row(rows, query).piece(part, parts),
                                    effort_of(pass, budget), pass, start);
  if (count == over_budget) return false;
  if (!pass.fills() && Team::leads()) {
    if (parts > 1) counts[part] = count;
    pass.add_count(query.row, count);
  }
  return true;
}

/// Counts or fills the row of an item by a lone walk, unless that is set aside.
template <class Rows, class Pass>
struct RunLoneRow {
  Rows rows;
  Pass pass;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const auto item = static_cast<std::size_t>(i);
    if (pass.fills() && !pass.long_rows.is_in_place(item)) return;
    auto query = rows.query(item);
    const Offset start = pass.fills() ? pass.start(query) : 0;
    if (pass.fills() && (!query.is_live || start == pass.list.offsets[query.row + 1])) return;
    const Effort effort = effort_of(pass, pass.long_rows.lone_steps);
    Offset count = query.is_live ? over_budget : 0;
    if (query.is_live && effort.budget > 0) {
      count = LoneTeam::search(rows, query, whole_row(rows, query), effort, pass, start);
    }
    if (!pass.fills()) pass.write_first_count(item, query.row, count);
  }
};

template <class Rows, class Pass>
void finish_long_rows(const Cpu& backend, const Rows& rows, const Pass& pass) {
  const LongRows& long_rows = pass.long_rows;
  if (!long_rows.has_queues() || *long_rows.split.size == 0) return;
  const Index parts = long_rows.parts();
  const auto run = [&](Index task) {
    const Index part = task % parts;
    Offset* counts = parts > 1 ? long_rows.part_counts + (task - part) : nullptr;
    run_part<LoneTeam>(rows, pass, long_rows.split.items[task / parts], part, parts, counts);
  };
  const Index tasks = *long_rows.split.size * parts;
  run_loop(backend, static_cast<std::size_t>(tasks), run, /*grain=*/1);
}

/// A pass in which each row starts with a thread of its own.
template <class Backend, class Rows, class Pass>
void run_lone_pass(const Backend& backend, const Rows& rows, const Pass& pass) {
  if (!pass.fills() || pass.long_rows.lone_steps > 0) {
    run_loop(backend, rows.size(), RunLoneRow<Rows, Pass>{rows, pass});
  }
  finish_long_rows(backend, rows, pass);
}

}  // namespace mortree::detail
