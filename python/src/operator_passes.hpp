#pragma once

#include <mortree/cell.hpp>

#include "layout.hpp"
#include "operands.hpp"

// The passes that bring an operator's arrays into the library's forms, with no wait for any.
namespace mortree::python {

/// Writes the starts of a batch, from the caller's starts, from a sorted system for each point, or
/// for clouds of one size. An item is one start.
struct PackStarts {
  Operand given, system_of;
  std::size_t cloud_size;
  std::size_t count;  ///< One more than the systems, or zero if there is no batch.
  Index* starts;

  MORTREE_HOST_DEVICE void operator()(std::size_t system) const {
    if (system >= count) return;
    if (given) {
      starts[system] = given.integer(system);
      return;
    }
    std::size_t first = system_of ? 0 : system * cloud_size;
    for (std::size_t end = system_of.matrix.rows; first < end;) {
      const std::size_t middle = first + (end - first) / 2;
      if (system_of.integer(middle) < static_cast<Index>(system)) {
        first = middle + 1;
      } else {
        end = middle;
      }
    }
    starts[system] = static_cast<Index>(first);
  }
};

/// Spoils the first start, for the library to report, if the systems of the points are not sorted.
/// Ids that are out of range have left the first or the last start wrong already.
struct CheckSorted {
  Operand system_of;
  Index* starts;

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const {
    if (i > 0 && system_of.integer(i) < system_of.integer(i - 1)) fetch_min(starts[0], -1);
  }
};

/// Packs all that describes the systems and the cutoffs, in one launch. Item i writes element i of
/// each array that has one.
template <class T, int D>
struct PackSystems {
  PackStarts starts, query_starts;
  Operand vectors, flags;  ///< One row for all cells, or one for each.
  unsigned periodic_axes;  ///< A bit for each, unless there are flags.
  std::size_t cell_count;
  Cell<T, D>* cells;
  Operand given_cutoffs, given_types;
  T* cutoffs;
  Index* types;

  std::size_t items() const {
    return std::max({starts.count, cell_count, given_cutoffs.matrix.rows, given_types.matrix.rows});
  }

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const {
    starts(i);
    query_starts(i);
    if (i < given_cutoffs.matrix.rows) cutoffs[i] = given_cutoffs.matrix.at<T>(i);
    if (i < given_types.matrix.rows) types[i] = given_types.integer(i);
    if (i >= cell_count) return;
    const auto row_of = [&](const Operand& operand) { return operand.matrix.rows > 1 ? i : 0; };
    Cell<T, D> cell{};
    for (int axis = 0; axis < D; ++axis) {
      const auto column = static_cast<std::size_t>(axis);
      for (int along = 0; along < D; ++along) {
        cell.vectors[axis][along] =
            vectors.matrix.at<T>(row_of(vectors), column * D + static_cast<std::size_t>(along));
      }
      cell.periodic[axis] = flags ? flags.matrix.at<std::uint8_t>(row_of(flags), column) != 0
                                  : (periodic_axes >> axis & 1) != 0;
    }
    cells[i] = cell;
  }
};

/// Gives ids the width that a framework indexes with. It may work in place.
template <class Id>
struct WidenIds {
  const Index* found;
  Id* ids;
  Index cloud_size;  ///< If not zero, the ids are to count within clouds of this size.

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const {
    ids[i] = cloud_size > 0 && found[i] != no_id ? found[i] % cloud_size : found[i];
  }
};

/// For a framework that has no 64-bit integers. A count that does not fit is past any capacity.
struct NarrowCount {
  const Offset* from;
  Index* to;

  MORTREE_HOST_DEVICE void operator()(std::size_t /*only*/) const {
    *to = *from > max_count ? max_count : static_cast<Index>(*from);
  }
};

/// The corners of some of a mesh's triangles. They are zero for an id that it does not have.
template <class T>
struct GatherCorners {
  Operand ids;
  const Vec<T, 3>* vertices;
  const Vec3i* faces;
  Index face_count;
  Triangle<T, 3>* corners;

  MORTREE_HOST_DEVICE void operator()(std::size_t i) const {
    const Index id = ids.integer(i);
    corners[i] = {};
    if (id < 0 || id >= face_count) return;
    corners[i] = {vertices[faces[id].x], vertices[faces[id].y], vertices[faces[id].z]};
  }
};

#define MORTREE_INSTANTIATE_REAL_OPERATOR_PASSES(Backend, T) \
  MORTREE_INSTANTIATE_PASS(Backend, PackSystems<T, 2>)       \
  MORTREE_INSTANTIATE_PASS(Backend, PackSystems<T, 3>)       \
  MORTREE_INSTANTIATE_PASS(Backend, GatherCorners<T>)

#define MORTREE_INSTANTIATE_OPERATOR_PASSES(Backend)        \
  MORTREE_INSTANTIATE_REAL_OPERATOR_PASSES(Backend, float)  \
  MORTREE_INSTANTIATE_REAL_OPERATOR_PASSES(Backend, double) \
  MORTREE_INSTANTIATE_PASS(Backend, CheckSorted)            \
  MORTREE_INSTANTIATE_PASS(Backend, WidenIds<Index>)        \
  MORTREE_INSTANTIATE_PASS(Backend, WidenIds<std::int64_t>) \
  MORTREE_INSTANTIATE_PASS(Backend, NarrowCount)

}  // namespace mortree::python
