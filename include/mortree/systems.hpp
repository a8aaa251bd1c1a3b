#pragma once

#include <cstddef>
#include <type_traits>

#include <mortree/cell.hpp>
#include <mortree/input.hpp>

// Inputs of points that lie in a periodic cell, or are a batch of independent systems, or both.
namespace mortree {

template <class T, int D, class Where>
struct Systems;

/// What `periodic` and `batch` make of an input.
template <class Input>
using SystemsOf = Systems<ScalarOf<typename Input::Primitive>, Input::Primitive::dimensions,
                          typename Input::Memory>;

/// The cell that goes with an input's precision and dimensions.
template <class Input>
using CellOf = Cell<ScalarOf<typename Input::Primitive>, Input::Primitive::dimensions>;

/// Puts `points(...)` or `batch(...)` in a periodic cell. The points may lie outside it.
template <class Input>
SystemsOf<Input> periodic(const Input& input, const CellOf<Input>& cell) {
  SystemsOf<Input> systems(input);
  systems.cells = {};
  systems.cell = cell;
  return systems;
}

/// Takes a cell for each system, or one for all, in the same memory as the points. They are read
/// when the work runs, so a captured graph follows a cell that changes.
template <class Input>
SystemsOf<Input> periodic(const Input& input, SpanOn<const CellOf<Input>, Input> cells) {
  SystemsOf<Input> systems(input);
  if (cells.empty() && input.size() > 0) throw InputError("the array of cells is empty");
  systems.cells = cells;
  return systems;
}

/// Divides the points into systems. System s has the points from `starts[s]` up to `starts[s + 1]`,
/// and no query crosses from one system to another. `starts` lies in the same memory as the points.
template <class Input>
SystemsOf<Input> batch(const Input& input, SpanOn<const Index, Input> starts) {
  if (starts.empty()) throw InputError("a batch's starts need one more entry than it has systems");
  detail::checked_count(starts.size(), "systems");
  if (starts.size() == 1) detail::require_size("a batch of no systems", input.size(), 0);
  SystemsOf<Input> systems(input);
  if (starts.size() > 1) systems.starts = starts;
  return systems;
}

/// The point type of `points`, `periodic` or `batch`, and of nothing else.
template <class Input>
using PointOf =
    std::enable_if_t<detail::is_point<typename Input::Primitive>, typename Input::Primitive>;

/// What a batch call takes as its points: `points(...)`, or `batch(...)` for a tree of a batch.
template <class Primitive, class Backend>
using QueriesFor = SystemsOf<InputOf<VecOf<Primitive>, Backend>>;

/// Points that are periodic, or a batch of independent systems, or both. Made by `periodic` and
/// `batch`, and accepted wherever points are indexed.
template <class T, int D, class Where>
struct Systems {
  using Primitive = Vec<T, D>;
  using Memory = Where;

  Points<T, D, Where> points;
  Span<const Index, Where> starts;      ///< As given to `batch`. Empty for one system.
  Span<const Cell<T, D>, Where> cells;  ///< If empty, all systems have `cell`.
  Cell<T, D> cell{{}, {}};

  Systems() = default;
  /// One system in open space.
  Systems(const Points<T, D, Where>& input) : points(input) {}

  /// Only to say why other points do not convert.
  template <class Input, class = PointOf<Input>>
  Systems(const Input& /*other*/) {
    detail::require_alike<Systems, Input>();
  }

  MORTREE_HOST_DEVICE std::size_t size() const { return points.size(); }
  MORTREE_HOST_DEVICE std::size_t system_count() const {
    return starts.empty() ? 1 : starts.size() - 1;
  }
  MORTREE_HOST_DEVICE Cell<T, D> cell_of(Index system) const {
    return cells.empty() ? cell : cells[cells.size() > 1 ? system : 0];
  }
  bool is_batch() const { return !starts.empty(); }
  bool is_periodic() const { return !cells.empty() || cell.periodic != Vec<bool, D>{}; }
};

}  // namespace mortree
