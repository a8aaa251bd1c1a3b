#pragma once

#include <cstddef>

#include <mortree/vec.hpp>

namespace mortree {

/// A periodic box: space repeats along each vector whose axis is periodic. It needs no origin, and
/// the vector of an open axis is never read.
template <class T, int D>
struct Cell {
  Vec<T, D> vectors[static_cast<unsigned>(D)];
  Vec<bool, D> periodic = detail::all_axes<D>();  ///< By default, every axis.
};

using Cell2f = Cell<float, 2>;
using Cell3f = Cell<float, 3>;
using Cell2d = Cell<double, 2>;
using Cell3d = Cell<double, 3>;

/// A cell with its vectors along the axes. By default, every axis is periodic.
template <class T, int D>
MORTREE_HOST_DEVICE constexpr Cell<T, D> orthogonal_cell(
    const Vec<T, D>& lengths, const Vec<bool, D>& periodic = Cell<T, D>{}.periodic) {
  Cell<T, D> cell{{}, periodic};
  for (int axis = 0; axis < D; ++axis) cell.vectors[axis][axis] = lengths[axis];
  return cell;
}

/// For `orthogonal_cell({10.0F, 10.0F, 5.0F})`, with two or three lengths.
template <class T, std::size_t N, int D = static_cast<int>(N)>
MORTREE_HOST_DEVICE constexpr Cell<T, D> orthogonal_cell(
    const T (&lengths)[N], const decltype(Cell<T, D>::periodic)& periodic = Cell<T, D>{}.periodic) {
  Vec<T, D> sides{};
  for (int axis = 0; axis < D; ++axis) sides[axis] = lengths[axis];
  return orthogonal_cell(sides, periodic);
}

}  // namespace mortree
