#pragma once

#include <algorithm>
#include <optional>

#include <mortree/systems.hpp>

#include "operator_passes.hpp"

// The points of an operator with their cells and systems, as the library takes them.
namespace mortree::python {

/// What `_systems.py` sends. Of the three ways to give a batch, it uses one at most.
struct SystemOperands {
  Operand points, vectors, flags, starts, system_of;
  unsigned periodic_axes;
  std::size_t clouds;  ///< Of one size. Zero if the batch is given in another way.

  explicit SystemOperands(Arguments& arguments)
      : points(arguments.points()),
        vectors(arguments.reals(arguments.dimensions() * arguments.dimensions())),
        flags(arguments.flags(arguments.dimensions())),
        starts(arguments.integers()),
        system_of(arguments.integers()),
        periodic_axes(static_cast<unsigned>(arguments.count())),
        clouds(arguments.count()) {
    Arguments::require(points && (!system_of || system_of.matrix.rows == points.matrix.rows));
    Arguments::require(!vectors || (vectors.matrix.rows > 0 && (!flags || flags.matrix.rows > 0)));
  }

  std::size_t cell_count() const {
    return vectors ? std::max(vectors.matrix.rows, flags.matrix.rows) : 0;
  }
};

/// What else may have to be packed, in the same launch.
struct FurtherOperands {
  Operand cutoffs, types;
  Operand queries, query_starts;
};

template <class T, int D, class Backend>
class PackedSystems {
  using Memory = typename Backend::Memory;

 public:
  /// With `may_wait`, it may read the last of the points' systems.
  PackedSystems(const Backend& backend, const SystemOperands& given, const FurtherOperands& further,
                bool may_wait)
      : given_(given), queries_(further.queries) {
    const std::size_t size = given.points.matrix.rows;
    const std::size_t start_count = count_starts(backend, may_wait);
    for (const Operand& part : {given.vectors, given.flags})
      Arguments::require(part.matrix.rows <= 1 || part.matrix.rows == given.cell_count());
    Arguments::require(!further.query_starts || further.query_starts.matrix.rows == start_count);
    const std::size_t clouds = std::max<std::size_t>(given.clouds, 1);

    starts_ = {backend, start_count};
    query_starts_ = {backend, queries_ ? start_count : 0};
    cells_ = {backend, given.cell_count()};
    cutoffs = {backend, further.cutoffs.matrix.rows};
    types = {backend, further.types.matrix.rows};
    const PackSystems<T, D> pack{
        {given.starts, given.system_of, size / clouds, starts_.size(), starts_.data()},
        {further.query_starts,
         {},
         queries_.matrix.rows / clouds,
         query_starts_.size(),
         query_starts_.data()},
        given.vectors,
        given.flags,
        given.periodic_axes,
        cells_.size(),
        cells_.data(),
        further.cutoffs,
        further.types,
        cutoffs.data(),
        types.data()};
    run_pass(backend, pack.items(), pack);
    if (given.system_of) run_pass(backend, size, CheckSorted{given.system_of, starts_.data()});
  }

  Systems<T, D, Memory> input() const {
    const Systems<T, D, Memory> systems = divided(given_.points, starts_);
    return cells_.size() > 0 ? periodic(systems, cells_) : systems;
  }
  Systems<T, D, Memory> queries() const { return divided(queries_, query_starts_); }

  Buffer<T, Backend> cutoffs;
  Buffer<Index, Backend> types;

 private:
  static Systems<T, D, Memory> divided(const Operand& points,
                                       const Buffer<Index, Backend>& starts) {
    const Systems<T, D, Memory> all(points.matrix.as_points<T, D, Memory>());
    return starts.size() > 0 ? batch(all, starts) : all;
  }

  /// With a system for each point, their number is that of the cells, or else at most that of the
  /// points. Where systems are many, the library takes them for small.
  std::size_t count_starts(const Backend& backend, bool may_wait) const {
    if (given_.starts) return given_.starts.matrix.rows;
    if (!given_.system_of) return given_.clouds > 1 ? given_.clouds + 1 : 0;
    if (given_.cell_count() > 1) return given_.cell_count() + 1;
    const Matrix& ids = given_.system_of.matrix;
    const bool pays_to_know = std::is_same_v<Backend, Cpu> || (may_wait && ids.rows > 2048);
    if (ids.rows == 0 || !pays_to_know) return std::max<std::size_t>(ids.rows, 1) + 1;
    // An id that needs more than its low word is found out of range later.
    const auto* last = reinterpret_cast<const Index*>(ids.data + (ids.rows - 1) * ids.row_stride);
    const Index id = to_host(backend, Span<const Index, Memory>(last, 1))[0];
    return std::min(static_cast<std::size_t>(std::max(id, 0)) + 1, ids.rows) + 1;
  }

  SystemOperands given_;
  Operand queries_;
  Buffer<Index, Backend> starts_, query_starts_;
  Buffer<Cell<T, D>, Backend> cells_;
};

/// Runs `work`. If that refuses an element, the error gets the name of its argument in front.
template <class Work>
void naming_system_argument(const char* of_points, const SystemOperands& given, const Work& work) {
  try {
    work();
  } catch (const InputError& error) {
    const std::optional<Culprit> culprit = error.culprit();
    if (!culprit) throw;
    if (culprit->kind == Culprit::Kind::system && given.system_of) {
      throw InputError(
          "batch must be sorted, with ids from 0 that are below the number of cells if each system "
          "has its own, and else below the number of points");
    }
    const char* name = of_points;
    if (culprit->kind == Culprit::Kind::system) name = "starts";
    if (culprit->kind == Culprit::Kind::cell) name = "cell";
    if (culprit->kind == Culprit::Kind::radius) name = "cutoff";
    if (culprit->kind == Culprit::Kind::type) name = "types";
    throw InputError(std::string(name) + ": " + error.what(), culprit);
  }
}

}  // namespace mortree::python
