#pragma once

#include <cstdint>
#include <functional>

#include <mortree/detail/core/loops.hpp>
#include <mortree/detail/neighbors/verlet_rows.hpp>

// How a Verlet list asks its filter.
//
// A rebuild asks about each candidate and lists only those that pass, which is right if the answer
// depends on the ids alone. If probing shows that it does not, or if rows are searched for another
// reason, each update asks about each pair within the cutoff, and stores the verdicts.
namespace mortree::detail {

/// Writes the verdicts of one row, in the order of its search, and notes if they need more room.
template <class T, int D, class Filter>
struct JudgeRow {
  VerletRows<T, D> rows;
  Filter filter;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    const Index words = rows.state->verdict_words;
    std::uint32_t* verdicts = rows.state->verdicts + Offset{i} * words;
    Index number = 0;
    rows.search(i, [&](const Pair<T, D>& pair) {
      const Index word = number / 32, bit = number++ % 32;
      if (word >= words) return;
      verdicts[word] = (bit > 0 ? verdicts[word] : 0) | (passes(filter, pair) ? 1U << bit : 0);
    });
    if (number > Offset{32} * words) fetch_max(rows.state->most_verdicts, number);
  }
};

/// The filter as a rebuild asks it. It also asks about the same two points when they nearly touch,
/// and when they are a cutoff apart the other way round. Answers that differ cannot be kept until
/// the next rebuild. If the filter reads only the ids, the compiler drops these questions.
template <class T, int D, class Filter>
struct ProbedFilter {
  Filter filter;
  VerletState* state;
  T cutoff;

  MORTREE_HOST_DEVICE bool operator()(const Pair<T, D>& pair) const {
    Vec<T, D> unit{};
    unit.x = 1;
    Steps<D> other_shift = Steps<D>{} - pair.shift;
    ++other_shift.x;
    if (pair.distance_squared > 0) unit = normalized(pair.displacement);
    const auto at = [&](T length, const Steps<D>& shift) {
      return passes(filter, Pair<T, D>{pair.i, pair.j, length * length, unit * length, shift});
    };
    const bool is_kept = passes(filter, pair);
    if (at(cutoff / 1024, {}) != is_kept || at(-cutoff, other_shift) != is_kept) {
      store_relaxed(&state->has_geometric_filter, 1);
    }
    return is_kept;
  }
};

/// The launches that need the type of a list's filter. Both are empty if it has none.
template <class T, int D, class Backend>
struct VerletFilter {
  std::function<FilteredPass<CellListSearch<T, D>, Backend>(VerletState*, T cutoff)> for_rebuilds;
  std::function<void(const Backend&, const VerletRows<T, D>&)> judge;

  explicit VerletFilter(KeepAll /*none*/) {}

  template <class Filter>
  explicit VerletFilter(const Filter& filter)
      : for_rebuilds([filter](VerletState* state, T cutoff) {
          return with_filter<CellListSearch<T, D>, Backend>(
              ProbedFilter<T, D, Filter>{filter, state, cutoff});
        }),
        judge([filter](const Backend& backend, const VerletRows<T, D>& rows) {
          for_each_below(backend, &rows.state->searched_rows, JudgeRow<T, D, Filter>{rows, filter});
        }) {}
};

}  // namespace mortree::detail
