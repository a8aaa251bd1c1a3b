#pragma once

#include "mpi/arrays.hpp"

// The kernels of lists.cpp.
namespace mortree::mpi::detail {

/// Where the rows of a rank's own points lie in a list that also has rows for its halo.
struct LocateRows {
  const Offset* offsets;
  const Index* rows;
  Offset* starts;
  Offset* lengths;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    starts[i] = offsets[rows[i]];
    lengths[i] = offsets[rows[i] + 1] - starts[i];
  }
};

/// Gives each own point the radius, and each point of the halo zero, as its row is not wanted.
template <class T>
struct WriteRadii {
  const Index* order;
  Index own_count;
  T radius;
  T* radii;

  MORTREE_HOST_DEVICE void operator()(Index i) const {
    radii[i] = order[i] < own_count ? radius : 0;
  }
};

}  // namespace mortree::mpi::detail
