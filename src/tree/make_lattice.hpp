#pragma once

#include <mortree/cell.hpp>
#include <mortree/detail/core/fault.hpp>
#include <mortree/detail/tree/lattice.hpp>

// Checks a periodic cell, and derives its Lattice. The work is done in double whatever T is.
namespace mortree::detail {

/// Finds the duals of unit vectors, of which an open axis has zero. The duals lie in the span of
/// the periodic ones. Returns the volume between those: 1 at right angles, and 0 if they are
/// dependent.
MORTREE_HOST_DEVICE inline double find_duals(const Vec3d (&units)[3], Vec3d (&duals)[3]) {
  int count = 0;
  for (const Vec3d& unit : units) count += unit != Vec3d{} ? 1 : 0;
  Vec3d basis[3];
  for (int axis = 0; axis < 3; ++axis) {
    duals[axis] = basis[axis] = units[axis];
    if (count != 2 || units[axis] != Vec3d{}) continue;
    const Vec3d normal = cross(units[(axis + 1) % 3], units[(axis + 2) % 3]);
    basis[axis] = normal * (1 / root(dot(normal, normal)));
  }
  if (count < 2) return 1;
  const double volume = dot(basis[0], cross(basis[1], basis[2]));
  for (int axis = 0; axis < 3; ++axis) {
    if (units[axis] == Vec3d{}) continue;
    duals[axis] = cross(basis[(axis + 1) % 3], basis[(axis + 2) % 3]) * (1 / volume);
  }
  return std::fabs(volume);
}

/// Sets the lattice's extent, with its slack all round. With an open slant, it stays endless.
template <class T, int D>
MORTREE_HOST_DEVICE void bound_cell(Lattice<T, D>& lattice) {
  if (lattice.has_open_slant()) return;
  for (int along = 0; along < D; ++along) {
    if (lattice.is_spanned[along] == 0) continue;
    T low = 0;
    T high = 0;
    for (const Vec<T, D>& vector : lattice.vectors)
      (vector[along] < 0 ? low : high) += vector[along];
    lattice.extent.min[along] = low - (high - low) * lattice.slack;
    lattice.extent.max[along] = high + (high - low) * lattice.slack;
  }
}

/// Returns what is wrong with the cell, if anything. After a fault, `result` is open space.
template <class T, int D>
MORTREE_HOST_DEVICE Fault make_lattice(const Cell<T, D>& cell, Lattice<T, D>& result) {
  result = {};
  result.half_height = infinity<T>();
  result.extent = {Box<T, D>::empty().max, Box<T, D>::empty().min};
  Lattice<T, D> lattice = result;

  Vec3d units[3] = {};
  Vec3d lengths{};
  for (int axis = 0; axis < D; ++axis) {
    if (!cell.periodic[axis]) continue;
    if (!within_limit(cell.vectors[axis])) return Fault::cell_not_finite;
    lattice.vectors[axis] = cell.vectors[axis];
    for (int along = 0; along < D; ++along) {
      units[axis][along] = cell.vectors[axis][along];
      lattice.lengths[axis] += std::fabs(cell.vectors[axis][along]);
      if (cell.vectors[axis][along] != 0) lattice.is_spanned[along] = 1;
    }
    lengths[axis] = root(dot(units[axis], units[axis]));
    if (lengths[axis] * coordinate_limit<T>() < 1) return Fault::cell_singular;
    units[axis] = units[axis] * (1 / lengths[axis]);
  }
  Vec3d duals[3];
  const double volume = find_duals(units, duals);
  if (!(volume >= 1e-6)) return Fault::cell_singular;
  // The cross products and the volume are out by a few roundings of double, so a dual miscounts
  // each cell by about 8 of those over the volume. The second term is that for a point `most_wraps`
  // out. In float, the margins cover this error by themselves. In double, a vector that is R times
  // as long as another miscounts R times as many of that one's cells, and the first term covers
  // that only while R times the wraps is below 2^36 volumes. It also covers rounding `half_height`
  // to T.
  lattice.slack = static_cast<T>(0x1p-14 + 8 * unit_roundoff<double>() * most_wraps<T> / volume);

  StepRange<D> widest{};
  for (int axis = 0; axis < D; ++axis) {
    if (!cell.periodic[axis]) continue;
    const double per_length = root(dot(duals[axis], duals[axis])) / lengths[axis];
    // Two bounds on the cells that the way x to a nearest image crosses. Rounding each count leaves
    // at most half of each vector, and x is no longer than that. And no step along a vector v
    // shortens x, so |x . v| <= |v|^2 / 2, while a dual is the sum of each v times its product with
    // v's dual. In an orthogonal cell, the second bound is half a cell.
    double by_halves = 0;
    for (int other = 0; other < D; ++other) {
      by_halves += std::fabs(dot(duals[axis], duals[other])) * lengths[other] / lengths[axis];
    }
    const double steps = lesser(by_halves, per_length * (lengths.x + lengths.y + lengths.z)) / 2;
    for (int along = 0; along < D; ++along) {
      lattice.duals[axis][along] = static_cast<T>(duals[axis][along] / lengths[axis]);
    }
    lattice.steps_per_length[axis] = static_cast<T>(per_length);
    lattice.nearest_steps[axis] = static_cast<T>(steps);
    lattice.half_height = lesser(lattice.half_height, static_cast<T>(0.5 / per_length));
    // As in `Site::images`: one step for where the points lie in the cell, and one for rounding.
    widest.last[axis] = static_cast<Index>(lesser<double>(most_steps, steps)) + 2;
    widest.first[axis] = -widest.last[axis];
  }
  if (!widest.is_searchable()) return Fault::cell_skewed;
  bound_cell(lattice);
  result = lattice;
  return Fault::none;
}

}  // namespace mortree::detail
