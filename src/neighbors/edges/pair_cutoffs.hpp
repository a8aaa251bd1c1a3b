#pragma once

#include <mortree/edges.hpp>

#include "core/radius.hpp"

// Cutoffs that may differ from pair to pair. Only the back end can read them, so a kernel checks
// them and finds the greatest. A search goes out to that, and then asks each pair.
namespace mortree::detail {

/// It starts as zero.
template <class T>
struct CutoffSurvey {
  FaultRecord fault;
  T greatest;
};

template <class T>
struct PairCutoffs {
  T all, squared_all;
  Column<T> radii;
  Combine combine;
  CutoffTable<T> table;
  bool half;
  CutoffSurvey<T>* survey;  ///< Null if all pairs have one cutoff.

  MORTREE_HOST_DEVICE bool vary() const { return survey != nullptr; }
  MORTREE_HOST_DEVICE bool are_bad() const { return vary() && survey->fault.word != 0; }
  MORTREE_HOST_DEVICE T greatest() const { return vary() ? survey->greatest : all; }
  MORTREE_HOST_DEVICE T greatest_squared() const {
    return vary() ? largest_squared_distance(survey->greatest) : squared_all;
  }

  /// Whether a pair within the greatest cutoff is within its own. The cutoffs must not be bad.
  template <int D>
  MORTREE_HOST_DEVICE bool reach(const Pair<T, D>& pair) const {
    if (!vary()) return true;
    const T forth = one_way(pair.i, pair.j);
    const T back = one_way(pair.j, pair.i);
    if (combine == Combine::sum) return pair.distance() <= forth + back;
    return pair.distance() <= (half || combine == Combine::max ? greater(forth, back) : forth);
  }

 private:
  MORTREE_HOST_DEVICE T one_way(Index i, Index j) const {
    if (table.types == nullptr) return radii[i];
    return table.entries[Offset{table.types[i]} * table.type_count + table.types[j]];
  }
};

/// Each thread takes many items, so that few of them need the atomic.
template <class T>
struct SurveyCutoffs {
  PairCutoffs<T> cutoffs;
  Index point_count;
  Index threads;

  MORTREE_HOST_DEVICE void operator()(Index thread) const {
    const CutoffTable<T>& table = cutoffs.table;
    const bool has_table = table.types != nullptr;
    FaultRecord* fault = &cutoffs.survey->fault;
    const Offset count = has_table ? Offset{table.type_count} * table.type_count : point_count;
    T greatest = 0;
    for (Offset at = thread; at < count; at += threads) {
      const T cutoff = has_table ? table.entries[at] : cutoffs.radii[static_cast<Index>(at)];
      if (!(cutoff >= 0)) report(fault, Fault::bad_radius, static_cast<Index>(at));
      greatest = greater(greatest, cutoff);
    }
    for (Offset at = thread; has_table && at < point_count; at += threads) {
      const bool is_known = table.types[at] >= 0 && table.types[at] < table.type_count;
      if (!is_known) report(fault, Fault::bad_type, static_cast<Index>(at));
    }
    fetch_max(cutoffs.survey->greatest, cutoffs.combine == Combine::sum ? 2 * greatest : greatest);
  }
};

/// Throws for what the host can see. The result has no survey yet.
template <class T>
PairCutoffs<T> checked_cutoffs(const CutoffStorage<T>& given, std::size_t point_count, bool half) {
  const RadiusStorage<T>& radius = given.radius;
  if (radius.each)
    require_size("the array of radii (one for each point)", radius.count, point_count);
  if (given.table) {
    require_size("the array of types (one for each point)", given.table->point_count, point_count);
    const auto side = static_cast<std::size_t>(given.table->type_count);
    checked_count(side * side, "cutoffs");
  }
  return {radius.all,
          checked_squared_radius("the cutoff", radius.all),
          radius.each.value_or(Column<T>{}),
          radius.combine,
          given.table.value_or(CutoffTable<T>{}),
          half,
          nullptr};
}

template <class T, class Backend>
void survey_cutoffs(const Backend& backend, const PairCutoffs<T>& cutoffs, Index point_count) {
  zero_bytes(backend, cutoffs.survey, sizeof(CutoffSurvey<T>));
  const Index types = cutoffs.table.type_count;
  const Index threads =
      std::is_same_v<Backend, Cpu> ? 1 : clamped(greater(point_count, types * types) / 8, 1, 4096);
  for_each(backend, static_cast<std::size_t>(threads),
           SurveyCutoffs<T>{cutoffs, point_count, threads});
}

}  // namespace mortree::detail
