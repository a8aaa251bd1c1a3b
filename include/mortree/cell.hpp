#pragma once

#include <mortree/vec.hpp>

namespace mortree {
namespace detail {

template <int D>
MORTREE_HOST_DEVICE constexpr Vec<bool, D> all_axes() {
  Vec<bool, D> flags{};
  for (int axis = 0; axis < D; ++axis) flags[axis] = true;
  return flags;
}

}  // namespace detail

/// A periodic box: space repeats along each vector whose axis is periodic. It needs no origin, and
/// the vector of an open axis is never read.
template <class T, int D>
struct Cell {
  Vec<T, D> vectors[static_cast<unsigned>(D)];
  Vec<bool, D> periodic = detail::all_axes<D>();
};

using Cell3f = Cell<float, 3>;
using Cell3d = Cell<double, 3>;

template <class T, int D>
MORTREE_HOST_DEVICE constexpr Cell<T, D> orthogonal_cell(
    const Vec<T, D>& lengths, const Vec<bool, D>& periodic = detail::all_axes<D>()) {
  Cell<T, D> cell{{}, periodic};
  for (int axis = 0; axis < D; ++axis) cell.vectors[axis][axis] = lengths[axis];
  return cell;
}

}  // namespace mortree
